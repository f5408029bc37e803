"""Finds the cause of a slow loader in stack samples of the code that makes its batches."""

from __future__ import annotations

from stoker.doctor.formatting import counted, duration, percent, placed
from stoker.doctor.verdict import advice as advising
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import StackTime, culprits, label, main_culprit, scaled, total
from stoker.doctor.verdict.findings import Remedy
from stoker.doctor.verdict.input_case import IDLE_CORE, Cause, InputCase, Load
from stoker.doctor.verdict.input_workers import more_workers

# How many times less CPU time image work needs under `stoker run`.
_GAIN_ON_JPEG, _GAIN_ON_ALBUMENTATIONS, _GAIN_ON_OTHER_IMAGES = 5.0, 1.8, 1.35
_DROP_IN_LIBRARIES = ("PIL", "torchvision", "timm", "albumentations")


def one_by_one(case: InputCase) -> tuple[Cause, list[Remedy]]:
    share = case.indexing / case.work.seconds
    explanation = (
        f"taking the examples out of the tensors one by one and stacking them takes"
        f" {percent(share)} of the loader's time"
    )
    advice = (
        "index the tensors once for each batch, as DataLoader(dataset, batch_size=None,"
        " sampler=BatchSampler(...)) does"
    )
    cause = Cause("collation", "DataLoader", explanation, share)
    return cause, [case.remedy("fix", advice, case.step - case.indexing)]


def loading_span(case: InputCase) -> float:
    """The time that a step would save if the loader's sampled work took none."""
    work = case.work
    span = work.seconds
    if not work.is_inline:  # workers share it, and a batch comes once a step
        span = min(case.step, span / max(1, case.loader.workers))
    if case.measures.without_gil:  # long calls that hold the GIL get too few samples
        span = max(span, case.step - case.best)
    if work.is_inline and not case.measures.is_on_gpu:  # with the CPU that it takes meanwhile
        span = max(span, (case.step - case.best) * min(1.0, span / case.wait))
    return span


def sampled(case: InputCase) -> tuple[Cause, list[Remedy]]:
    work, cause, span = case.work, sampled_cause(case), loading_span(case)
    after = case.step - (cause.share + cause.share_also_saved) * span
    fix = case.remedy("fix", cause.fix.text, after, caveat=cause.fix.caveat)
    remedies = [fix]
    is_serial = cause.kind == "sampling" and case.loader.kind == "DataLoader"
    load = Load(work.seconds, work.running + case.on_pools, work.blocked - case.on_pools)
    is_serial |= case.is_in_loop and case.measures.rank.loader is not None
    if not is_serial and (workers := more_workers(case, load)):
        is_enough = workers.seconds_saved >= 0.7 * fix.seconds_saved
        if cause.share >= 0.5 and cause.kind != "storage":  # busy cores may only be spinning
            is_enough &= case.measures.idle_cores >= IDLE_CORE
        remedies.insert(0 if is_enough else 1, workers)
        if is_enough and cause.share < 0.5 and not case.is_in_loop:
            cause = _few_workers(case, cause)
    if cause.kind != "storage" and (native := _native_images(case, span)):
        is_best = native.change and native.seconds_saved >= 0.7 * remedies[0].seconds_saved
        is_beaten = remedies[0].change and remedies[0].seconds_saved > native.seconds_saved
        remedies.insert(0 if is_best and not is_beaten else len(remedies), native)
    return cause, remedies


def _native_images(case: InputCase, span: float) -> Remedy | None:
    work, loader = case.work, case.loader
    images = [(stacks.image_library(item.stack), item) for item in work.samples]
    if loader.kind == "stoker" or loader.is_drop_in:
        return None
    if loader.kind == "DataLoader" and not case.is_in_loop:
        native = [item for name, item in images if name in _DROP_IN_LIBRARIES]
        saved = total(native) * (1 - 1 / _drop_in_gain(native))
        if saved < work.seconds / 5:
            return None
        advice = "`stoker run -- ` before the command, which does this image work natively"
        after = case.step - saved / work.seconds * span
        return case.remedy("stoker", advice, after, change={"drop_in": 1})
    share = total(item for name, item in images if name) / work.seconds
    advice = "stoker's loader, which does this image work natively (see `stoker bench`)"
    return case.remedy("stoker", advice, case.step - share * span) if share > 0.5 else None


def _few_workers(case: InputCase, largest: Cause) -> Cause:
    makers = counted(case.loader.workers, "worker") if case.loader.workers else "one thread"
    explanation = f"too few workers: a batch is {duration(case.work.seconds)} of work for {makers}"
    if not case.measures.steps:
        explanation = f"too few workers: the batches are made by {makers}"
    evidence = (f"No one part dominates: {largest.explanation}.", *largest.evidence)
    return Cause("few_workers", "workers", explanation, 1.0, evidence)


def sampled_cause(case: InputCase) -> Cause:
    work, is_blocked = case.work, case.is_blocked
    by_activity: dict[str, list[StackTime]] = {}
    for item in work.samples:
        activity = stacks.loader_activity(item.stack, case.loader.collate)
        by_activity.setdefault(activity, []).append(item)
    kind, samples = max(by_activity.items(), key=lambda pair: total(pair[1]))
    if kind == "function" or total(samples) < work.seconds / 2 or is_blocked:
        kind, samples = "function", work.samples
    culprit = main_culprit(samples, case.is_in_loop)
    share = (culprit.seconds if kind == "function" else total(samples)) / work.seconds
    evidence = []
    own = [item for item in samples if culprit.line in item.stack] or samples
    fix = advising.for_loader("storage" if is_blocked else kind, culprit, own)
    if is_blocked:
        share = work.blocked / work.seconds
        kind = "storage"
        explanation = (
            f"slow storage: the loader is blocked, not computing, for {percent(share)} of its"
            f" time, above all in {str(culprit).removesuffix(',')}"
        )
        if (disk := case.measures.mean(lambda reading: reading.disk_bytes_per_second)) > 1e6:
            evidence.append(f"The local disks deliver {disk / 1e6:,.1f} MB/s.")
    elif kind == "function":
        explanation = f"{culprit} takes {percent(share)} of the loader's time"
        explanation += f", most of it in {culprit.inside}" if culprit.inside else ""
        if "Sampler." in culprit.name:  # only a label: the blame and the advice are the same
            kind = "sampling"
    else:
        explanation = (
            f"{'the copy to the device' if kind == 'copy' else kind} takes {percent(share)} of"
            f" the loader's time, above all in {str(culprit).removesuffix(',')}"
        )
    named = [i for i in work.samples if any(label(frame) == culprit.name for frame in i.stack)]
    rest = [item for item in work.samples if culprit.caller or culprit.line not in item.stack]
    rest = [item for item in rest if item not in named]
    if kind == "storage":  # the time that these were blocked is in the cause's share
        rest = [item._replace(seconds=item.seconds - item.blocked) for item in rest]
        rest = scaled(rest, min(total(rest), work.seconds - work.blocked))
    elif samples is not work.samples:
        rest = [item for item in rest if item not in samples]
    # Files that are stored at the size used need no shrinking either.
    is_smaller = fix == advising.SMALLER_FILES
    shrinking = total(item for item in rest if is_smaller and stacks.is_resizing(item.stack))
    others = [c for c in culprits(rest, case.is_in_loop)[:4] if c.name != culprit.name][:3]
    if listed := [
        f"{placed(c.name, c.where)} {percent(c.seconds / work.seconds)}"
        for c in others
        if c.seconds > work.seconds / 20
    ]:
        evidence.append(f"Other costs in the loader: {', '.join(listed)}.")
    return Cause(
        kind, culprit.name, explanation, share, tuple(evidence), fix, shrinking / work.seconds
    )


def _drop_in_gain(samples: list[StackTime]) -> float:
    """Pillow still decodes PNG and WebP, and images in memory have no decoding to gain from."""
    files = {frame.file for item in samples for frame in item.stack}
    if any(file.startswith("albumentations/") for file in files):
        return _GAIN_ON_ALBUMENTATIONS
    is_other_format = bool(files & {"PIL/PngImagePlugin.py", "PIL/WebPImagePlugin.py"})
    is_jpeg = "PIL/ImageFile.py" in files and not is_other_format
    # RGB and grey take little converting. Any other mode needs real pixels of the whole file.
    converting = total(item for item in samples if item.stack[-1].function == "Image.convert")
    is_other_mode = converting > total(samples) / 5
    return _GAIN_ON_JPEG if is_jpeg and not is_other_mode else _GAIN_ON_OTHER_IMAGES
