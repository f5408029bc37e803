"""What the doctor concludes. Written into the JSON file as `diagnosis`."""

from __future__ import annotations

from dataclasses import dataclass, field

from stoker.doctor.formatting import times

MIN_SHARE = 0.2  # the share of a step that a finding must put at stake
MIN_SIGHTINGS = 4  # stack samples, for a finding that rests on them


@dataclass(frozen=True)
class Remedy:
    kind: str
    advice: str
    seconds_saved: float  # for each step; for a larger batch, for as many examples as now
    share_saved: float
    speedup: float
    workers: int | None = None
    change: dict[str, int | str] = field(default_factory=dict, hash=False)  # if it needs no edit
    caveat: str = ""  # how it changes what is trained

    def __str__(self) -> str:
        is_bound = self.kind == "fewer_threads_each" or (self.kind == "stoker" and not self.change)
        unit = " for each example" if self.kind.startswith("batch") else ""
        gain = f"{'At most' if is_bound else 'Expect about'} {times(self.speedup)}{unit}."
        if not self.seconds_saved:
            gain = "--prove measures the gain." if self.change else "The gain is not known."
        caveat = f" This changes what is trained: {self.caveat}." if self.caveat else ""
        return f"{self.advice}. {gain}{caveat}"


def remedy(
    kind: str,
    advice: str,
    before: float,
    after: float,
    workers: int | None = None,
    *,
    change: dict[str, int | str] | None = None,
    caveat: str = "",
) -> Remedy:
    """If the gain cannot be predicted, `after` equals `before`."""
    after = min(before, max(after, before / 1000))
    gain = before - after, 1 - after / before, before / after
    return Remedy(kind, advice, *gain, workers, change or {}, caveat)


@dataclass(frozen=True)
class Finding:
    verdict: str  # input-bound, model-bound or elsewhere
    cause: str
    subject: str  # the function, stage, layer or setting
    headline: str
    explanation: str
    seconds_at_stake: float
    evidence: tuple[str, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    ceiling: str = ""


@dataclass(frozen=True)
class Cost:
    """A row of a table of where time goes, in seconds for each step."""

    name: str
    seconds: float
    share: float
    where: str = ""
    detail: str = ""
    sightings: int = 0  # the number of stack samples, or 0 if it was timed directly
    queueing: float = 0.0  # the part of a sampled time that was spent waiting for a core


@dataclass(frozen=True)
class Diagnosis:
    verdict: str  # a finding's, or healthy, or not-enough-evidence
    cause: str
    headline: str
    explanation: str = ""
    findings: tuple[Finding, ...] = ()
    rank: int = 0
    slow_rank: int | None = None
    rank_summary: str = ""
    measured_steps: int = 0
    step_seconds: float = 0.0
    wait_share: float = 0.0
    instant_input_seconds: float = 0.0
    replayed_step_seconds: float | None = None
    phases: tuple[Cost, ...] = ()
    loader_costs: tuple[Cost, ...] = ()
    loop_costs: tuple[Cost, ...] = ()
    layer_costs: tuple[Cost, ...] = ()
    machine: str = ""
    outside_steps: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
