"""What is known about a run whose model waits for data, and what remedies are measured against."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from stoker.doctor.verdict import advice as advising
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import total
from stoker.doctor.verdict.ceiling import wait_seconds, with_pauses, without_input
from stoker.doctor.verdict.findings import Remedy, remedy
from stoker.doctor.verdict.loader_work import loader_of, sampled_work
from stoker.doctor.verdict.measures import Measures

IDLE_CORE = 0.3
_SMALL_EXAMPLE = 30e-6  # a DataLoader's time for one that needs no more than indexing
_MIN_SHARE_OF_PLAIN_LOADER = 1 / 3  # as that is how most scripts begin, it must gain 1.5x
_NO_ADVICE = advising.Advice("")


@dataclass(frozen=True)
class Cause:
    kind: str
    subject: str
    explanation: str
    share: float  # of the loader's time
    evidence: tuple[str, ...] = ()
    fix: advising.Advice = _NO_ADVICE
    share_also_saved: float = 0.0  # by the fix


class Load(NamedTuple):
    """The work for one batch that more workers could share."""

    seconds: float
    running: float
    blocked: float


class InputCase:
    def __init__(self, measures: Measures) -> None:
        self.measures, self.loader, self.step = measures, loader_of(measures), measures.in_step
        self.wait = wait_seconds(measures)
        self.best = without_input(measures)
        self.work = sampled_work(measures)

    def remedy(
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

    @property
    def is_in_loop(self) -> bool:
        """Whether most of the work is done by lines of the training loop, not by a known loader."""
        own = total(item for item in self.work.samples if item.origin.role == "loop")
        return self.work.is_inline and own > self.work.seconds / 2

    @property
    def on_pools(self) -> float:
        """The time for which a library computes on threads of its own, and its caller waits."""
        computing = total(item for item in self.work.samples if stacks.only_computes(item.stack))
        # A video decoder also reads its files, so only the CPU time of the job shows which it was.
        video = sum(item.blocked for item in self.work.samples if stacks.video_frame(item.stack))
        elsewhere = (self.measures.cpu - self.work.running) * self.measures.contention
        computing += min(video, max(0.0, elsewhere))
        return min(self.work.blocked, computing)

    @property
    def is_blocked(self) -> bool:
        """Whether the loader mostly waits for I/O. Waiting for the GIL does not count."""
        work = self.work
        shares_gil = self.loader.workers > 1 and not any(
            sample.role == "worker" for sample in self.measures.rank.samples
        )
        is_gil_bound = shares_gil and work.running > 0.5 * self.step
        blocked = work.blocked - self.on_pools
        return blocked > max(work.running, work.seconds / 3) and not is_gil_bound
