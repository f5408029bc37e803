"""`stoker doctor --prove`: what it tries, how it judges the reruns, and the command itself."""

import dataclasses
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from doctor.doctor_runs import augmenting, made_rank, made_run
from typer.testing import CliRunner

from stoker._cli import build_app
from stoker.doctor import Remedy, storage
from stoker.doctor.prove.candidates import Candidate, candidates
from stoker.doctor.prove.judging import compare_losses, judge, why_unusable
from stoker.doctor.prove.reruns import Outcome
from stoker.doctor.report import Report
from stoker.doctor.report.proofs import proof_lines
from stoker.doctor.verdict import diagnose

DOCTOR = [sys.executable, "-m", "stoker", "doctor"]
CURVE = list(2.0 * np.exp(-np.arange(60) / 80))


def outcome(step=0.1, status=0, losses=CURVE, **fields):
    return Outcome(made_run(made_rank(step, **fields)), status, losses, "OSError: no space")


def described(tmp_path, before, after, **fields):
    """The report of reruns with these step times, after a trip through the JSON file."""
    remedy = Candidate("workers=4", {"workers": 4}, predicted=2.5)
    proof = judge(remedy, [*map(outcome, before)], [outcome(t, **fields) for t in after], "")
    Report(made_run(augmenting(), proofs=(proof,))).save(json=tmp_path / "run.json")
    return " ".join(str(Report(storage.load(tmp_path / "run.json"))).split())


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (
            (0.05, 0.04, 0.06),
            "2.0x faster. A step went from 100 ms to 50 ms (1.50x to 3.00x in 3 rounds;"
            " predicted 2.5x). The losses are identical.",
        ),
        ((0.07, 0.07, 0.095), "no clear gain."),
        ((0.15, 0.15, 0.15), "1.5x slower."),
        ((0.05,), "2.0x faster. A step went from 100 ms to 50 ms (1 round;"),
    ],
    ids=["faster", "within the noise", "slower", "interrupted after a round"],
)
def test_a_gain_counts_only_if_every_run_shows_it(tmp_path, after, expected):
    assert f"Measured: workers=4: {expected}" in described(tmp_path, (0.1, 0.12, 0.09), after)


def test_a_busy_machine_is_mentioned():
    busy = made_run(made_rank(), cpus=2, reading={"others": 1.0, "queueing": 1.0})
    for run, expected in ((busy, True), (outcome().run, False)):
        proof = judge(Candidate("x", {}), [outcome()], [Outcome(run, 0, [])], "")
        assert any("competed" in line for line in proof_lines((proof,))) == expected


def test_a_remedy_that_breaks_the_training_is_flagged(tmp_path):
    text = described(tmp_path, [0.1], [0.05], losses=[math.nan] * 60)
    assert "The losses CHANGED: the mean went from 1.416 to not finite." in text


def test_the_time_between_steps_counts():
    run = made_run(made_rank(0.1))
    steps = [
        dataclasses.replace(s, pause_before=i % 10 == 0) for i, s in enumerate(run.ranks[0].steps)
    ]
    paused = made_run(dataclasses.replace(run.ranks[0], steps=tuple(steps)))
    proof = judge(Candidate("x", {}), [Outcome(paused, 0, [])], [Outcome(run, 0, [])], "")
    assert (*proof.before, *proof.after) == pytest.approx((0.2, 0.1))


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (CURVE, "identical"),
        (np.multiply(CURVE, 1 + 1e-5), "rounding"),
        (CURVE + np.random.default_rng(0).normal(0, 0.2, 60), "close"),
        (CURVE + np.random.default_rng(0).normal(0.2, 0.2, 60), "different"),
        (np.multiply(CURVE, 0.9), "different"),
        ([*CURVE[:-1], math.inf], "different"),
        ([], "unknown"),
    ],
)
def test_losses_are_compared(after, expected):
    assert compare_losses([CURVE] * 3, [list(after)] * 3) == expected


@pytest.mark.parametrize(
    ("rerun", "reason"),
    [
        (outcome(workers=4), ""),
        (outcome(workers=4, status=1), ""),  # only its clean-up failed
        (outcome(workers=4, status=1, count=3), "the script failed with status 1: OSError: no"),
        (outcome(workers=4, count=160), "the script took 160 steps, and the first run took 40"),
        (outcome(workers=0), "the setting did not take effect"),
    ],
)
def test_a_rerun_that_measures_nothing_is_not_counted(rerun, reason):
    found = why_unusable(rerun, {"workers": 4}, outcome().run)
    assert found.startswith(reason)
    assert bool(found) == bool(reason)


def test_each_remedy_without_an_edit_is_tried_once_and_then_all_together():
    changes = [{"workers": 4}, {}, {"workers": 4}, {"switch_off": "tracemalloc"}, {"workers": 2}]
    changes += [{"switch_off": "anomaly_detection"}, {"switch_off": "unheard_of"}, {"magic": 1}]
    diagnosis = diagnose(made_run(augmenting()))
    remedies = tuple(Remedy("", "", 0, 0, 2, change=change) for change in changes)
    finding = dataclasses.replace(diagnosis.findings[0], remedies=remedies)
    found = candidates(dataclasses.replace(diagnosis, findings=(finding,)))
    assert [item.change for item in found] == [
        *(changes[i] for i in (0, 3, 4, 5)),
        {"workers": 4, "switch_off": "tracemalloc anomaly_detection"},
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a command"),
        ("--pid 1 -- python", "--pid cannot be used with a command"),
        ("--pid 1 --prove", "--pid cannot be used with --prove"),
        ("--prove --replay -- python", "--prove cannot be used with --replay"),
        ("--rounds 2 -- python", "--rounds is only for --prove"),
        ("--seconds 2 -- python", "--seconds is only for --pid"),
        ("--merge", "--merge needs a shared folder"),
    ],
)
def test_options_that_do_not_go_together_are_refused(words, message):
    assert message in str(CliRunner().invoke(build_app(), ["doctor", *words.split()]).exception)


SLOW_FILES = """
import sys, time, torch

class Files(torch.utils.data.Dataset):
    def __len__(self):
        return 1000
    def __getitem__(self, index):
        time.sleep(0.02)
        return torch.full((8,), index / 1000)

print("the script starts", file=sys.stderr)
loader = torch.utils.data.DataLoader(Files(), batch_size=4, shuffle=True)
open("runs.log", "a").write(f"{type(loader).__module__.partition('.')[0]}:{loader.num_workers} ")
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for batch in loader:
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.save(model.state_dict(), "best.pt")
"""


@pytest.mark.slow
def test_workers_are_proved_in_alternating_runs_and_the_checkpoint_survives(tmp_path):
    (tmp_path / "train.py").write_text(SLOW_FILES)
    (tmp_path / "best.pt").write_text("a week of training")
    options = ["--prove", "--rounds", "2", "--steps", "40", "--json", "run.json"]
    command = [*DOCTOR, *options, "--", sys.executable, "train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.index("rerun the script") < done.stderr.index("the script starts")
    assert (tmp_path / "best.pt").read_text() == "a week of training"
    proofs = json.loads((tmp_path / "run.json").read_text())["run"]["proofs"]
    first, *reruns = (tmp_path / "runs.log").read_text().split()
    assert reruns == 2 * reruns[: len(proofs) + 1]
    assert first == reruns[0] == "torch:0" != reruns[1]
    workers = proofs[0]
    assert workers["remedy"] == f"workers={reruns[1].partition(':')[2]}"
    assert workers["losses"] == "identical"
    assert min(workers["before"]) > 1.5 * max(workers["after"])
    assert f"Measured: {workers['remedy']}: " in done.stderr


def test_nothing_is_rerun_without_steps(tmp_path):
    script = "open('runs.log', 'a').write('run '); raise SystemExit(3)"
    command = [*DOCTOR, "--prove", "--", sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Nothing was rerun" in done.stderr
    assert (done.returncode, (tmp_path / "runs.log").read_text()) == (3, "run ")
