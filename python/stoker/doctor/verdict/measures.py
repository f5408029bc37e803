"""A rank's measurements as means over its measured steps, with all their time accounted for."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable

from stoker.doctor.formatting import duration, percent
from stoker.doctor.probe.origins import is_comprehension
from stoker.doctor.probe.timeline import TRAINING
from stoker.doctor.record import Rank, Reading, Run
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.activities import Activities, ends_tf_iterator
from stoker.doctor.verdict.blame import StackTime, scaled, total
from stoker.doctor.verdict.periods import period

HOST_WORK = ("input", "callback", "logging", "checkpoint", "garbage", "framework", "code")
_FEW_PAUSES = 10
_SHORTEST_PAUSE = 0.03
_BUSY_THREADS = 0.3  # of a step: less cannot keep the training thread from the GIL for long


def measured_steps(rank: Rank) -> int:
    return sum(step.is_measured for step in rank.steps)


class Measures:
    """Times are in seconds per step. For a rank without steps, they are per second of the run.

    `step` is `in_step` and `between`, which is each step's share of the pauses between steps.
    In an excerpt of a run, pauses count as they fell, however short the excerpt is.
    """

    def __init__(self, run: Run, rank: Rank, is_excerpt: bool = False) -> None:
        self.run, self.rank = run, rank
        self.steps = [step for step in rank.steps if step.is_measured]
        self.is_on_gpu = rank.device != "cpu"
        self._is_asynchronous = self.is_on_gpu or rank.framework == "jax"
        self._is_excerpt = is_excerpt
        if self.steps:
            self._count: float = len(self.steps)
            self.in_step = max(1e-9, statistics.fmean(step.seconds for step in self.steps))
            self.fetch = statistics.fmean(step.fetch for step in self.steps)
            self.wait = statistics.fmean(step.wait for step in self.steps)
        else:
            own = (s.seconds for s in rank.samples if s.role in ("loop", "fetch"))
            self._count, self.in_step = sum(own) or 1.0, 1.0
            self.fetch = self.wait = total(self.samples("steps", "fetch"))
        if fetching := self.samples("steps", "fetch"):
            exposed = total(item for item in fetching if item.origin.device != TRAINING)
            self.wait = min(self.wait, self.fetch * exposed / (total(fetching) or 1))
        paused, self.between = self._pause_samples()
        self.step = self.in_step + self.between
        self._samples = [*self._step_samples(), *paused]
        self._activities = Activities(rank, self._samples)
        self.driver = self._activities.driver

    def samples(self, period: str, *roles: str) -> list[StackTime]:
        """Returns the stack samples: per step for the period "steps", and else as totals."""
        scale = 1 / self._count if period == "steps" else 1.0
        return [
            StackTime(
                tuple(self.rank.frames[index] for index in sample.stack),
                sample.seconds * scale,
                sample.running * scale,
                sample.queueing * scale,
                sample.count,
                sample,
            )
            for sample in self.rank.samples
            if sample.period == period and sample.role in roles and sample.stack
        ]

    def of_step(self, seconds: float) -> str:
        whole = f"each {duration(self.step)} step" if self.steps else "the time"
        return f"{percent(seconds / self.step)} of {whole}"

    def _step_samples(self) -> list[StackTime]:
        """Timers give the time before and after the update, and samples only divide each up."""
        samples, seconds = self.samples("steps", "loop"), max(0.0, self.in_step - self.fetch)
        if not self.steps or self._is_asynchronous:  # the host can run ahead of the device
            return scaled(samples, min(total(samples), self.in_step - self.wait))
        after = min(seconds, statistics.fmean(step.after_update for step in self.steps))
        return [
            *scaled([item for item in samples if item.origin.is_after_update], after),
            *scaled([item for item in samples if not item.origin.is_after_update], seconds - after),
        ]

    @functools.cached_property
    def after_pauses(self) -> list[int]:
        """The places, among all the steps, of those after an epoch's end or another long pause."""
        least = max(self.in_step / 2, _SHORTEST_PAUSE)
        steps = enumerate(self.rank.steps)
        return [i for i, step in steps if step.opens_epoch or step.pause_before > least]

    @functools.cached_property
    def pauses(self) -> list[float]:
        steps = (self.rank.steps[index] for index in self.after_pauses)
        return [step.pause_before for step in steps if step.is_measured]

    @property
    def _steps_per_pause(self) -> float:
        """The measured steps are not a whole number of epochs, so it goes by an epoch's length."""
        places, count = self.after_pauses, len(self.rank.steps)
        if self._is_excerpt or not self.pauses:
            return max(1, len(self.steps)) / max(1, len(self.pauses))
        return period(places, count, is_mean=True)

    def _pause_samples(self) -> tuple[list[StackTime], float]:
        samples = self.samples("pause", "loop", "fetch")
        if not self.steps or not (self.pauses or samples):
            return [], 0.0
        everything = sum(step.pause_before for step in self.steps)
        seconds = (everything - sum(self.pauses)) / self._count
        seconds += statistics.fmean(self.pauses or [0.0]) / self._steps_per_pause
        if self._is_asynchronous:  # the time that the device needs to catch up is the model's
            share = seconds / (everything or 1)
            samples = [item for item in samples if item.origin.device != TRAINING]
            samples = scaled(samples, min(seconds, share * total(samples)))
        else:
            samples = scaled(samples, seconds)
        if len(self.pauses) >= _FEW_PAUSES:
            return samples, seconds
        # The first validation is compiled, and the later ones not.
        kept = [item for item in samples if not stacks.is_compiling(item.stack)]
        return kept, max(0.0, seconds - total(samples) + total(kept))

    @functools.cached_property
    def loop(self) -> defaultdict[str, list[StackTime]]:
        """The training thread's samples outside its timed fetches, by activity."""
        groups = self._activities.grouped()
        if self.rank.framework == "jax" and not self.rank.training_calls:
            groups["model"] += groups.pop("sync", [])  # what the device did meanwhile is unknown
        elif not self._is_asynchronous:
            _join_readbacks(groups)
        return groups

    @property
    def batches_per_step(self) -> int:
        return statistics.median_low([step.batches for step in self.steps] or [1])

    @property
    def epoch_length(self) -> float:
        """In steps; infinite if no epoch was seen to begin again."""
        firsts = [index for index, step in enumerate(self.rank.steps) if step.opens_epoch]
        return period(firsts, len(self.rank.steps)) if any(firsts) else math.inf

    @property
    def iterator_ending(self) -> float:
        """The wait for tf.data's autotuner after each epoch. It grows with the epoch's length."""
        paused = (item for item in self.loop["framework"] if item.origin.period == "pause")
        return total(item for item in paused if ends_tf_iterator(self.rank, item))

    def spent(self, *activities: str) -> float:
        return sum(total(self.loop[activity]) for activity in activities)

    def _within_steps(self, *activities: str) -> float:
        samples = (item for activity in activities for item in self.loop[activity])
        return total(item for item in samples if item.origin.period == "steps")

    def exposed(self, *activities: str) -> float:
        """The host's time in these activities, less what the device's work hides."""
        seconds = self.spent(*activities)
        if "framework" in activities:
            seconds -= self._within_steps("framework") * self._share_without_gil
        if self.gpu_busy is None or "evaluation" in activities:
            return seconds
        paused = sum(
            total(item for item in self.loop[activity] if item.origin.period == "pause")
            for activity in activities
        )
        idle = max(0.0, self.in_step * (1 - self.gpu_busy) - self.wait)
        host = max(seconds - paused, self.spent(*HOST_WORK) - self.between, 1e-12)
        return paused + (seconds - paused) * min(1.0, idle / host)

    @functools.cached_property
    def without_gil(self) -> float:
        """The time that the model seems to take while other threads of Python hold the GIL."""
        others = self.samples("steps", "thread")
        threads = sum(item.running for item in others)
        # A native thread's clock is unknown until its first sample, so its CPU time is too low.
        awake = ((item.seconds, item.running + item.queueing) for item in others)
        holding = sum(wall if busy > wall / 2 else busy for wall, busy in awake)
        holding = max(holding, min(self.in_step, threads * self.contention))
        if holding < _BUSY_THREADS * self.in_step or not self.has_readings:
            return 0.0
        seeming = self._within_steps("model", "framework")
        if self.is_on_gpu:
            blocked = sum(item.blocked for item in self.loop["model"])
            idle = self.in_step * (1 - (1 if self.gpu_busy is None else self.gpu_busy)) - self.wait
            return max(0.0, min(holding, blocked, idle))
        workers = sum(item.running for item in self.samples("steps", "worker"))
        pace = min(self.contention, max(1.0, self.in_step / (self.cpu or 1)))
        computing = max(self.cpu - threads - workers, self.in_step / 100) * pace
        if self.steps and not self._is_asynchronous:
            # The model may use several cores. A step that found the loader idle shows how many.
            alone = min(step.seconds - step.wait for step in self.steps)
            if self.rank.distinct_shapes > 1:  # it may only have had a smaller batch
                alone = max(alone, computing / self.run.machine.cores)
            computing = min(computing, alone)
        return max(0.0, min(holding, seeming - computing))

    @property
    def _share_without_gil(self) -> float:
        return self.without_gil / (self._within_steps("model", "framework") or 1)

    @functools.cached_property
    def unexplained(self) -> float:
        """The time that may or may not be the model's, and the time in which no sample fell."""
        unsampled = max(0.0, self.step - self.fetch - total(self._samples))
        if self._is_asynchronous and self._samples:
            unsampled = 0.0  # the host had run ahead, and the device's timer saw the rest
        elif self.steps and not self.loop["model"]:
            unsampled -= min(unsampled, statistics.fmean(step.backward for step in self.steps))
        return self.exposed("unexplained") + unsampled

    @functools.cached_property
    def model(self) -> float:
        outside = sum(self.exposed(activity) for activity in (*HOST_WORK, "evaluation"))
        outside += self.spent("compile") + self.unexplained + self.without_gil
        outside += 0.0 if self.is_on_gpu else self.spent("sync")
        return max(0.0, self.step - self.wait - outside - self.copy)

    @property
    def copy(self) -> float:
        return min(self.step, sum(site.forward for site in self.rank.sites if site.kind == "copy"))

    @functools.cached_property
    def _reading_weights(self) -> list[tuple[Reading, float]]:
        """Readings, each weighted by the measured step time that it overlaps."""
        if not self.steps:
            return [(reading, reading.seconds) for reading in self.run.readings if reading.seconds]
        starts = [step.start for step in self.steps]
        sums = [0.0, *itertools.accumulate(step.seconds for step in self.steps)]

        def covered(moment: float) -> float:
            index = bisect.bisect_right(starts, moment)
            if not index:
                return 0.0
            return sums[index - 1] + min(moment - starts[index - 1], self.steps[index - 1].seconds)

        weights = [(r, covered(r.end) - covered(r.end - r.seconds)) for r in self.run.readings]
        return [(reading, weight) for reading, weight in weights if weight > 0]

    def mean(self, figure: Callable[[Reading], float]) -> float:
        weight = sum(weight for _, weight in self._reading_weights)
        summed = sum(figure(reading) * weight for reading, weight in self._reading_weights)
        return max(0.0, summed / weight) if weight else 0.0

    @property
    def has_readings(self) -> bool:
        return bool(self._reading_weights)

    @functools.cached_property
    def own_cores(self) -> float:
        """In use by the whole job, all ranks together."""
        return min(self.run.machine.cpus, self.mean(lambda reading: reading.own))

    @functools.cached_property
    def other_cores(self) -> float:
        return min(self.run.machine.cpus, self.mean(lambda reading: reading.others))

    @property
    def idle_cores(self) -> float:
        machine = self.run.machine
        return max(0.0, min(machine.cores, machine.cpus - self.other_cores) - self.own_cores)

    @functools.cached_property
    def contention(self) -> float:
        """How many times longer computing takes because other processes have the cores."""
        if not self.own_cores:
            return 1.0
        waiting = self.mean(lambda reading: reading.queueing)
        spare = self.run.machine.cores - self.own_cores  # any queue beyond this is the job's own
        return 1 + max(0.0, min(waiting, spare, self.other_cores)) / self.own_cores

    @property
    def is_contended(self) -> bool:
        return self.contention > 1.1 and self.other_cores > 0.15 * self.run.machine.cpus

    @property
    def local_ranks(self) -> int:
        """The number of ranks that share this one's machine."""
        place = self.rank.host, self.rank.node
        return max(1, sum((rank.host, rank.node) == place for rank in self.run.ranks))

    @property
    def cores_for_rank(self) -> float:
        """The cores this rank could use. Under contention, more threads would win more of them."""
        cores = self.run.machine.cores if self.is_contended else self.own_cores + self.idle_cores
        return max(0.1, cores) / self.local_ranks

    @property
    def cpu(self) -> float:
        """This rank's CPU time, with its workers'."""
        return self.own_cores * self.in_step / self.local_ranks

    @functools.cached_property
    def gpu_busy(self) -> float | None:
        uuids = {uuid for reading, _ in self._reading_weights for uuid in reading.gpus}
        if self.rank.device != "cuda" or not uuids:
            return None
        if self.rank.gpu in uuids:
            uuids = {self.rank.gpu}
        return max(self._gpu_mean(uuid) for uuid in uuids)

    def _gpu_mean(self, uuid: str) -> float:
        # NVML reports the recent past, so its first readings describe the warm-up.
        start = self.steps[0].start if self.steps else 0.0
        settled = start + min(1.0, self.step * len(self.steps) / 2)
        weights = [(r, w) for r, w in self._reading_weights if r.end >= settled]
        weights = weights or self._reading_weights
        return sum(r.gpus.get(uuid, 0.0) * w for r, w in weights) / sum(w for _, w in weights)


def _own_place(item: StackTime) -> tuple[str, int]:
    """The user's innermost function, and its line if that function is the training loop."""
    own = [frame for frame in item.stack if frame.is_users and not is_comprehension(frame.function)]
    return (own[-1].function, own[-1].line if own[-1] == item.stack[0] else 0) if own else ("", 0)


def _join_readbacks(groups: defaultdict[str, list[StackTime]]) -> None:
    """On a CPU, reading values to log them is logging, and indexing to read them is reading."""
    for part, whole in (("sync", "logging"), ("code", "sync")):
        places = {_own_place(item) for item in groups[whole]}
        for item in groups.pop(part, []):
            groups[whole if _own_place(item) in places else part].append(item)
