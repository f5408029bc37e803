"""Chooses the remedies to try."""

from __future__ import annotations

from typing import NamedTuple

from stoker.doctor.probe.trial.changes import Change, can_apply, switches_of
from stoker.doctor.verdict import Diagnosis

_NAMES = {
    "workers": "workers={}",
    "persistent_workers": "persistent_workers=True",
    "pin_memory": "pin_memory=True",
    "threads": "torch.set_num_threads({})",
    "worker_threads": "OMP_NUM_THREADS={} (also for OpenBLAS and MKL)",
    "drop_in": "stoker's DataLoader (`stoker run`)",
    "switch_off": "switching off {}",
}


class Candidate(NamedTuple):
    name: str
    change: Change
    predicted: float | None = None
    caveat: str = ""


def _name(change: Change) -> str:
    return ", ".join(_NAMES[key].format(value) for key, value in change.items())


def _together(items: list[Candidate]) -> Change:
    """Where two remedies set the same thing, the one for the costlier cause wins."""
    change = {key: value for item in reversed(items) for key, value in item.change.items()}
    if switches := dict.fromkeys(name for item in items for name in switches_of(item.change)):
        change["switch_off"] = " ".join(switches)
    return change


def candidates(diagnosis: Diagnosis) -> list[Candidate]:
    """Lists each remedy that needs no edit once, and then all of them together."""
    found: list[Candidate] = []
    for remedy in (remedy for finding in diagnosis.findings for remedy in finding.remedies):
        if can_apply(remedy.change) and all(item.change != remedy.change for item in found):
            name = _name(remedy.change)
            found.append(Candidate(name, remedy.change, remedy.speedup, remedy.caveat))
    together = _together(found)
    if found and all(item.change != together for item in found):
        found.append(Candidate(f"{_name(together)} together", together))
    return found
