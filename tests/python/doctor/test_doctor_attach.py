"""`stoker doctor --pid` on real processes, through the real py-spy."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest

import stoker
from stoker.doctor.attach import attach, spy
from stoker.doctor.attach.access import refusal
from stoker.doctor.attach.jitted import training_lines
from stoker.doctor.attach.jobs import backward_period, samples_of, trainers

DOCTOR = [sys.executable, "-m", "stoker", "doctor"]
# Ubuntu lets only a process's ancestors read it, unless the process allows others (PR_SET_PTRACER).
ALLOW = """
import ctypes, os, sys, time
def allow():
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
allow()
os.register_at_fork(after_in_child=allow)
"""
PLAIN = """
def write_summary():
    time.sleep(0.05)

print(flush=True)
while True:
    write_summary()
"""
TORCH = """
import torch

class Files(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6
    def __getitem__(self, index):
        time.sleep(0.05)
        return torch.ones(8)

model = torch.nn.Linear(8, 1)
for step, batch in enumerate(torch.utils.data.DataLoader(Files(), 4, num_workers=2)):
    model(batch).sum().backward()
    if step == 4:
        print(flush=True)
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="macOS lets only root attach")


@pytest.fixture
def start(tmp_path):
    started = []

    def start(script, *arguments, launcher=()):
        (tmp_path / "train.py").write_text(ALLOW + script)
        command = [*launcher, sys.executable, tmp_path / "train.py", *arguments]
        started.append(
            job := subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        )
        job.stdout.readline()
        return job

    yield start
    for job in started:
        if job.poll() is None:
            os.killpg(job.pid, signal.SIGKILL)
        job.communicate()


def diagnose(pid, folder, *options, prefix=()):
    command = [*prefix, *DOCTOR, "--pid", str(pid), "--seconds", "3", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@linux_only
def test_the_costly_line_is_named_and_the_job_goes_on(start, tmp_path):
    job = start(PLAIN, "--api-key", "hunter2", launcher=["sh", "-c", '"$@"; true', "sh"])
    done = diagnose(job.pid, tmp_path, "--json", "run.json", "--html", "run.html")
    assert done.returncode == 0, done.stderr
    assert "write_summary" in done.stderr
    assert "train.py:9" in done.stderr
    assert job.poll() is None
    for name in ("run.json", "run.html"):
        assert "write_summary" in (tmp_path / name).read_text()
        assert "hunter2" not in (tmp_path / name).read_text()


@linux_only
@pytest.mark.parametrize(
    ("work", "is_computing"),
    [("time.sleep(1)", False), ("libc.pthread_join(spin(), None)", True)],
    ids=["storage", "native thread"],
)
def test_waiting_for_a_native_thread_counts_as_computing(start, work, is_computing):
    script = f"""
libc, lock = ctypes.CDLL(None), ctypes.c_int()
def spin():
    libc.pthread_spin_init(ctypes.byref(lock), 0)
    libc.pthread_spin_lock(ctypes.byref(lock))
    thread = ctypes.c_void_p()
    libc.pthread_create(ctypes.byref(thread), None, libc.pthread_spin_lock, ctypes.byref(lock))
    return thread
print(flush=True)
while True:
    {work}
"""
    samples = attach(start(script).pid, 2).ranks[0].samples
    share = sum(sample.running for sample in samples) / sum(sample.seconds for sample in samples)
    assert (share > 0.5) == is_computing


@linux_only
def test_growing_memory_is_recorded(start):
    script = "kept = []\nprint(flush=True)\nwhile True: kept.append(b'1' * 10**6); time.sleep(0.05)"
    first, *_, last = attach(start(script).pid, 2).ranks[0].memory
    assert 2e6 < last.host - first.host < 25e6 * (1 + last.time)


@linux_only
def test_a_job_that_ends_early_is_still_reported(start):
    job = start(PLAIN.replace("while True", "for _ in range(60)"))
    run = attach(job.pid, 400)
    assert run.seconds < 300
    assert "write_summary" in {frame.function for frame in run.ranks[0].frames}


@linux_only
@pytest.mark.slow
def test_slow_files_in_workers_are_found_and_a_worker_leads_to_its_parent(start, tmp_path):
    job = start(TORCH)
    done = diagnose(job.pid, tmp_path, "--json", "run.json")
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["diagnosis"]["verdict"], record["diagnosis"]["cause"]) == (
        "input-bound",
        "storage",
    )
    assert record["run"]["ranks"][0]["loader"]["workers"] == 2
    assert "__getitem__" in done.stderr
    with pytest.raises(stoker.UsageError, match=f"DataLoader worker.*its parent, {job.pid}"):
        attach(psutil.Process(job.pid).children()[-1].pid, 2)


@linux_only
def test_where_attaching_is_forbidden_the_doctor_says_what_to_do(start, tmp_path):
    job = start("ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE\n" + PLAIN)
    prefix = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-all"] * (os.geteuid() == 0)
    if prefix and not shutil.which("setpriv"):
        pytest.skip("root may attach to anything, and setpriv is not there to drop that right")
    done = diagnose(job.pid, tmp_path, prefix=prefix)
    assert done.returncode == 1
    assert f"stoker: the system does not allow reading process {job.pid}." in done.stderr
    assert "stoker doctor -- COMMAND" in done.stderr


@pytest.mark.parametrize(
    ("is_own", "yama", "in_container", "advice", "useless"),
    [
        (True, 1, False, "ptrace_scope=0", "SYS_PTRACE"),
        (False, 0, False, "another user", "ptrace_scope"),
        (True, 0, True, "--cap-add SYS_PTRACE", "ptrace_scope"),
        (True, 3, True, "until a reboot", "sudo"),
    ],
)
def test_the_advice_fits_the_system(is_own, yama, in_container, advice, useless):
    text = refusal(7, is_own, yama, in_container)
    assert advice in text
    assert useless not in text


@linux_only
def test_a_wrong_process_and_a_missing_py_spy_are_explained(start, monkeypatch):
    with pytest.raises(stoker.NotFoundError, match="no running process 99999999"):
        attach(99_999_999, 1)
    job = start("print(flush=True); os.execvp('sleep', ['sleep', '500'])")
    while psutil.Process(job.pid).name() != "sleep":
        assert job.poll() is None
    with pytest.raises(stoker.UsageError, match=f"process {job.pid}"):
        attach(job.pid, 1)
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(stoker.UsageError, match=r"pip install 'stoker\[attach\]'"):
        attach(job.pid, 1)


LOOP = (("/job/train.py", "<module>", 9),)
BACKWARD = (*LOOP, ("/env/site-packages/torch/autograd/__init__.py", "backward", 1))
WORKER = (*LOOP, ("/env/site-packages/torch/utils/data/_utils/worker.py", "_worker_loop", 1))
AGENT = (("/env/site-packages/torch/distributed/elastic/agent/server/api.py", "run", 1),)


def thread(pid, *stacks, active=()):
    return spy.Thread(pid, True, list(stacks), Counter(active))


@pytest.mark.parametrize("step", [BACKWARD, LOOP], ids=["pytorch", "jax"])
def test_each_rank_under_a_launcher_gets_its_own_workers(step):
    threads = [thread(1, AGENT), thread(2, step, step, active=[step]), thread(3, step)]
    threads += [thread(4, WORKER), thread(5, WORKER), thread(6, WORKER)]
    parents = {1: 0, 2: 1, 3: 1, 4: 2, 5: 3, 6: 3}
    ranks = trainers(threads, parents)
    assert [rank.pid for rank in ranks] == [2, 3]
    first, second = (samples_of(rank, ranks, threads, parents, 10.0) for rank in ranks)
    assert [(s.role, s.seconds, s.running) for s in first] == [
        *[("main", 5.0, 2.5)] * 2,
        ("worker", 5.0, 0.0),
    ]
    assert [sample.role for sample in second] == ["main", "worker", "worker"]


def test_steps_are_counted_only_when_the_samples_resolve_them():
    slow = thread(1, *([LOOP] * 4 + [BACKWARD] * 6) * 10)
    assert backward_period(slow, 1.0) == pytest.approx(0.1)
    assert backward_period(thread(1, *[LOOP, BACKWARD, BACKWARD] * 30), 1.0) is None
    assert backward_period(thread(1, *[LOOP] * 100), 1.0) is None


JAX_SOURCE = """
import functools, jax

def gradients(w, x):
    return jax.grad(loss)(w, x)

@functools.partial(jax.jit, donate_argnums=0)
def update(w, x):
    return w - gradients(w, x)

@jax.jit
def accuracy(w, x):
    return w @ x

def epoch(w):
    w = update(w, load())  # trains
    return accuracy(w, load())

wrapped = jax.pmap(gradients)
bound = functools.partial(wrapped, 1.0)
w = bound(load())  # trains
epoch(w)
"""


def test_a_compiled_jax_step_is_found_in_the_source(tmp_path):
    (tmp_path / "train.py").write_text(JAX_SOURCE)
    lines = {line for _, line in training_lines([str(tmp_path / "train.py"), "<string>"])}
    assert lines == {n for n, text in enumerate(JAX_SOURCE.split("\n"), 1) if "# trains" in text}
