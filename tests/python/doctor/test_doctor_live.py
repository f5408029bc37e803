"""Following a run while it goes on."""

import json
import threading
import time
from pathlib import Path

import stoker
from stoker.doctor import Recorder, live


def journals_of(recorder):
    return Path(recorder._folder.name), recorder._start


def test_each_poll_covers_the_steps_since_the_last():
    def batches():
        while True:
            time.sleep(delay)
            yield

    delay, breakdowns = 0.002, []
    with stoker.watch(batches(), quiet=True) as watched:
        follower = live.Follower(*journals_of(watched._recorder))
        for _ in watched:
            if breakdown := follower.poll():
                breakdowns.append(breakdown)
                delay = 0.1
            if len(breakdowns) == 3:
                break
    assert breakdowns[0].step < breakdowns[1].step < breakdowns[2].step
    assert breakdowns[2].phases["waiting for data"] >= 0.1


def test_reported_steps_are_dropped_and_still_counted(tmp_path):
    def write(*entries):
        with (tmp_path / "1.jsonl").open("a") as journal:
            print(json.dumps(entries), file=journal)

    write(("process", (1, 0)))
    follower, seen = live.Follower(tmp_path, 0.0), []
    for part in range(4):
        steps = range(1000 * part, 1000 * part + 1000)
        write(*(("step", (i, i + 1, part / 10, 0, 0, 0, "")) for i in steps))
        breakdown = follower.poll()
        seen.append((breakdown.step, round(breakdown.phases["waiting for data"], 6)))
    assert seen == [(1000, 0.0), (2000, 0.1), (3000, 0.2), (4000, 0.3)]
    assert len(follower._reader.processes[0].topics["step"]) < 1000


def test_without_a_step_the_time_is_still_reported_by_line(monkeypatch, capsys):
    def prepare():
        time.sleep(0.05)

    monkeypatch.setattr(live, "NOTICE_SECONDS", 0.0)
    recorder = Recorder(quiet=True)
    recorder.start()
    folder, _ = journals_of(recorder)
    while sum(path.read_text().count('"sample"') for path in folder.iterdir()) < 60:
        prepare()
    with live.no_step_notice(*journals_of(recorder)):
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.join()
    recorder.stop()
    notice = capsys.readouterr().err
    assert "no training step was seen in the first minute" in notice
    assert "prepare() at test_doctor_live.py" in notice
    assert "prepare() at test_doctor_live.py" in str(recorder.report)
