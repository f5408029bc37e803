"""How long a step would take if its data cost nothing."""

from __future__ import annotations

from stoker.doctor.verdict.loader_work import background_work, sampled_work
from stoker.doctor.verdict.measures import Measures

PARALLEL_EFFICIENCY = 0.9  # cores share caches and memory, and are never all busy


def wait_seconds(measures: Measures) -> float:
    """Includes the loop's own preparing of batches, and waits for the GIL in a loader's hands."""
    return (
        measures.wait + measures.exposed("input") + measures.without_gil - other_threads(measures)
    )


def other_threads(measures: Measures) -> float:
    """The time for which threads that are no part of the loader keep the GIL from the model."""
    if not measures.without_gil:
        return 0.0
    loading = (item for item in background_work(measures).samples if item.origin.role == "thread")
    everyone = sum(item.running for item in measures.samples("steps", "thread"))
    is_loaders = sum(item.running for item in loading) > everyone / 2
    return 0.0 if is_loaders else measures.without_gil


def without_input(measures: Measures) -> float:
    """Returns a step's own time without the wait for data or the CPU time lost to the loader."""
    rest = measures.in_step - wait_seconds(measures)
    if not measures.is_on_gpu:
        rest = max(rest / 4, rest - max(_loop_queueing(measures), _pool_queueing(measures, rest)))
    return max(rest, measures.step / 1000)


def with_pauses(measures: Measures, in_step: float) -> float:
    """The mean step, pauses included, if a step itself took `in_step`."""
    return in_step + measures.between - measures.iterator_ending * (1 - in_step / measures.in_step)


def instant_input_step(measures: Measures) -> float:
    return with_pauses(measures, without_input(measures))


def _own_share(measures: Measures) -> float:
    busy_cores = measures.own_cores + measures.other_cores
    return measures.own_cores / busy_cores if busy_cores else 0.0


def _loop_queueing(measures: Measures) -> float:
    queueing = sum(
        item.queueing
        for activity, samples in measures.loop.items()
        for item in samples
        if activity != "input" and item.origin.period == "steps"
    )
    return min(queueing * _own_share(measures), background_work(measures).running)


def _pool_queueing(measures: Measures, rest: float) -> float:
    """JAX and TensorFlow compute on threads of their own, which only the machine's readings see."""
    if measures.rank.framework not in ("jax", "tensorflow") or rest <= 0:
        return 0.0
    loading = sampled_work(measures).running
    if not measures.rank.loader:  # its work goes on beside the model's, and competes with it
        loading += sum(item.running for item in measures.loop["model"] if item.origin.device)
    computing = measures.cpu - loading
    if measures.is_contended and measures.idle_cores < 0.3 and computing > 0:
        return rest - measures.in_step * computing / measures.cpu  # its share of the CPU is fixed
    if loading < measures.in_step / 2 or computing <= 0:
        return 0.0
    queueing = measures.mean(lambda reading: reading.queueing) * measures.in_step
    wanted = (computing + queueing * _own_share(measures)) / rest
    cores = min(wanted, measures.cores_for_rank * PARALLEL_EFFICIENCY)
    return min(rest / 2, max(0.0, rest - computing / cores))
