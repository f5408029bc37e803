"""`stoker doctor --prove`: measures the remedies that need no edit, by running the script again.

Each round runs the script as it is and then with each remedy, so a machine that gets busier or
quieter affects them alike. `probe.trial` is the part inside the script.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
import sys
from collections.abc import Sequence

from stoker.doctor.formatting import counted, printable
from stoker.doctor.launch import Observer
from stoker.doctor.prove.candidates import Candidate, candidates
from stoker.doctor.prove.judging import judge, why_unusable
from stoker.doctor.prove.reruns import Outcome, run_once
from stoker.doctor.record import Run
from stoker.doctor.report.proofs import proof_lines
from stoker.doctor.report.text import wrap
from stoker.doctor.verdict import diagnose

__all__ = ["first_run", "prove"]

_WARNING = """\
stoker doctor: --prove runs the script for {steps}. It will then rerun the script {rounds} as it is,
and {rounds} with each remedy that needs no edit. After each run, files that it overwrote or deleted
are put back, and those that it created while training are removed. Whatever else the script does,
such as appending to a log or uploading, happens on every run. Press Ctrl-C to stop."""
_AS_IT_IS = Candidate("the script as it is", {})


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def first_run(
    command: Sequence[str], steps: int, rounds: int, layers: bool, observers: Sequence[Observer]
) -> tuple[Run, int]:
    """Announces the reruns, and makes the run that decides which remedies to try."""
    often = "once" if rounds == 1 else f"{rounds} times"
    _say(_WARNING.format(steps=counted(steps, "step"), rounds=often))
    outcome = run_once(command, steps, {}, seed=0, layers=layers, observers=observers)
    return outcome.run, outcome.status


def prove(command: Sequence[str], first: Run, steps: int, rounds: int) -> Run:
    """Prints a proof for each remedy that can be tried, and returns `first` with them."""
    diagnosis = diagnose(first)
    if first.ending == "interrupted" or not diagnosis.measured_steps:
        _say("Nothing was rerun, since the first run was cut short or had too few steps to time.")
        return first
    if not (remedies := candidates(diagnosis)):
        reason = "every remedy above needs an edit" if diagnosis.findings else "there is no remedy"
        _say(f"Nothing was rerun: {reason}. To measure an edit, use --json and `stoker compare`.")
        return first
    total = rounds * (1 + len(remedies))
    minutes = counted(math.ceil(total * first.seconds / 60), "minute")
    _say(f"Rerunning the script {total} times, which may take {minutes}.")
    outcomes: dict[str, list[Outcome]] = {item.name: [] for item in (_AS_IT_IS, *remedies)}
    failures: dict[str, str] = {}
    patience = 120 + 5 * first.seconds  # a remedy can hang a script, as forking workers may
    try:
        for number, item in itertools.product(range(rounds), (_AS_IT_IS, *remedies)):
            if _AS_IT_IS.name in failures or len(failures) == len(remedies):
                break
            if item.name in failures:
                continue
            _say(f"  Round {number + 1} of {rounds}: {item.name}")
            outcome = run_once(command, steps, item.change, seed=number, timeout=patience)
            if outcome.run.ending == "interrupted":
                raise KeyboardInterrupt
            if failure := why_unusable(outcome, item.change, first):
                failures[item.name] = failure
            else:
                outcomes[item.name].append(outcome)
    except KeyboardInterrupt:
        _say("Interrupted: the results cover the runs so far.")
    if failure := failures.get(_AS_IT_IS.name, ""):
        failures = {item.name: f"even without a remedy, {failure}" for item in remedies}
    proofs = tuple(
        judge(item, outcomes[_AS_IT_IS.name], outcomes[item.name], failures.get(item.name, ""))
        for item in remedies
    )
    _say(f"\n{wrap(proof_lines(proofs))}")
    return dataclasses.replace(first, proofs=proofs)
