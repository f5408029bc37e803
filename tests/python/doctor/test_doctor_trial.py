"""One rerun of `--prove`: its remedy takes effect, and the user's files survive it."""

import json
import os
import signal
import sys
import tempfile

import pytest

from stoker.doctor.probe.trial.backups import restore
from stoker.doctor.prove import reruns
from stoker.doctor.prove.reruns import run_once

STEPS = """
import os, pathlib, shutil, stoker
for _ in stoker.watch(range(4)):
    pass
"""


@pytest.fixture
def rerun(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def rerun(script, change=None, *, status=0, seed=0, timeout=500):
        (tmp_path / "train.py").write_text(script)
        command = [sys.executable, str(tmp_path / "train.py")]
        outcome = run_once(command, 1000, change or {}, seed=seed, timeout=timeout)
        assert outcome.status == status, outcome.error
        return outcome

    return rerun


def files(folder="."):
    """Everything under the folder, with each file's content, mode and time."""
    found = {}
    for parent, folders, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in folders + names):
            if os.path.islink(path):
                found[path] = os.readlink(path)
            elif os.path.isdir(path):
                found[path] = None
            else:
                with open(path, "rb") as file:
                    found[path] = file.read(), os.stat(path).st_mode, os.stat(path).st_mtime_ns
    return found


def write(*paths):
    for path in paths:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w") as file:
            file.write(f"a week of training in {path}")


def test_what_a_script_destroys_is_put_back_even_if_it_is_killed(rerun):
    write("best.pt", "replaced.pt", "removed.pt", "moved.pt", "cut.pt", "elsewhere/linked.pt")
    write("logs/a/events", "out/checkpoint-900/weights")
    os.symlink("elsewhere/linked.pt", "link.pt")
    os.symlink("out/checkpoint-900", "latest")
    os.chmod("best.pt", 0o640)
    before = files()
    script = f"""
import os, shutil
shutil.rmtree("logs")
os.makedirs("logs/b")
os.makedirs("empty")
{STEPS}
for name in ("best.pt", "best.pt", "link.pt", "draft", "new.pt", "logs/b/events"):
    pathlib.Path(name).write_text("a minute of training")
os.replace("draft", "replaced.pt")
os.remove("removed.pt")
os.rename("moved.pt", "moved.old")
os.truncate("cut.pt", 3)
os.makedirs("out/draft")
pathlib.Path("out/draft/weights").write_text("new")
os.rename("out/draft", "out/checkpoint-4")
shutil.rmtree("out/checkpoint-900")
os.remove("latest")
os.symlink("out/checkpoint-4", "latest")
os.kill(os.getpid(), 9)
"""
    rerun(script, status=137)
    assert files() == before


def test_downloads_stay_and_logs_are_appended_to(rerun):
    write("train.log")
    rerun(f"open('data.zip', 'w').write('data')\n{STEPS}\nopen('train.log', 'a').write('!')")
    found = files()
    assert (found["./data.zip"][0], found["./train.log"][0][-4:]) == (b"data", b"log!")


def test_a_folder_is_left_alone_when_a_file_is_made_in_it(rerun):
    write("out/another-job.log")
    script = f"""{STEPS}
import tempfile
tempfile.NamedTemporaryFile("w", dir="out").close()
open("out/another-job.log", "a").write("!")
"""
    rerun(script)
    assert files()["./out/another-job.log"][0].endswith(b"!")


def test_the_backups_cannot_be_deleted_with_the_folder_that_holds_them(rerun, monkeypatch):
    write("out/best.pt")
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("out"))
    before = files()
    assert "Set TMPDIR elsewhere" in rerun("import shutil; shutil.rmtree('out')", status=1).error
    assert files() == before


def test_a_file_that_cannot_be_copied_is_not_overwritten(rerun):
    write("best.pt")
    before = files()
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))  # as on a full disk
try:
    open("best.pt", "w")
except OSError:
    raise SystemExit(9)
"""
    rerun(script, status=9)
    assert files() == before


def test_ctrl_c_cannot_leave_the_files_half_restored(rerun, monkeypatch):
    def interrupted(folder):
        signal.raise_signal(signal.SIGINT)
        return restore(folder)

    write("best.pt")
    before = files()
    monkeypatch.setattr(reruns, "restore", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rerun("open('best.pt', 'w')")
    assert files() == before


def test_a_hung_rerun_is_ended_and_leaves_no_copies(rerun, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "work"))
    outcome = rerun("import time; time.sleep(500)", status=137, timeout=1)
    assert outcome.error == "it was still running after 1 s"
    assert files() == {}


def test_a_failure_is_quoted_without_its_secrets(rerun):
    outcome = rerun("raise OSError('cannot open https://a:hunter2@host/x token=hunter2')", status=1)
    assert outcome.error.startswith("OSError: cannot open")
    assert "hunter2" not in outcome.error


def test_a_script_without_a_seed_repeats_within_a_round(rerun):
    script = """
import random, numpy
open("draws", "a").write(f"{random.random()},{numpy.random.rand()} ")
"""
    for seed in (0, 0, 1):
        rerun(script, seed=seed)
    first, same, other = (draw.split(",") for draw in files()["./draws"][0].decode().split())
    assert first == same
    assert not {*first} & {*other}


def test_pythons_profilers_and_the_environment_are_overridden(rerun):
    script = """
import cProfile, os, subprocess, sys, tracemalloc
os.environ["CUDA_LAUNCH_BLOCKING"] = os.environ["OMP_NUM_THREADS"] = os.environ["OTHER"] = "8"
cProfile.Profile().enable()
sys.settrace(lambda *_: None)
tracemalloc.start()
seen = subprocess.getoutput("echo $CUDA_LAUNCH_BLOCKING $OMP_NUM_THREADS $OTHER")
on = bool(sys.getprofile()), bool(sys.gettrace()), tracemalloc.is_tracing()
print(*on, seen, end=";", file=open("seen", "a"), flush=True)
"""
    rerun(script)
    rerun(
        script,
        {"switch_off": "python_profiler tracemalloc cuda_launch_blocking", "worker_threads": 1},
    )
    plain, changed, _ = files()["./seen"][0].decode().split(";")
    assert plain.endswith("True True 8 8 8")  # from Python 3.12, cProfile sets no profile function
    assert changed == "False False False 0 1 8"


TORCH = """
import json, torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

class Whole(IterableDataset):
    def __iter__(self):
        return iter(range(3))

class Sharded(IterableDataset):
    def __iter__(self):
        return iter([get_worker_info().id])

torch.set_num_threads(7)
torch.autograd.set_detect_anomaly(True)
torch.use_deterministic_algorithms(True)
torch.backends.mkldnn.enabled = False
loader = DataLoader(torch.arange(8.0), 2, False, None, None, 0)
weight, losses = torch.ones(1, requires_grad=True), []
with torch.profiler.profile():
    for batch in loader:
        loss = (weight * batch).sum()
        loss.backward()
    is_profiling = torch.autograd._profiler_enabled()
torch.save(weight, "best.pt")
import safetensors.torch
safetensors.torch.save_file({"weight": weight}, "model.safetensors")
json.dump({
    "loader": [loader.num_workers, loader.persistent_workers, loader.pin_memory],
    "iterables": [DataLoader(Whole()).num_workers, DataLoader(Sharded()).num_workers],
    "threads": torch.get_num_threads(),
    "on": [torch.is_anomaly_enabled(), is_profiling, torch.are_deterministic_algorithms_enabled(),
           not torch.backends.mkldnn.enabled],
}, open("seen", "a"))
"""


@pytest.mark.slow
def test_pytorchs_remedies_losses_and_writers(rerun):
    write("best.pt", "model.safetensors", "seen")
    os.truncate("seen", 0)
    before = files()
    switches = "anomaly_detection torch_profiler deterministic_algorithms mkldnn_off"
    change = {"workers": 2, "persistent_workers": 1, "pin_memory": 1, "threads": 1}
    outcome = rerun(TORCH, {**change, "switch_off": switches})
    assert outcome.losses == [1, 5, 9, 13]
    assert json.loads(files()["./seen"][0]) == {
        "loader": [2, True, True],
        "iterables": [0, 2],
        "threads": 1,
        "on": [False] * 4,
    }
    assert {**files(), "./seen": None} == {**before, "./seen": None}


TENSORFLOW = """
import os
os.environ["KERAS_BACKEND"] = "tensorflow"
import tensorflow as tf
from tensorflow.python.data.ops import debug_mode

tf.config.run_functions_eagerly(True)
tf.debugging.enable_check_numerics()
tf.data.experimental.enable_debug_mode()
assert not tf.config.functions_run_eagerly() and not debug_mode.DEBUG_MODE
tf.math.log(tf.constant(-1.0))  # an error while numerics are checked
weight = tf.Variable(1.0)

@tf.function
def step(x):
    with tf.GradientTape() as tape:
        loss = weight * x
    weight.assign_sub(0 * tape.gradient(loss, weight))
    return {"count": tf.constant(3.0), "loss": loss}

for x in tf.data.Dataset.from_tensor_slices([2.0, 4.0, 6.0]):
    step(x)
manager = tf.train.CheckpointManager(tf.train.Checkpoint(weight=weight), "out", max_to_keep=1)
manager.save()
manager.save()
"""


@pytest.mark.slow
def test_tensorflows_remedies_losses_and_writers(rerun):
    write("out/ckpt-1.index", "out/ckpt-1.data-00000-of-00001")
    before = files()
    outcome = rerun(TENSORFLOW, {"switch_off": "tf_run_eagerly tf_check_numerics tf_data_debug"})
    assert outcome.losses == [2, 4, 6]
    assert files() == before


JAX = """
import jax

jax.config.update("jax_debug_nans", True)
step = jax.jit(lambda weight, x: jax.value_and_grad(lambda w: (w * x).sum())(weight)[::-1])
for x in (2.0, 4.0, float("nan")):
    step(jax.numpy.ones(3), x)
"""


@pytest.mark.slow
def test_a_plain_jax_loops_losses(rerun):
    assert str(rerun(JAX, {"switch_off": "jax_debug_nans"}).losses) == "[6.0, 12.0, nan]"


KERAS_ON_JAX = """
import os
os.environ.update(KERAS_BACKEND="jax", JAX_DEBUG_NANS="1")
import jax, keras, numpy as np

class Ones(keras.utils.PyDataset):
    def __len__(self):
        return 3
    def __getitem__(self, index):
        return np.ones((2, 1)), np.full((2, 1), 3.0)

jax.config.update("jax_enable_checks", True)
with jax.disable_jit():
    config = jax.config
    assert not (config.jax_disable_jit or config.jax_debug_nans or config.jax_enable_checks)
model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="zeros")])
model.compile(keras.optimizers.SGD(0.0), "mse", run_eagerly=True)
data = Ones()
model.fit(data, shuffle=False)
assert not model.run_eagerly and model.jit_compile and data.workers == 2
model.save_weights("best.weights.h5")
model.save("best.keras")
"""


@pytest.mark.slow
def test_the_remedies_losses_and_writers_of_keras_and_jax(rerun):
    write("best.weights.h5", "best.keras")
    before = files()
    switches = "keras_run_eagerly jax_disable_jit jax_debug_nans jax_checks"
    assert rerun(KERAS_ON_JAX, {"switch_off": switches, "workers": 2}).losses == [9, 9, 9]
    assert files() == before
