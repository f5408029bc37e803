"""`stoker.watch` and the probe, in this process.

Which cause wins can depend on the machine's load, so that is tested on recordings.
"""

import json
import statistics
import sys
import threading
import time

import numpy as np
import pytest
from doctor.doctor_runs import sampled_functions

import stoker
from stoker.doctor.probe.quota import find_quota


def download(count):
    for number in range(count):
        time.sleep(0.02)
        yield number


def rank_of(watched, tmp_path):
    watched.report.save(json=tmp_path / "run.json")
    run = json.loads((tmp_path / "run.json").read_text())["run"]
    assert run["problems"] == []
    return run["ranks"][0]


def test_it_passes_the_batches_on_and_reports_when_they_end(capsys):
    watched = stoker.watch(download(20))
    assert list(watched) == list(range(20))
    assert watched.report.verdict == "input-bound"
    assert "download() at test_doctor_watch.py" in capsys.readouterr().err


def test_the_loops_own_time_is_not_taken_for_waiting(tmp_path):
    watched = stoker.watch(range(20), quiet=True)
    for _ in watched:
        time.sleep(0.02)
    steps = rank_of(watched, tmp_path)["steps"]
    assert statistics.median(step["seconds"] - step["wait"] for step in steps) >= 0.02
    assert len(watched) == watched.stop == 20


def test_after_the_step_limit_the_loop_goes_on_unwatched(tmp_path):
    watched = stoker.watch(range(50), steps=10, quiet=True)
    assert list(watched) == list(range(50))
    assert len(rank_of(watched, tmp_path)["steps"]) == 10


@pytest.mark.parametrize("is_raised_by_loader", [True, False])
def test_an_error_leaves_a_report_and_nothing_behind(tmp_path, is_raised_by_loader):
    def batches():
        yield from download(15)
        yield 1 / (not is_raised_by_loader)

    def train():
        for batch in stoker.watch(batches(), html=tmp_path / "report.html", quiet=True):
            1 / (not isinstance(batch, float))

    before = (sys.getswitchinterval(), [*sys.meta_path], {*threading.enumerate()})
    with pytest.raises(ZeroDivisionError):
        train()
    assert "download()" in (tmp_path / "report.html").read_text()
    assert (sys.getswitchinterval(), sys.meta_path) == before[:2]
    assert {*threading.enumerate()} <= before[2]


def test_a_loop_that_was_left_can_be_collected_on_the_doctors_own_thread(monkeypatch):
    def role_of(*_):
        if is_left.is_set():
            loops.clear()
        return "loop"

    is_left = threading.Event()
    monkeypatch.setattr("stoker.doctor.probe.timeline.Timeline.role_of", role_of)
    watched = stoker.watch(range(9), quiet=True)
    loops = [iter(watched)]
    next(loops[0])
    sampler = stoker.doctor.probe.startup.current().sampler._thread
    is_left.set()
    sampler.join()
    assert watched.report.verdict == "not-enough-evidence"


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.002, 0.0003])
def test_pure_python_is_not_blamed_on_the_numpy_call_after_it(seconds):
    def spin():
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            pass

    def release_the_gil():
        np.sort(np.zeros(2000))

    def batches():
        for _ in range(round(1 / seconds)):
            spin()
            yield release_the_gil()

    watched = stoker.watch(batches(), quiet=True)
    list(watched)
    assert "spin()" in str(watched.report).splitlines()[1]


def test_a_stoker_pipelines_function_is_timed_and_sampled(tmp_path):
    def brighten(image):
        time.sleep(0.02)
        return image

    with stoker.synthetic(40, 8).map(brighten).batch(2).loader(threads=1) as loader:
        watched = stoker.watch(loader, quiet=True)
        assert len(list(watched)) == 20
    rank = rank_of(watched, tmp_path)
    (stage,) = (stage for stage in rank["loader"]["stages"] if stage["kind"] == "python")
    assert stage["seconds"] > 0.03
    assert "brighten" in sampled_functions(rank, "thread")


@pytest.mark.parametrize("arguments", [{"batches": 3}, {"batches": [], "steps": 0}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(stoker.Error):
        stoker.watch(**arguments)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}),
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "400000 100000"}),
        (
            "4:memory:/x\n3:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": "150000", "cpu/a/cpu.cfs_period_us": "100000"},
        ),
    ],
)
def test_the_tightest_quota_is_found_with_its_own_throttling(tmp_path, groups, files):
    stat = next(iter(files)).rpartition("/")[0] + "/cpu.stat"
    files = {**files, stat: "nr_periods 10\nnr_throttled 7\n", "../../../proc/self/cgroup": groups}
    assert find_quota(tmp_path) is None
    for name, text in files.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    quota = find_quota(tmp_path)
    assert (quota.cores, quota.throttling()) == (1.5, (10, 7))


class TestPyTorch:
    @pytest.fixture
    def torch(self):
        return pytest.importorskip("torch")

    def train(self, torch, wrap):
        """Two epochs of six steps, with dropout, batch norm, a gather and a validation."""

        def gather(x):
            return torch.stack([x[:, column] for column in range(20)], dim=1)

        nn, data = torch.nn, torch.utils.data
        torch.manual_seed(0)
        first = nn.Linear(8, 20)
        rest = nn.Sequential(nn.BatchNorm1d(20), nn.Dropout(), nn.Linear(20, 1))
        examples = data.TensorDataset(torch.randn(24, 8))
        loader = data.DataLoader(examples, 4, shuffle=True)
        losses = []
        with wrap(loader) as batches:
            for _ in range(2):
                for (x,) in batches:
                    loss = rest(gather(first(x))).square().mean()
                    loss.backward()
                    with torch.no_grad():
                        first.weight -= 0.01 * first.weight.grad
                    losses.append(loss.item())
                with torch.no_grad():
                    losses += [first(x).sum().item() for (x,) in data.DataLoader(examples, 8)]
        return batches, losses

    def test_watching_changes_no_loss_and_leaves_no_hook(self, torch):
        from contextlib import nullcontext

        backward = torch.autograd.backward
        _, watched = self.train(torch, lambda loader: stoker.watch(loader, quiet=True))
        assert watched == self.train(torch, nullcontext)[1]
        assert torch.autograd.backward is backward
        assert not torch.nn.modules.module._global_forward_hooks
        assert not torch.overrides._get_current_function_mode_stack()

    def test_steps_and_operations_are_counted_exactly(self, torch, tmp_path):
        watched, _ = self.train(torch, lambda loader: stoker.watch(loader, quiet=True))
        rank = rank_of(watched, tmp_path)
        assert [step["opens_epoch"] for step in rank["steps"]] == ([True] + [False] * 5) * 2
        sites = {site["name"].rpartition(".")[2]: site for site in rank["sites"]}
        assert (sites["gather()"]["calls"], sites["gather()"]["operations"]) == (1, 21)
        assert sites["gather()"]["backward"] > 0
        assert sites["Linear"]["calls"] == 2
        assert sites["Linear"]["flops"] == 3 * 2 * 4 * (8 * 20 + 20)
