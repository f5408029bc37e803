"""A rank's measurements as means over its measured steps."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable

from stoker.doctor.probe.origins import is_comprehension
from stoker.doctor.record import Rank, Reading, Run
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import StackTime, total

MIN_STEPS = 5


def measured_steps(rank: Rank) -> int:
    return sum(not step.is_warm_up and not step.is_replayed for step in rank.steps)


class Measures:
    """Times are in seconds per step. The rank must have at least one measured step."""

    def __init__(self, run: Run, rank: Rank) -> None:
        self.run, self.rank = run, rank
        self.steps = [step for step in rank.steps if not step.is_warm_up and not step.is_replayed]
        self.step = max(1e-9, statistics.fmean(step.seconds for step in self.steps))
        self.fetch = statistics.fmean(step.fetch for step in self.steps)
        self.wait = statistics.fmean(step.wait for step in self.steps)
        self.is_on_gpu = rank.device != "cpu"

    def samples(self, period: str, *roles: str) -> list[StackTime]:
        """Returns the stack samples: per step for the period "steps", and else as totals."""
        scale = 1 / len(self.steps) if period == "steps" else 1.0
        return [
            StackTime(
                tuple(self.rank.frames[index] for index in sample.stack),
                sample.seconds * scale,
                sample.running * scale,
                sample.queueing * scale,
                sample.count,
            )
            for sample in self.rank.samples
            if sample.period == period and sample.role in roles and sample.stack
        ]

    @functools.cached_property
    def loop(self) -> dict[str, list[StackTime]]:
        """The training thread's samples outside the loader, by `stacks.loop_activity`."""
        rank = self.rank
        samples, seconds = self.samples("steps", "loop"), max(0.0, self.step - self.fetch)
        if self.is_on_gpu or rank.framework == "jax":  # the host can run ahead of the device
            seconds = min(seconds, total(samples))
        samples = scaled(samples, seconds)
        transfers = {site.where: site.kind for site in rank.sites if site.kind in ("sync", "copy")}
        model_lines = set(rank.model_lines)
        groups = defaultdict(list)
        for item in samples:
            activity = stacks.loop_activity(item.stack, model_lines, transfers)
            if activity == "code" and not model_lines:
                activity = "model"  # without that list, any line could be the model
            if activity == "sync" and not self.is_on_gpu and rank.framework != "torch":
                activity = "model"  # JAX computes while the host waits for the value
            if activity == "waiting" and rank.loader:
                activity = "code"
            groups[activity].append(item)
        if not self.is_on_gpu:  # reading values in order to log them is part of the logging
            loggers = {_own_function(item) for item in groups["logging"]}
            for item in groups.pop("sync", []):
                groups["logging" if _own_function(item) in loggers else "sync"].append(item)
        training = [item for item in groups["model"] if stacks.calls_layer(item.stack)]
        loop_functions = {f.function for item in training or groups["model"] for f in item.stack}
        if not self.is_on_gpu:  # indexing a tensor to read it back counts as synchronisation
            readers = {_own_place(item, loop_functions) for item in groups["sync"]}
            for item in groups.pop("code", []):
                is_reading = _own_place(item, loop_functions) in readers
                groups["sync" if is_reading else "code"].append(item)
        for activity in ("logging", "code"):
            groups[activity] = [_from_loop(item, loop_functions) for item in groups[activity]]
        return groups

    @property
    def epoch_length(self) -> float:
        """In steps; infinite if no epoch was seen to begin again."""
        firsts = [index for index, step in enumerate(self.rank.steps) if step.opens_epoch]
        return (firsts[-1] - firsts[0]) / (len(firsts) - 1) if firsts[1:] else math.inf

    def spent(self, *activities: str) -> float:
        return sum(total(self.loop.get(activity, ())) for activity in activities)

    def exposed(self, *activities: str) -> float:
        """The host's time in these activities, less what the device's work hides."""
        if self.gpu_busy is None:
            return self.spent(*activities)
        return min(self.spent(*activities), max(0.0, self.step * (1 - self.gpu_busy) - self.wait))

    @property
    def model(self) -> float:
        outside = self.exposed("callback", "logging", "code", "waiting") + self.spent("compile")
        return max(0.0, self.step - self.wait - outside - self.copy)

    @property
    def copy(self) -> float:
        return min(self.step, sum(site.forward for site in self.rank.sites if site.kind == "copy"))

    @functools.cached_property
    def _reading_weights(self) -> list[tuple[Reading, float]]:
        """Readings, each weighted by the measured step time that it overlaps."""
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
    def cores_for_rank(self) -> float:
        """The cores this rank could use. Under contention, more threads would win more of them."""
        cores = self.run.machine.cores if self.is_contended else self.own_cores + self.idle_cores
        return max(0.1, cores) / len(self.run.ranks)

    @property
    def cpu(self) -> float:
        """This rank's CPU time, with its workers'."""
        return self.own_cores * self.step / len(self.run.ranks)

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
        settled = self.steps[0].start + min(1.0, self.step * len(self.steps) / 2)
        weights = [(r, w) for r, w in self._reading_weights if r.end >= settled]
        weights = weights or self._reading_weights
        return sum(r.gpus.get(uuid, 0.0) * w for r, w in weights) / sum(w for _, w in weights)


def _own_function(item: StackTime) -> str:
    own = [frame.function for frame in item.stack if frame.is_users]
    return next((name for name in reversed(own) if not is_comprehension(name)), "")


def _own_place(item: StackTime, loop_functions: set[str]) -> tuple[str, int]:
    """The user's innermost function, and its line if the function also runs the model."""
    function = _own_function(item)
    lines = (frame.line for frame in reversed(item.stack) if frame.function == function)
    return function, next(lines, 0) if function in loop_functions else 0


def _from_loop(item: StackTime, loop_functions: set[str]) -> StackTime:
    """Drops the frames above the training loop itself, which the model's stacks have too."""
    own = [(index, frame) for index, frame in enumerate(item.stack) if frame.is_users]
    shared = list(itertools.takewhile(lambda pair: pair[1].function in loop_functions, own))
    return item._replace(stack=item.stack[shared[-1][0] :]) if shared else item


def scaled(samples: list[StackTime], seconds: float) -> list[StackTime]:
    """Scales the samples, which give only proportions, to a total that a timer measured."""
    scale = seconds / total(samples) if total(samples) else 0.0
    return [
        StackTime(s.stack, s.seconds * scale, s.running * scale, s.queueing * scale, s.sightings)
        for s in samples
    ]
