"""Explains why the model waits for data, and predicts what each change would gain.

The cause is sought in workers that restart each epoch, then in the loader's own stage timers, and
then in stack samples. No remedy is predicted to beat `instant_input_step`.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from stoker.doctor.formatting import counted, duration, percent, placed, times
from stoker.doctor.record import Stage
from stoker.doctor.verdict import advice as advising
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import (
    StackTime,
    culprits,
    label,
    main_culprit,
    scaled,
    sightings,
    total,
)
from stoker.doctor.verdict.ceiling import (
    PARALLEL_EFFICIENCY,
    wait_seconds,
    with_pauses,
    without_input,
)
from stoker.doctor.verdict.findings import MIN_SHARE, MIN_SIGHTINGS, Finding, Remedy, remedy
from stoker.doctor.verdict.loader_work import (
    Work,
    background_work,
    elapsed,
    loader_of,
    sampled_work,
    slowest_stage,
)
from stoker.doctor.verdict.measures import Measures
from stoker.doctor.verdict.rhythm import interval, rhythm

_WORKER_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_IDLE_CORE = 0.3
_HANDOVER = 1e-3  # taking a batch from another process, through shared memory
_SMALL_EXAMPLE = 30e-6  # a DataLoader's time for one that needs no more than indexing
_MIN_SHARE_OF_PLAIN_LOADER = 1 / 3  # as that is how most scripts begin, it must gain 1.5x
# How many times less CPU time image work needs under `stoker run`.
_GAIN_ON_JPEG, _GAIN_ON_ALBUMENTATIONS, _GAIN_ON_OTHER_IMAGES = 5.0, 1.8, 1.35
_DROP_IN_LIBRARIES = ("PIL", "torchvision", "timm", "albumentations")
_NO_ADVICE = advising.Advice("")
_STAGE_CAUSES = {"read": "storage", "decode": "decoding", "collate": "collation", "upload": "copy"}


@dataclass(frozen=True)
class _Cause:
    kind: str
    subject: str
    explanation: str
    share: float  # of the loader's time
    evidence: tuple[str, ...] = ()
    fix: advising.Advice = _NO_ADVICE
    share_also_saved: float = 0.0  # by the fix


class _Load(NamedTuple):
    """The work for one batch that more workers could share."""

    seconds: float
    running: float
    blocked: float


class _InputCase:
    def __init__(self, measures: Measures) -> None:
        self.measures, self.loader, self.step = measures, loader_of(measures), measures.in_step
        self.wait = wait_seconds(measures)
        self.best = without_input(measures)
        self.work = sampled_work(measures)

    def finding(self) -> Finding:
        stage = slowest_stage(self.measures)
        is_python_inline = self.work.is_inline and self.work.seconds > self.wait / 2
        if restart := self._restart():
            cause, remedies = restart
        elif stage and not is_python_inline and elapsed(stage) > self.wait / 10:
            cause, remedies = self._staged(stage)
        elif self.indexing:
            cause, remedies = self._one_by_one()
        elif self.work.seconds > self.wait / 10:
            cause, remedies = self._sampled()
        else:
            explanation = f"the {self.loader.kind} loader works where its stacks cannot be seen"
            cause, remedies = _Cause("unknown", self.loader.kind, explanation, 1.0), []
        measures = self.measures
        headline = f"Input-bound: {measures.of_step(self.wait)} is spent waiting for data"
        if (taken := (self.step - self.wait - self.best) / measures.step) > 0.1:
            headline += f", and the loader takes the model's CPU for {percent(taken)}"
        best = with_pauses(measures, self.best)
        gain = times(measures.step / best)
        ceiling = f"a step would take {duration(best)} ({gain})"
        return Finding(
            verdict="input-bound",
            cause=cause.kind,
            subject=cause.subject,
            headline=f"{headline}.",
            explanation=f"{cause.explanation}.",
            seconds_at_stake=self.step - self.best,
            evidence=(*cause.evidence, *self._other_evidence(cause)),
            remedies=tuple(item for item in remedies if item.share_saved >= 0.05),
            ceiling=f"With instant input {ceiling if measures.steps else f'it would gain {gain}'}.",
        )

    def _other_evidence(self, cause: _Cause) -> Iterator[str]:
        measures = self.measures
        often = rhythm(measures, [*measures.samples("steps", "fetch"), *measures.loop["input"]])
        if often and cause.kind != "worker_restart":  # which says so itself
            yield f"The wait comes in stalls: {often}."
        if measures.without_gil > self.wait / 4:
            yield "The loader's threads hold the GIL, so the model waits even when it has a batch."

    def _remedy(
        self,
        kind: str,
        advice: str,
        after: float,
        workers: int | None = None,
        *,
        change: dict[str, int | str] | None = None,
        caveat: str = "",
    ) -> Remedy:
        before, after = self.measures.step, with_pauses(self.measures, max(self.best, after))
        return remedy(kind, advice, before, after, workers, change=change, caveat=caveat)

    def _restart(self) -> tuple[_Cause, list[Remedy]] | None:
        steps = self.measures.steps
        firsts = [step.wait for step in steps if step.opens_epoch]
        if not firsts or self.measures.epoch_length == math.inf:
            return None
        # Even persistent workers begin each epoch with an empty queue.
        usual = [step.wait for step in steps if not step.opens_epoch]
        first_batch = background_work(self.measures).seconds
        floor = max(first_batch, statistics.fmean(usual) if usual else 0.0)
        lost = (statistics.fmean(firsts) - floor) * len(firsts) / len(steps)
        stays = self.measures.run.settings.get("persistent_workers")
        if not self.loader.workers or self.loader.kind == "stoker" or stays or lost < self.wait / 2:
            return None
        explanation = (
            "workers are started again for every epoch: its first batch"
            f" takes {duration(statistics.fmean(firsts))}, and an epoch has only"
            f" {counted(self.measures.epoch_length, 'step')}"
        )
        advice = f"{advising.option(self.measures, 'persistent_workers')}=True"
        change: dict[str, int | str] = {"persistent_workers": 1}
        if self.loader.kind != "DataLoader":
            advice, change = "longer epochs, or use_multiprocessing=False", {}
        cause = _Cause("worker_restart", "workers", explanation, lost / self.wait)
        return cause, [self._remedy("keep_workers", advice, self.step - lost, change=change)]

    @property
    def indexing(self) -> float:
        """The time that a DataLoader takes to index tensors and stack the rows, if that is all."""
        work, size = self.work, self.measures.rank.batch_size
        size = (size or 0) * self.measures.batches_per_step
        is_small = work.is_inline and work.running < _SMALL_EXAMPLE * size
        own = [i for i in work.samples if all(f.package in ("torch", "python") for f in i.stack)]
        if self.loader.kind != "DataLoader" or not is_small or total(own) < 0.9 * work.seconds:
            return 0.0
        return total(item for item in own if stacks.producing_part(item.stack))

    @property
    def is_minor(self) -> bool:
        return 0 < self.indexing < _MIN_SHARE_OF_PLAIN_LOADER * self.measures.step

    def _one_by_one(self) -> tuple[_Cause, list[Remedy]]:
        share = self.indexing / self.work.seconds
        explanation = (
            f"taking the examples out of the tensors one by one and stacking them takes"
            f" {percent(share)} of the loader's time"
        )
        advice = (
            "index the tensors once for each batch, as DataLoader(dataset, batch_size=None,"
            " sampler=BatchSampler(...)) does"
        )
        cause = _Cause("collation", "DataLoader", explanation, share)
        return cause, [self._remedy("fix", advice, self.step - self.indexing)]

    def _sampled(self) -> tuple[_Cause, list[Remedy]]:
        work = self.work
        cause = self._sampled_cause(work)
        span = work.seconds
        if not work.is_inline:  # workers share it, and a batch comes once a step
            span = min(self.step, span / max(1, self.loader.workers))
        if self.measures.without_gil:  # long calls that hold the GIL get too few samples
            span = max(span, self.step - self.best)
        if work.is_inline and not self.measures.is_on_gpu:  # with the CPU that it takes meanwhile
            span = max(span, (self.step - self.best) * min(1.0, span / self.wait))
        after = self.step - (cause.share + cause.share_also_saved) * span
        fix = self._remedy("fix", cause.fix.text, after, caveat=cause.fix.caveat)
        remedies = [fix]
        is_serial = cause.kind == "sampling" and self.loader.kind == "DataLoader"
        load = _Load(work.seconds, work.running + self._on_pools, work.blocked - self._on_pools)
        is_serial |= self._is_in_loop and self.measures.rank.loader is not None
        if not is_serial and (workers := self._more_workers(load)):
            is_enough = workers.seconds_saved >= 0.7 * fix.seconds_saved
            if cause.share >= 0.5 and cause.kind != "storage":  # busy cores may only be spinning
                is_enough &= self.measures.idle_cores >= _IDLE_CORE
            remedies.insert(0 if is_enough else 1, workers)
            if is_enough and cause.share < 0.5 and not self._is_in_loop:
                cause = self._few_workers(cause)
        if cause.kind != "storage" and (native := self._native_images(span)):
            is_best = native.change and native.seconds_saved >= 0.7 * remedies[0].seconds_saved
            is_beaten = remedies[0].change and remedies[0].seconds_saved > native.seconds_saved
            remedies.insert(0 if is_best and not is_beaten else len(remedies), native)
        return cause, remedies

    @property
    def _is_in_loop(self) -> bool:
        """Whether most of the work is done by lines of the training loop, not by a known loader."""
        own = total(item for item in self.work.samples if item.origin.role == "loop")
        return self.work.is_inline and own > self.work.seconds / 2

    def _native_images(self, span: float) -> Remedy | None:
        work, loader = self.work, self.loader
        images = [(stacks.image_library(item.stack), item) for item in work.samples]
        if loader.kind == "stoker" or loader.is_drop_in:
            return None
        if loader.kind == "DataLoader" and not self._is_in_loop:
            native = [item for name, item in images if name in _DROP_IN_LIBRARIES]
            saved = total(native) * (1 - 1 / _drop_in_gain(native))
            if saved < work.seconds / 5:
                return None
            advice = "`stoker run -- ` before the command, which does this image work natively"
            after = self.step - saved / work.seconds * span
            return self._remedy("stoker", advice, after, change={"drop_in": 1})
        share = total(item for name, item in images if name) / work.seconds
        advice = "stoker's loader, which does this image work natively (see `stoker bench`)"
        return self._remedy("stoker", advice, self.step - share * span) if share > 0.5 else None

    def _few_workers(self, largest: _Cause) -> _Cause:
        makers = counted(self.loader.workers, "worker") if self.loader.workers else "one thread"
        explanation = (
            f"too few workers: a batch is {duration(self.work.seconds)} of work for {makers}"
        )
        if not self.measures.steps:
            explanation = f"too few workers: the batches are made by {makers}"
        evidence = (f"No one part dominates: {largest.explanation}.", *largest.evidence)
        return _Cause("few_workers", "workers", explanation, 1.0, evidence)

    @property
    def _on_pools(self) -> float:
        """The time for which a library computes on threads of its own, and its caller waits."""
        computing = total(item for item in self.work.samples if stacks.only_computes(item.stack))
        return min(self.work.blocked, computing)

    def _is_blocked(self, work: Work) -> bool:
        """Whether the loader mostly waits for I/O. Waiting for the GIL does not count."""
        shares_gil = self.loader.workers > 1 and not any(
            sample.role == "worker" for sample in self.measures.rank.samples
        )
        is_gil_bound = shares_gil and work.running > 0.5 * self.step
        blocked = work.blocked - self._on_pools
        return blocked > max(work.running, work.seconds / 3) and not is_gil_bound

    def _sampled_cause(self, work: Work) -> _Cause:
        by_activity: dict[str, list[StackTime]] = {}
        for item in work.samples:
            activity = stacks.loader_activity(item.stack, self.loader.collate)
            by_activity.setdefault(activity, []).append(item)
        kind, samples = max(by_activity.items(), key=lambda pair: total(pair[1]))
        if kind == "function" or total(samples) < work.seconds / 2 or self._is_blocked(work):
            kind, samples = "function", work.samples
        culprit = main_culprit(samples, self._is_in_loop)
        share = (culprit.seconds if kind == "function" else total(samples)) / work.seconds
        evidence = []
        own = [item for item in samples if culprit.line in item.stack] or samples
        fix = advising.for_loader("storage" if self._is_blocked(work) else kind, culprit, own)
        if self._is_blocked(work):
            share = work.blocked / work.seconds
            kind = "storage"
            explanation = (
                f"slow storage: the loader is blocked, not computing, for {percent(share)} of its"
                f" time, above all in {str(culprit).removesuffix(',')}"
            )
            if (disk := self.measures.mean(lambda reading: reading.disk_bytes_per_second)) > 1e6:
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
        others = [c for c in culprits(rest, self._is_in_loop)[:4] if c.name != culprit.name][:3]
        if listed := [
            f"{placed(c.name, c.where)} {percent(c.seconds / work.seconds)}"
            for c in others
            if c.seconds > work.seconds / 20
        ]:
            evidence.append(f"Other costs in the loader: {', '.join(listed)}.")
        return _Cause(
            kind, culprit.name, explanation, share, tuple(evidence), fix, shrinking / work.seconds
        )

    def _best_parallelism(self, work: _Load, now: int) -> tuple[int, float]:
        """The fewest workers that gain nearly all there is to gain, and the step with them."""
        measures = self.measures
        cores = measures.cores_for_rank
        model_cpu = max(0.0, measures.cpu - work.running) * measures.contention
        model_cpu = min(model_cpu, self.best * cores)
        running, blocked = min(work.running * measures.contention, work.seconds), work.blocked
        # An epoch starts with an empty queue, and one worker makes the whole of its first batch.
        first_batch = work.seconds if self.loader.kind in ("DataLoader", "PyDataset") else 0.0
        handover = _HANDOVER * measures.batches_per_step * bool(first_batch and not now)

        def step_with(count: int) -> float:
            on_cores = (running + model_cpu) / max(min(1.0, cores), cores * PARALLEL_EFFICIENCY)
            steady = max(self.best + handover, (running + blocked) / count, on_cores)
            return steady + max(0.0, first_batch - steady) / measures.epoch_length

        most = 1 if self.loader.repeats_in_workers else max(16, cores)
        counts = [count for count in _WORKER_COUNTS if now < count <= most]
        if not counts or not measures.has_readings:
            return now, self.step
        if now > 1 and step_with(counts[-1]) > 0.9 * step_with(now):  # the cores are the limit
            return now, self.step
        enough = step_with(counts[-1]) + 0.06 * self.step
        count = next(count for count in counts if step_with(count) <= enough)
        return count, step_with(count)

    def _more_workers(self, work: _Load) -> Remedy | None:
        loader, settings = self.loader, self.measures.run.settings
        needs_processes = not (self._is_blocked(self.work) or settings.get("use_multiprocessing"))
        is_switching = loader.kind == "PyDataset" and needs_processes
        if is_switching:
            work = work._replace(blocked=0.0)  # the threads were waiting for the GIL
        least = int(loader.kind == "PyDataset")  # Keras counts the training thread as a worker
        now = 1 if is_switching else max(least, loader.workers)
        count, after = self._best_parallelism(work, now)
        if self._on_pools > self.work.seconds / 2:  # it has spread over the cores already
            after = max(after, self.measures.cpu / self.measures.cores_for_rank)
        option = advising.option(self.measures, "num_workers")
        flag = advising.own_flag(self.measures, "num_workers")
        processes = ", use_multiprocessing=True" if needs_processes else ""
        advice = {
            "DataLoader": f"{option}={count}{flag}, now {loader.workers}",
            "PyDataset": f"workers={count}{processes} for the PyDataset, now {loader.workers or 1}",
            "generator": f"a PyDataset with workers={count}{processes} in the generator's place",
            "iterable": f"making the batches ahead in {counted(count, 'worker')}",
            "stoker": f"threads={count}, now {loader.workers}",
        }.get(loader.kind)
        if advice is None or after > 0.9 * self.step:
            return None
        if self.measures.idle_cores >= _IDLE_CORE and not self.measures.is_contended:
            advice += f", with {counted(self.measures.idle_cores, 'core')} idle"
        if loader.repeats_in_workers:
            stalls = interval(self.measures, self.measures.samples("steps", "fetch"))
            advice += f", with prefetch_factor={stalls:.0f} to cover the stalls" if stalls else ""
            advice += advising.UNSPLIT_STREAM
        is_settable = loader.kind in ("DataLoader", "PyDataset")
        change: dict[str, int | str] = {"workers": count} if is_settable else {}
        return self._remedy("workers", advice, after, count, change=change)

    def _staged(self, stage: Stage) -> tuple[_Cause, list[Remedy]]:
        stages, measures = self.loader.stages, self.measures
        everything = sum(item.seconds for item in stages)
        share = stage.seconds / everything
        subject = stage.name
        kind = _STAGE_CAUSES.get(stage.kind, "stage")
        named = f"{self.loader.kind} stage {placed(stage.name, stage.where)}"
        explanation = f"the {named} takes {percent(share)} of the loader's time"
        running = min(stage.seconds, measures.cpu) if stage.running is None else stage.running
        evidence = []
        is_python = stage.kind == "python" and bool(self.work.samples) and not self.work.is_inline
        is_pool = self.loader.kind == "stoker"  # its stages share their threads
        if is_python:
            inner = self._sampled_cause(self.work)
            kind = "storage" if inner.kind == "storage" else kind
            evidence.append(f"It runs Python: {inner.explanation}.")
            subject = inner.subject if is_pool else subject  # its one Python stage has no name
            running = stage.seconds * self.work.running / self.work.seconds
        others = self.step * (1 - share) if is_pool else sum(map(elapsed, stages)) - elapsed(stage)
        if stage.operation and not is_python:
            evidence.append(f"Its costliest operation is likely {stage.operation}, at that line.")
        is_specific = is_python and (is_pool or kind == "storage" or ":" in inner.fix.text)
        fix = inner.fix if is_specific else advising.for_stage(kind, stage)
        without = min(self.step - elapsed(stage), self.step - share * self.wait)
        after = others if is_pool else max(others, without)
        remedies = [self._remedy("fix", fix.text, after, caveat=fix.caveat)]
        if is_pool:
            busy = sum(item.running or 0.0 for item in stages)
            more = self._more_workers(self._load(everything, busy))
        else:
            load = self._load(stage.seconds, running)
            evidence.insert(0, self._idle_cpu(stage, load))
            more = self._parallel_calls(stage, load, others, is_python)
        if more:
            is_enough = more.seconds_saved >= 0.45 * remedies[0].seconds_saved
            remedies.insert(0 if is_enough else 1, more)
        return _Cause(kind, subject, explanation, share, tuple(filter(None, evidence))), remedies

    def _load(self, seconds: float, running: float) -> _Load:
        return _Load(seconds, running, max(0.0, seconds - running * self.measures.contention))

    def _idle_cpu(self, stage: Stage, load: _Load) -> str:
        idle = self.measures.run.machine.cores - self.measures.own_cores
        if idle < 0.25 * self.measures.run.machine.cores or self.measures.is_contended:
            return ""
        reason = f"the stage handles {counted(stage.parallelism, 'element')} at a time"
        if load.blocked > load.seconds / 2:
            reason += ", and mostly waits"
        cores = counted(self.measures.run.machine.cores, "core")
        return f"The job leaves {idle:.1f} of {cores} idle because {reason}."

    def _parallel_calls(
        self, stage: Stage, load: _Load, others: float, is_python: bool
    ) -> Remedy | None:
        is_waiting = load.blocked > load.seconds / 2
        if not stage.name.startswith(("map(", "interleave(")) or (is_python and not is_waiting):
            return None  # Python that computes holds the GIL
        count, after = self._best_parallelism(load, stage.parallelism)
        # Some operations spread over the cores by themselves, which the stage's timer hides.
        after = max(after, self.measures.cpu / self.measures.cores_for_rank)
        if after > 0.9 * self.step:
            return None
        # Autotuning stops at the number of cores, which is too few for calls that wait.
        calls = count if is_waiting else "tf.data.AUTOTUNE"
        advice = f"num_parallel_calls={calls} for {stage.name}, and prefetch() at the end"
        return self._remedy("workers", advice, max(after, others), count)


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


def _case(measures: Measures) -> _InputCase | None:
    at_stake = measures.in_step - without_input(measures)
    if sightings(measures.loop["input"]) < MIN_SIGHTINGS:
        at_stake -= measures.exposed("input")
    if at_stake < MIN_SHARE * measures.step:
        return None
    return _InputCase(measures)


def find(measures: Measures) -> list[Finding]:
    case = _case(measures)
    return [case.finding()] if case and not case.is_minor else []


def notes(measures: Measures) -> list[str]:
    if (case := _case(measures)) is None or not case.is_minor:
        return []
    remedies = case.finding().remedies
    return [f"The waiting is the DataLoader's usual cost. To cut it, {fix}" for fix in remedies]
