"""Logging the step's breakdown, read back from the files of TensorBoard and of W&B offline."""

import json
import os
import subprocess
import sys
import time

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb.proto.wandb_internal_pb2 import Record

import stoker
from stoker.doctor import dashboards

DOCTOR = [sys.executable, "-m", "stoker", "doctor"]
OFFLINE = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
BATCHES = """
import glob, itertools, os, time, stoker

def batches():
    for number in itertools.count():
        time.sleep(0.02)
        yield number
"""


def scalars(folder):
    (run,) = folder.iterdir()
    events = EventAccumulator(str(run)).Reload()
    return {
        tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]
    }


def wandb_rows(path):
    """Reads a run's file, which is a LevelDB log: blocks of 32 KiB that hold pieces of records."""
    data, position, piece, rows = path.read_bytes(), 7, b"", []
    while position + 7 <= len(data):
        if -position % 32768 in range(1, 7):
            position += -position % 32768
            continue
        size, kind = int.from_bytes(data[position + 4 : position + 6], "little"), data[position + 6]
        piece += data[position + 7 : position + 7 + size]
        position += 7 + size
        if kind in (1, 4):
            items, piece = Record.FromString(piece).history.item, b""
            rows.append({i.key or "/".join(i.nested_key): json.loads(i.value_json) for i in items})
    return [row for row in rows if row]


def run(folder, script, *prefix, arguments=(), **variables):
    (folder / "train.py").write_text(BATCHES + script)
    homes = {f"WANDB_{name}_DIR": str(folder / "home") for name in ("CACHE", "CONFIG", "DATA")}
    done = subprocess.run(
        [*prefix, sys.executable, "train.py", *arguments],
        cwd=folder,
        env={**os.environ, **OFFLINE, **homes, **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.slow
def test_the_command_logs_while_the_script_runs(tmp_path):
    script = """
for _ in stoker.watch(batches()):
    if any(b"step_ms" in open(path, "rb").read() for path in glob.glob("logs/*/events*")):
        break
for _ in stoker.watch(itertools.islice(batches(), 10)):
    pass
"""
    options = ["--tensorboard", "logs", "--wandb", "--"]
    run(tmp_path, script, *DOCTOR, *options, arguments=["--token", "hunter2"], WANDB_RUN_ID="mine")
    found = scalars(tmp_path / "logs")
    (path,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    rows = wandb_rows(path)
    assert len(rows) >= 2
    assert [row["doctor/step"] for row in rows] == [step for step, _ in found["doctor/step_ms"]]
    for row, (_, step) in zip(rows, found["doctor/step_ms"], strict=True):
        parts = [value for name, value in row.items() if name.endswith("_ms")]
        assert row["doctor/step_ms"] == pytest.approx(step, rel=1e-5)
        assert sum(parts) == pytest.approx(2 * step, rel=1e-3)
    assert rows[0]["doctor/waiting_for_data_ms"] >= 20
    assert "mine" not in path.name
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in files if b"hunter2" in file.read_bytes()]


def test_in_code_the_scripts_own_run_is_joined_and_keeps_its_steps(tmp_path):
    script = """
import wandb
from stoker.doctor import dashboards
dashboards._SHORTEST_INTERVAL, dashboards._TIME_PER_COST = 0.1, 1
with wandb.init() as run:
    for number in stoker.watch(itertools.islice(batches(), 80), wandb=True):
        run.log({"loss": 1 / (1 + number)}, step=number)
"""
    run(tmp_path, script)
    (path,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    rows = wandb_rows(path)
    assert [(row["_step"], row["loss"]) for row in rows] == [(n, 1 / (1 + n)) for n in range(80)]
    assert [row for row in rows if row.get("doctor/waiting_for_data_ms", 0) >= 20]


class Epochs:
    def __iter__(self):
        for number in range(20):
            time.sleep(0.005)
            yield number


def test_steps_count_on_over_the_passes_of_a_watched_loader(tmp_path):
    watched = stoker.watch(Epochs(), tensorboard=tmp_path, quiet=True)
    for _ in range(2):
        assert len(list(watched)) == 20
    steps = [step for step, _ in scalars(tmp_path)["doctor_share/waiting_for_data"]]
    assert steps == sorted({*steps})
    assert (20 in steps, steps[-1]) == (True, 40)


def test_a_failing_dashboard_does_not_stop_the_training(tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(dashboards._TensorBoard, "write", fail)
    watched = stoker.watch(Epochs(), tensorboard=tmp_path, quiet=True)
    assert len([*watched, *watched]) == 40
    assert capsys.readouterr().err.count("stopped logging to TensorBoard: No space") == 1


def test_a_missing_package_is_reported_before_the_training(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(stoker.UsageError, match="pip install wandb"):
        stoker.watch([], wandb=True)
