"""Finds the work behind a batch: on the training thread, in workers, or in a loader's stages."""

from __future__ import annotations

import re
from dataclasses import dataclass

from stoker.doctor.record import Loader, Stage
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import Seen, total
from stoker.doctor.verdict.measures import Measures, scaled

_MAKES_BATCHES = re.compile(r"(?i)batch|sampl|load|data|read|fetch|next|augment|generat")


@dataclass(frozen=True)
class Work:
    """What making one batch takes, summed over those who make it."""

    seen: list[Seen]
    running: float
    blocked: float
    is_inline: bool  # done by the training thread, so that the model waits for all of it

    @property
    def seconds(self) -> float:
        return total(self.seen)


def loader_of(measures: Measures) -> Loader:
    return measures.rank.loader or Loader("iterable")


def hand_made_batches(measures: Measures) -> list[Seen]:
    """In a loop with no known loader, the code that looks like one, and any wait for a queue."""
    if measures.rank.loader:
        return []
    found = list(measures.loop.get("waiting", ()))
    for item in measures.loop.get("code", ()):
        for index, frame in enumerate(item.stack):
            if frame.is_users and _MAKES_BATCHES.search(frame.function):
                found.append(item._replace(stack=item.stack[index:]))
                break
    return found


def _busy(seen: list[Seen]) -> list[Seen]:
    return [item for item in seen if item.stack and not stacks.is_waiting(item.stack)]


def _inline_work(measures: Measures) -> Work:
    if not measures.rank.loader:
        return _from_samples(_busy(hand_made_batches(measures)), is_inline=True)
    fetching = scaled(measures.seen("steps", "fetch"), measures.fetch)
    busy = _busy([item._replace(stack=stacks.fetching_part(item.stack)) for item in fetching])
    # A sample's CPU time reaches back into whatever came before the fetch, so use the timer's.
    running = min(total(busy), sum(s.fetch_running for s in measures.steps) / len(measures.steps))
    thread = measures.seen("steps", "fetch", "loop")
    queueing = sum(item.queueing for item in thread) / max(1e-9, sum(i.running for i in thread))
    return Work(busy, running, max(0.0, total(busy) - running * (1 + queueing)), is_inline=True)


def _from_samples(seen: list[Seen], is_inline: bool) -> Work:
    running = sum(item.running for item in seen)
    blocked = total(seen) - running - sum(item.queueing for item in seen)
    return Work(seen, min(running, total(seen)), max(0.0, blocked), is_inline)


def background_work(measures: Measures) -> Work:
    others = _busy(measures.seen("steps", "thread", "worker"))
    known = _busy([item._replace(stack=stacks.producing_part(item.stack)) for item in others])
    loader = loader_of(measures)
    if not known and not loader.workers and not loader.stages:  # the script's own prefetcher
        known = [item for item in others if any(frame.is_users for frame in item.stack)]
    return _from_samples(known, is_inline=False)


def sampled_work(measures: Measures) -> Work:
    """Whichever the loop really waits for: its own thread's work, or the workers'."""
    inline, background = _inline_work(measures), background_work(measures)
    fetch = measures.fetch + total(hand_made_batches(measures))
    workers = loader_of(measures).workers
    if workers and background.seconds > 0.85 * workers * measures.step:  # they never rest
        return background
    return inline if inline.seconds >= fetch / 2 or not background.seen else background


def slowest_stage(measures: Measures) -> Stage | None:
    return max(loader_of(measures).stages, key=elapsed, default=None)


def elapsed(stage: Stage) -> float:
    return stage.seconds / max(1, stage.parallelism)
