"""Short steps take a cheaper path through the probe, which must find just what the other does."""

import time

import pytest

from stoker.doctor import Recorder
from stoker.doctor.probe import clocks, startup

torch = pytest.importorskip("torch")


def loop(style, streaks):
    torch.manual_seed(0)
    models = [torch.nn.Linear(4, 1) for _ in range(1 + (style == "two optimizers"))]
    optimizers = [torch.optim.SGD(model.parameters(), 0.01) for model in models]
    loader = torch.utils.data.DataLoader(torch.rand(70, 4))
    validation = torch.utils.data.DataLoader(torch.rand(3, 4))
    for _ in range(2):
        for number, x in enumerate(loader):
            for model, optimizer in zip(models, optimizers, strict=True):
                (loss := model(x).square().sum()).backward()
                if style != "accumulating later" or number < 30 or number % 2:
                    optimizer.step()
                    optimizer.zero_grad()
            streaks.append(bool((session := startup.current()) and session.timeline.streak.source))
            if style == "validating" and number % 25 == 24:
                with torch.no_grad():
                    _ = [model(x) for x in validation]
            if style == "leaving early" and number == 50:
                break
    return loss.item()


def watched(style, steps=None):
    recorder, streaks = Recorder(quiet=True, steps=steps), []
    recorder.start()
    loss = loop(style, streaks)
    recorder.stop()
    assert recorder.report._run.problems == ()
    return recorder.report._run.ranks[0].steps, loss, any(streaks)


@pytest.fixture(autouse=True)
def any_step_is_short(monkeypatch):
    monkeypatch.setattr("stoker.doctor.probe.timeline._LONGEST_STEP_OF_STREAK", 1e9)


@pytest.mark.parametrize(
    "style", ["plain", "two optimizers", "accumulating later", "validating", "leaving early"]
)
def test_a_streak_changes_neither_the_steps_nor_the_loss(style, monkeypatch):
    steps, loss, had_streak = watched(style)
    monkeypatch.setattr("stoker.doctor.probe.timeline._LONGEST_STEP_OF_STREAK", 0.0)
    checked, _, had_other_streak = watched(style)
    assert (had_streak, had_other_streak) == (True, False)
    assert [(s.batches, s.opens_epoch) for s in steps] == [
        (s.batches, s.opens_epoch) for s in checked
    ]
    assert loss == loop(style, [])
    assert all(0 < s.backward < s.seconds - s.fetch and s.fetch > 0 for s in steps)
    assert sorted(s.start for s in steps) == [s.start for s in steps]


def test_importing_tensorflow_does_not_take_the_cheaper_path_away():
    pytest.importorskip("tensorflow")  # as TensorBoard and transformers do
    _, _, had_streak = watched("plain")
    assert had_streak


@pytest.mark.parametrize("limit", [18, 19, 40, 50, 51])
def test_the_step_limit_is_exact(limit):
    assert len(watched("plain", limit)[0]) == limit


def test_a_stall_within_a_streak_is_timed():
    class Stalling(torch.utils.data.Dataset):
        def __len__(self):
            return 60

        def __getitem__(self, index):
            if index == 30:
                time.sleep(0.2)
            return torch.ones(4)

    recorder, model = Recorder(quiet=True), torch.nn.Linear(4, 1)
    recorder.start()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for x in torch.utils.data.DataLoader(Stalling()):
        model(x).sum().backward()
        optimizer.step()
    recorder.stop()
    stalled = recorder.report._run.ranks[0].steps[30]
    assert stalled.fetch - stalled.fetch_running > 0.15


def test_the_cpu_time_of_an_unexpected_long_fetch_is_estimated(monkeypatch):
    readings = iter([50.0, 50.02, 50.13, 50.2, 50.21, 50.5])
    monkeypatch.setattr(clocks.time, "thread_time", lambda: next(readings))
    clock = clocks.FetchClock()
    clock.read(100.0)
    clock.read(100.04)  # the thread has half a core
    assert clock.running(100.06, 0.3) == pytest.approx(0.1)
    assert clock.due < 100.36
    clock.read(100.4)
    assert clock.running(100.4, 0.05) == pytest.approx(0.01)
    clock.read(100.46)
    assert clock.due == 100.46  # long fetches keep coming, so each gets a reading
