"""The machine is used badly: too many threads, a CPU quota, or slow copies to the GPU."""

from __future__ import annotations

from stoker.doctor.formatting import counted, duration, percent, placed
from stoker.doctor.verdict.advice import option
from stoker.doctor.verdict.findings import MIN_SHARE, Finding, remedy
from stoker.doctor.verdict.measures import Measures


def _model_threads(measures: Measures) -> Finding | None:
    trial, step = measures.rank.thread_trial, measures.step
    if trial is None:
        return None
    saved = measures.model * (1 - trial.time_ratio)
    cores = counted(measures.run.machine.cores / measures.local_ranks, "core")
    advice = f"torch.set_num_threads({trial.fitting}), now {trial.used}"
    return Finding(
        verdict="model-bound",
        cause="too_many_threads",
        subject="torch threads",
        headline=(
            f"Too many threads: {measures.of_step(saved)} is lost as they wait for each other."
        ),
        explanation=f"PyTorch runs {trial.used} threads on {cores}.",
        seconds_at_stake=saved,
        evidence=(
            f"Run again after the training with {counted(trial.fitting, 'thread')}, the model's"
            f" products took {percent(trial.time_ratio)} of the time.",
        ),
        remedies=(
            remedy("fewer_threads", advice, step, step - saved, change={"threads": trial.fitting}),
        ),
    )


def _runnable(measures: Measures) -> float:
    return measures.own_cores + measures.mean(lambda reading: reading.queueing)


def _native_threads(measures: Measures) -> Finding | None:
    """Each worker brings a pool of its own (BLAS, OpenMP, OpenCV), sized for the whole machine."""
    loader, step, cores = measures.rank.loader, measures.step, measures.run.machine.cores
    if not loader or not loader.workers or loader.kind == "stoker" or not measures.cpu:
        return None
    threads = loader.workers + 1
    has_pools = _runnable(measures) / measures.local_ranks > 1.5 * max(threads, cores)
    if not has_pools or measures.wait < step / 2 or measures.other_cores > cores / 4:
        return None
    in_python = measures.samples("steps", "fetch", "loop", "thread", "worker")
    after = step * sum(item.running for item in in_python) / measures.cpu
    advice = "OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1, or cv2.setNumThreads(0), in the workers"
    return Finding(
        verdict="input-bound",
        cause="too_many_threads",
        subject="workers' threads",
        headline=f"Input-bound: {measures.of_step(measures.wait)} is spent waiting for data.",
        explanation=(
            f"too many threads: {_runnable(measures):.0f} compete for {counted(cores, 'core')},"
            f" from libraries' pools in {counted(loader.workers, 'worker')}."
        ),
        seconds_at_stake=step - after,
        remedies=(remedy("fewer_threads_each", advice, step, after, change={"worker_threads": 1}),),
    )


def _quota(measures: Measures) -> Finding | None:
    machine, step = measures.run.machine, measures.step
    throttled = measures.mean(lambda reading: reading.throttled)
    wanted = min(machine.cpus, _runnable(measures))
    if machine.quota is None or throttled < 0.25 or wanted <= machine.quota:
        return None
    after = step * machine.quota / wanted
    is_input = measures.wait > MIN_SHARE * step
    advice = f"a quota of {counted(wanted, 'core')}, now {machine.quota:g}"
    return Finding(
        verdict="input-bound" if is_input else "elsewhere",
        cause="cpu_quota",
        subject="the CPU quota",
        headline=(
            f"Held back by a CPU quota: the job is frozen in {percent(throttled)} of its periods,"
            f" and a step takes {duration(step)}."
        ),
        explanation=(
            f"the container may use {counted(machine.quota, 'core')} of {machine.cpus}, and"
            f" {counted(_runnable(measures), 'thread')} want to run."
        ),
        seconds_at_stake=step - after,
        remedies=(remedy("quota", advice, step, after),),
    )


def _copy(measures: Measures) -> Finding | None:
    sites = [site for site in measures.rank.sites if site.kind == "copy"]
    if not sites:
        return None
    step, seconds, size = measures.step, measures.copy, sum(site.bytes for site in sites)
    worst = max(sites, key=lambda site: site.forward)
    remedies = []
    if not worst.is_pinned and (speed := measures.rank.pinned_bytes_per_second):
        advice = f"{option(measures, 'pin_memory')}=True, and non_blocking=True in the copy"
        remedies.append(
            remedy("pin", advice, step, step - seconds + size / speed, change={"pin_memory": 1})
        )
    advice = "a quarter of the bytes: send uint8, and convert on the GPU"
    remedies.append(remedy("fewer_bytes", advice, step, step - 0.75 * seconds))
    memory = "pinned" if worst.is_pinned else "pageable"
    return Finding(
        verdict="input-bound",
        cause="copy",
        subject=worst.name,
        headline=f"Input-bound: {measures.of_step(seconds)} is spent copying data to the GPU.",
        explanation=(
            f"{placed(worst.name, worst.where)} copies {size / 1e6:,.1f} MB a step from {memory}"
            f" memory, in {counted(sum(site.operations for site in sites), 'piece')}."
        ),
        seconds_at_stake=seconds,
        remedies=tuple(remedies),
    )


def find(measures: Measures) -> list[Finding]:
    found = (check(measures) for check in (_model_threads, _native_threads, _quota, _copy))
    return [f for f in found if f and f.seconds_at_stake >= MIN_SHARE * measures.step]
