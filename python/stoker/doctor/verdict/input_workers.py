"""A loader's workers: what starting them costs, and what more of them would gain."""

from __future__ import annotations

import math
import statistics

from stoker.doctor.formatting import counted, duration, percent
from stoker.doctor.verdict import advice as advising
from stoker.doctor.verdict.blame import total
from stoker.doctor.verdict.ceiling import PARALLEL_EFFICIENCY
from stoker.doctor.verdict.findings import Remedy
from stoker.doctor.verdict.input_case import IDLE_CORE, Cause, InputCase, Load
from stoker.doctor.verdict.loader_work import background_work
from stoker.doctor.verdict.rhythm import interval

_WORKER_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_TENSOR_RECEIVER = "torch/multiprocessing/reductions.py"
_HANDOVER = 1e-3  # taking a batch from another process, through shared memory


def reopening(case: InputCase) -> tuple[Cause, list[Remedy]] | None:
    """`next(iter(loader))` in the loop starts an epoch for each batch."""
    measures = case.measures
    frames = (frame for item in measures.samples("steps", "fetch") for frame in item.stack)
    line = next((frame for frame in frames if frame.is_users and frame.call == "iter"), None)
    if line is None or measures.epoch_length != 1 or not case.loader.workers:
        return None
    explanation = f"iter() at {line.where} starts the workers again for every batch"
    advice = f"call iter() once, before the loop, and only next() at {line.where}"
    caveat = "the batches are then those of whole epochs, and not the first of each"
    cause = Cause("worker_restart", "iter()", explanation, 1.0)
    return cause, [case.remedy("fix", advice, case.best, caveat=caveat)]


def handover(case: InputCase) -> tuple[Cause, list[Remedy]] | None:
    """The training thread fetches each tensor's shared memory from the worker separately."""
    fetching = case.measures.samples("steps", "fetch")
    receiving = (i for i in fetching if any(frame.file == _TENSOR_RECEIVER for frame in i.stack))
    if (share := total(receiving) / (total(fetching) or 1)) < 0.6:
        return None
    explanation = f"taking over the tensors of a worker's batch is {percent(share)} of the wait"
    evidence = "Each tensor costs the same, however small it is, and more workers do not help."
    advice = "fewer tensors in each batch: stack them, or leave out the fields that are not used"
    after = case.step - share * (case.step - case.best)
    cause = Cause("collation", "shared memory", explanation, share, (evidence,))
    return cause, [case.remedy("fix", advice, after)]


def restart(case: InputCase) -> tuple[Cause, list[Remedy]] | None:
    steps = case.measures.steps
    firsts = [step.wait for step in steps if step.opens_epoch]
    if not firsts or case.measures.epoch_length == math.inf:
        return None
    # Even persistent workers begin each epoch with an empty queue.
    usual = [step.wait for step in steps if not step.opens_epoch]
    first_batch = background_work(case.measures).seconds
    floor = max(first_batch, statistics.fmean(usual) if usual else 0.0)
    lost = (statistics.fmean(firsts) - floor) * len(firsts) / len(steps)
    stays = case.measures.run.settings.get("persistent_workers")
    if not case.loader.workers or case.loader.kind == "stoker" or stays or lost < case.wait / 2:
        return None
    explanation = (
        "workers are started again for every epoch: its first batch"
        f" takes {duration(statistics.fmean(firsts))}, and an epoch has only"
        f" {counted(case.measures.epoch_length, 'step')}"
    )
    advice = f"{advising.option(case.measures, 'persistent_workers')}=True"
    change: dict[str, int | str] = {"persistent_workers": 1}
    if case.loader.kind != "DataLoader":
        advice, change = "longer epochs, or use_multiprocessing=False", {}
    cause = Cause("worker_restart", "workers", explanation, lost / case.wait)
    return cause, [case.remedy("keep_workers", advice, case.step - lost, change=change)]


def best_parallelism(case: InputCase, work: Load, now: int) -> tuple[int, float]:
    """The fewest workers that gain nearly all there is to gain, and the step with them."""
    measures = case.measures
    cores = measures.cores_for_rank
    model_cpu = max(0.0, measures.cpu - work.running) * measures.contention
    model_cpu = min(model_cpu, case.best * cores)
    running, blocked = min(work.running * measures.contention, work.seconds), work.blocked
    # An epoch starts with an empty queue, and one worker makes the whole of its first batch.
    first_batch = work.seconds if case.loader.kind in ("DataLoader", "PyDataset") else 0.0
    receiving = _HANDOVER * measures.batches_per_step * bool(first_batch and not now)

    def step_with(count: int) -> float:
        on_cores = (running + model_cpu) / max(min(1.0, cores), cores * PARALLEL_EFFICIENCY)
        steady = max(case.best + receiving, (running + blocked) / count, on_cores)
        return steady + max(0.0, first_batch - steady) / measures.epoch_length

    most = 1 if case.loader.repeats_in_workers else max(16, cores)
    counts = [count for count in _WORKER_COUNTS if now < count <= most]
    if not counts or not measures.has_readings:
        return now, case.step
    if now > 1 and step_with(counts[-1]) > 0.9 * step_with(now):  # the cores are the limit
        return now, case.step
    enough = step_with(counts[-1]) + 0.06 * case.step
    count = next(count for count in counts if step_with(count) <= enough)
    return count, step_with(count)


def more_workers(case: InputCase, work: Load) -> Remedy | None:
    loader, settings = case.loader, case.measures.run.settings
    needs_processes = not (case.is_blocked or settings.get("use_multiprocessing"))
    is_switching = loader.kind == "PyDataset" and needs_processes
    if is_switching:
        work = work._replace(blocked=0.0)  # the threads were waiting for the GIL
    least = int(loader.kind == "PyDataset")  # Keras counts the training thread as a worker
    now = 1 if is_switching else max(least, loader.workers)
    count, after = best_parallelism(case, work, now)
    if case.on_pools > case.work.seconds / 2:  # it has spread over the cores already
        after = max(after, case.measures.cpu / case.measures.cores_for_rank)
    option = advising.option(case.measures, "num_workers")
    flag = advising.own_flag(case.measures, "num_workers")
    processes = ", use_multiprocessing=True" if needs_processes else ""
    advice = {
        "DataLoader": f"{option}={count}{flag}, now {loader.workers}",
        "PyDataset": f"workers={count}{processes} for the PyDataset, now {loader.workers or 1}",
        "generator": f"a PyDataset with workers={count}{processes} in the generator's place",
        "iterable": f"making the batches ahead in {counted(count, 'worker')}",
        "stoker": f"threads={count}, now {loader.workers}",
    }.get(loader.kind)
    if advice is None or after > 0.9 * case.step:
        return None
    if case.measures.idle_cores >= IDLE_CORE and not case.measures.is_contended:
        advice += f", with {counted(case.measures.idle_cores, 'core')} idle"
    if loader.repeats_in_workers:
        stalls = interval(case.measures, case.measures.samples("steps", "fetch"))
        advice += f", with prefetch_factor={stalls:.0f} to cover the stalls" if stalls else ""
        advice += advising.UNSPLIT_STREAM
    is_settable = loader.kind in ("DataLoader", "PyDataset")
    change: dict[str, int | str] = {"workers": count} if is_settable else {}
    return case.remedy("workers", advice, after, count, change=change)
