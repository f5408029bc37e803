"""Turns the reruns of one remedy into its proof. These are pure functions."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from stoker.doctor.probe.trial.changes import Change, switches_of
from stoker.doctor.prove.candidates import Candidate
from stoker.doctor.prove.reruns import Outcome
from stoker.doctor.record import Proof, Run
from stoker.doctor.verdict.measures import Measures

_ROUNDING = 1e-3  # of a loss, when a few steps have amplified another order of additions
_CLOSE = 0.02  # of the mean loss


def _step_count(run: Run) -> int:
    return min((len(rank.steps) for rank in run.ranks), default=0)


def _took_effect(change: Change, run: Run) -> bool:
    rank, settings = run.ranks[0], run.settings
    seen = {
        "workers": rank.loader and rank.loader.workers,
        "drop_in": rank.loader and rank.loader.is_drop_in,
        "persistent_workers": settings.get("persistent_workers"),
        "pin_memory": settings.get("pin_memory"),
        "threads": settings.get("torch threads"),
    }
    still_on = {switch.name for switch in rank.switches} & {*switches_of(change)}
    return not still_on and all(seen[key] == change[key] for key in seen.keys() & change.keys())


def why_unusable(outcome: Outcome, change: Change, first: Run) -> str:
    """Returns why a rerun measures nothing, or an empty string."""
    steps, expected = _step_count(outcome.run), _step_count(first)
    if steps < expected and outcome.status:
        return f"the script failed with status {outcome.status}: {outcome.error}"
    if steps != expected:  # as when workers repeat or lose data
        return f"the script took {steps} steps, and the first run took {expected}"
    if not _took_effect(change, outcome.run):
        return "the setting did not take effect in this script, so it needs an edit"
    return ""


def _step_times(runs: Sequence[Run]) -> list[float]:
    """Times the same steps in every run, with what lies between them, on the slowest rank."""
    ranks = [rank for run in runs for rank in run.ranks]
    warm_up = {i for rank in ranks for i, step in enumerate(rank.steps) if step.is_warm_up}
    count = min(map(_step_count, runs))
    measured = [i for i in range(count) if i not in warm_up] or [count - 1]
    return [
        max(
            statistics.fmean(rank.steps[i].seconds + rank.steps[i].pause_before for i in measured)
            for rank in run.ranks
        )
        for run in runs
    ]


def compare_losses(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]]) -> str:
    """Compares the losses of each round, step by step. Returns a value of `Proof.losses`."""
    rounds = [list(zip(a, b, strict=False)) for a, b in zip(before, after, strict=True)]
    if not all(rounds):
        return "unknown"
    pairs = [pair for found in rounds for pair in found]
    if any(math.isfinite(a) != math.isfinite(b) for a, b in pairs):
        return "different"
    if not all(math.isfinite(a) for a, _ in pairs):
        return "unknown"
    if all(a == b for a, b in pairs):
        return "identical"
    scale = statistics.fmean(abs(a) for a, _ in pairs)
    if all(abs(a - b) <= _ROUNDING * max(abs(a), scale) for a, b in pairs):
        return "rounding"
    # Other random draws change every loss, but move the mean no more than chance does. The rounds
    # of a seeded script repeat each other, so the standard error is that of one round.
    gaps = [b - a for a, b in pairs]
    chance = 3 * statistics.pstdev(gaps) / math.sqrt(len(rounds[0]))
    means = [statistics.fmean(a for a, _ in found) for found in rounds]
    allowed = max(chance, _CLOSE * scale, max(means) - min(means))
    return "close" if abs(statistics.fmean(gaps)) <= allowed else "different"


def _mean_loss(outcomes: Sequence[Outcome]) -> float | None:
    losses = [loss for outcome in outcomes for loss in outcome.losses]
    mean = sum(losses) / len(losses) if losses else math.nan
    return mean if abs(mean) < 1e30 else None  # a record holds no NaN or infinity


def judge(
    remedy: Candidate, before: Sequence[Outcome], after: Sequence[Outcome], failure: str
) -> Proof:
    if failure or not after:
        return Proof(remedy.name, remedy.predicted, failure=failure or "it was interrupted")
    before = before[: len(after)]
    runs = [outcome.run for outcome in (*before, *after)]
    times = _step_times(runs)
    return Proof(
        remedy.name,
        remedy.predicted,
        before=tuple(times[: len(before)]),
        after=tuple(times[len(before) :]),
        losses=compare_losses([o.losses for o in before], [o.losses for o in after]),
        loss_before=_mean_loss(before),
        loss_after=_mean_loss(after),
        caveat=remedy.caveat,
        was_contended=any(Measures(run, run.ranks[0]).is_contended for run in runs),
    )
