"""Runs each script under the doctor and then cured, and compares the savings.

python -m benchmarks.doctor [NAME...] [--runs N] [--keep FOLDER]
"""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.doctor.cases import CASES, Case

SCRIPTS = Path(__file__).with_name("scripts")
STOKER = (sys.executable, "-m", "stoker")
MOST_ERROR = 0.2
LEAST_GAIN = 1.5
ROW = "{:<24} {:<31} {:>9} {:>8} {:>6} {:>6} {:>6}  {}"


def run_script(case: Case, *arguments: str, record: Path | None = None) -> tuple[float, str]:
    """Seconds an epoch by the script's own stopwatch, and its final loss."""
    command = [sys.executable, str(SCRIPTS / f"{case.script}.py"), *arguments]
    if record:
        command = [*STOKER, "doctor", "--json", str(record), "--", *command]
    environment = {**os.environ, "KERAS_BACKEND": case.backend or "torch"}
    environment.update(CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu", TF_CPP_MIN_LOG_LEVEL="3")
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    seconds = re.search(r"seconds an epoch: (\S+)", done.stdout)
    if done.returncode or not seconds:
        sys.exit(f"{case.script} failed:\n{done.stderr}")
    if record:
        record.with_suffix(".txt").write_text(done.stderr)
    return float(seconds[1]), "".join(re.findall(r"final loss: (\S+)", done.stdout))


class Trial(NamedTuple):
    """One run under the doctor, and one cured or unwatched."""

    verdict: str
    faults: list[str]
    is_busy: bool
    predicted: float = 0.0
    measured: float = 0.0


def try_case(case: Case, record: Path) -> Trial:
    seconds, loss = run_script(case, record=record)
    diagnosis = json.loads(record.read_text())["diagnosis"]
    finding = next(iter(diagnosis["findings"]), {"subject": "", "remedies": []})
    is_right = (diagnosis["verdict"], diagnosis["cause"]) == (case.verdict, case.cause)
    trial = Trial(
        f"{diagnosis['verdict']}: {diagnosis['cause']}",
        [] if is_right and case.subject in finding["subject"] else ["verdict"],
        any("Other processes" in note for note in diagnosis["notes"]),
    )
    if not case.remedy:
        return trial._replace(
            faults=trial.faults + ["loss changed"] * (run_script(case)[1] != loss)
        )
    remedy = next((r for r in finding["remedies"] if r["kind"] == case.remedy), None)
    if remedy is None:
        return trial._replace(faults=[*trial.faults, f"no remedy {case.remedy}"])
    cured, _ = run_script(case, "--cure", f"--workers={remedy['workers'] or 0}")
    return trial._replace(predicted=remedy["share_saved"], measured=1 - cured / seconds)


def check_case(case: Case, folder: Path, runs: int) -> bool:
    """Every run's verdict must be right. The savings are medians."""
    trials = [try_case(case, folder / f"{case.script}.json") for _ in range(runs)]
    faults = sorted({fault for trial in trials for fault in trial.faults})
    figures = [""] * 5
    if measured := statistics.median(trial.measured for trial in trials):
        predicted = statistics.median(trial.predicted for trial in trials)
        error, gain = predicted / measured - 1, 1 / (1 - measured)
        errors = [trial.predicted / trial.measured - 1 for trial in trials if trial.measured]
        faults += ["prediction"] * (abs(error) > MOST_ERROR) + ["weak cure"] * (gain < LEAST_GAIN)
        figures = [f"{predicted:.0%}", f"{measured:.0%}", f"{error:+.0%}"]
        figures += [f"{max(errors, key=abs):+.0%}", f"{gain:.1f}x"]
    remarks = ["same loss unwatched"] * (not case.remedy and "loss changed" not in faults)
    remarks += ["busy machine"] * any(trial.is_busy for trial in trials)
    result = ", ".join([f"WRONG: {', '.join(faults)}" if faults else "ok", *remarks])
    found = max(trials, key=lambda trial: len(trial.faults)).verdict
    print(ROW.format(case.script, found, *figures, result), flush=True)
    return not faults


def check_comparison(case: Case, folder: Path) -> bool:
    """Interpolation order 0 against 1 must be traced to the warp."""
    before, after = folder / "order0.json", folder / f"{case.script}.json"
    run_script(case, "--order=0", record=before)
    print(flush=True)
    subprocess.run([*STOKER, "compare", before, after], check=True)
    comparison = json.loads(subprocess.check_output([*STOKER, "compare", before, after, "--json"]))
    is_right = comparison["verdict"] == "slower" and case.subject in comparison["cause"]
    print(f"\ncompare, order 0 against 1: {'ok' if is_right else 'WRONG'}")
    return is_right


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.doctor", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only the scripts whose names hold one of these"
    )
    parser.add_argument("--runs", type=int, default=1, help="of each script and of its cure")
    parser.add_argument("--keep", type=Path, help="a folder for the records and reports")
    options = parser.parse_args()
    cases = [c for c in CASES if any(name in c.script for name in options.names or [""])]
    if not cases:
        parser.error("no script has such a name")
    start = time.monotonic()
    print("Savings are shares of the uncured time.")
    print(ROW.format("script", "verdict", "predicted", "measured", "error", "worst", "gain", ""))
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        results = [check_case(case, folder, options.runs) for case in cases]
        results += [
            check_comparison(case, folder) for case in cases if case.script == "keras_affine"
        ]
    print(f"{sum(results)} of {len(results)} right, in {time.monotonic() - start:.0f} s")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
