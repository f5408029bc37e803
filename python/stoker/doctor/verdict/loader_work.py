"""Finds the work behind a batch: on the training thread, in workers, or in a loader's stages."""

from __future__ import annotations

from dataclasses import dataclass

from stoker.doctor.record import Loader, Stage
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import StackTime, scaled, total
from stoker.doctor.verdict.measures import Measures

_WITH_POOLS = ("jax", "tensorflow")


@dataclass(frozen=True)
class Work:
    """The cost of making one batch, summed over the threads and processes that make it."""

    samples: list[StackTime]
    running: float
    blocked: float
    is_inline: bool  # done by the training thread, so that the model waits for all of it

    @property
    def seconds(self) -> float:
        return total(self.samples)


def loader_of(measures: Measures) -> Loader:
    return measures.rank.loader or Loader("iterable")


def _busy(samples: list[StackTime]) -> list[StackTime]:
    return [item for item in samples if item.stack and not stacks.is_waiting(item.stack)]


def _inline_work(measures: Measures) -> Work:
    fetching = scaled(measures.samples("steps", "fetch"), measures.fetch)
    busy = _busy([item._replace(stack=stacks.fetching_part(item.stack)) for item in fetching])
    prepared = _busy(measures.loop["input"])
    if not measures.steps or total(prepared) > total(busy):
        return _from_samples([*busy, *prepared], is_inline=True)
    # A sample's CPU time includes work from before the fetch, so the timer's figure is used.
    running = min(total(busy), sum(s.fetch_running for s in measures.steps) / len(measures.steps))
    thread = measures.samples("steps", "fetch", "loop")
    queueing = sum(item.queueing for item in thread) / max(1e-9, sum(i.running for i in thread))
    blocked = max(0.0, total(busy) - running * (1 + queueing))
    return Work([*busy, *prepared], running + total(prepared), blocked, is_inline=True)


def _from_samples(samples: list[StackTime], is_inline: bool) -> Work:
    # JAX and TensorFlow compute on threads of their own, while the caller seems blocked.
    samples = [
        item._replace(running=item.seconds, queueing=0.0)
        if item.origin.device == "other" or (is_inline and item.stack[-1].package in _WITH_POOLS)
        else item
        for item in samples
    ]
    running = sum(item.running for item in samples)
    blocked = total(samples) - running - sum(item.queueing for item in samples)
    return Work(samples, min(running, total(samples)), max(0.0, blocked), is_inline)


def background_work(measures: Measures) -> Work:
    others = _busy(measures.samples("steps", "thread", "worker"))
    known = _busy([item._replace(stack=stacks.producing_part(item.stack)) for item in others])
    loader = loader_of(measures)
    asking = [*measures.samples("steps", "fetch"), *measures.loop["input"]]
    is_waiting = any(stacks.is_waiting(item.stack) for item in asking)
    if not known and not loader.workers and not loader.stages and is_waiting:  # its own prefetcher
        known = [item for item in others if any(frame.is_users for frame in item.stack)]
    return _from_samples(known, is_inline=False)


def sampled_work(measures: Measures) -> Work:
    """Returns the work that the loop waits for: its own thread's, or the workers'."""
    inline, background = _inline_work(measures), background_work(measures)
    fetch = measures.fetch + measures.spent("input") + measures.without_gil
    workers = loader_of(measures).workers
    if workers and background.seconds > 0.85 * workers * measures.in_step:  # they are always busy
        return background
    return inline if inline.seconds >= fetch / 2 or not background.samples else background


def slowest_stage(measures: Measures) -> Stage | None:
    return max(loader_of(measures).stages, key=elapsed, default=None)


def elapsed(stage: Stage) -> float:
    return stage.seconds / max(1, stage.parallelism)
