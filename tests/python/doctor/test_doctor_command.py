"""`stoker doctor` around real processes. Only `slow` tests assert what load can change."""

import json
import os
import signal
import subprocess
import sys

import pytest
from doctor.doctor_runs import sampled_functions

DOCTOR = [sys.executable, "-m", "stoker", "doctor"]
LOOP = """
import itertools, json, os, pathlib, sys, time
import stoker

def download():
    for number in itertools.count():
        time.sleep(0.02)
        yield number

for number in stoker.watch(download()):
    if number == 30:
        folder = pathlib.Path(json.loads(os.environ["STOKER_DOCTOR"])[0])
        while (folder / f"{{os.getpid()}}.jsonl").read_text().count('"step"') < 30:
            time.sleep(0.01)  # until the steps so far are written down
        {ending}
"""


@pytest.fixture
def start(tmp_path):
    def start(script, *options, launcher=(sys.executable,), arguments=(), **environment):
        (tmp_path / "train.py").write_text(script)
        return subprocess.Popen(
            [*DOCTOR, "--json", "run.json", *options, "--", *launcher, "train.py", *arguments],
            cwd=tmp_path,
            env={**os.environ, **environment},
            text=True,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )

    return start


@pytest.fixture
def finish(tmp_path):
    def finish(process, typed=None):
        output, errors = process.communicate(typed, timeout=600)
        assert (tmp_path / "run.json").exists(), errors
        record = json.loads((tmp_path / "run.json").read_text())
        assert record["run"]["problems"] == []
        return output, errors, record

    return finish


def test_input_output_arguments_and_status_pass_through(start, finish):
    script = "import sys; print(input(), sys.argv[1:], 'numpy' in sys.modules); sys.exit(7)"
    process = start(script, arguments=["--steps", "3", "--api-key", "hunter2"])
    output, errors, record = finish(process, "typed\n")
    assert output == "typed ['--steps', '3', '--api-key', 'hunter2'] False\n"
    assert process.returncode == 7
    assert "Not enough evidence: no training step was seen." in errors
    assert "hunter2" not in json.dumps(record)


def test_the_scripts_own_sitecustomize_still_runs(start, finish, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("print('customised')")
    path = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    assert finish(start("", PYTHONPATH=path))[0].splitlines()[-1:] == ["customised"]


@pytest.mark.parametrize(
    ("ending", "status"), [("1 / 0", 1), ("os.kill(os.getpid(), 9)", 137)], ids=["raises", "killed"]
)
def test_a_crash_leaves_a_report(start, finish, ending, status):
    process = start(LOOP.format(ending=ending))
    _, errors, record = finish(process)
    assert process.returncode == status
    assert "Input-bound" in errors
    assert len(record["run"]["ranks"][0]["steps"]) >= 30
    assert record["run"]["ending"] == "failed"


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["to the group", "to the doctor"])
def test_ctrl_c_leaves_a_report(start, finish, send):
    process = start(LOOP.format(ending="print(flush=True)"))
    process.stdout.readline()
    send(process.pid, signal.SIGINT)
    _, errors, record = finish(process)
    assert process.returncode == 130
    assert "KeyboardInterrupt" in errors
    assert "Input-bound" in errors
    assert record["run"]["ending"] == "interrupted"


def test_a_script_that_closes_every_descriptor_keeps_its_own_files_clean(start, finish, tmp_path):
    script = "import os; os.closerange(3, 256); files = [open(f'{n}.txt', 'w') for n in range(9)]"
    process = start(script + LOOP.format(ending="break"))
    finish(process)
    assert process.returncode == 0
    assert [path.read_text() for path in tmp_path.glob("*.txt")] == [""] * 9


def test_replay_finds_the_ceiling_and_stops_the_script(start, finish):
    process = start(LOOP.format(ending="sys.exit(3)"), "--steps", "20", "--replay")
    _, errors, record = finish(process)
    steps = record["run"]["ranks"][0]["steps"]
    assert process.returncode == 0
    assert [step["is_replayed"] for step in steps] == [False] * 20 + [True] * 30
    assert "With one batch replayed" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "train.py"], "cannot run train.py: No such file or directory. Try"),
        (["--html", ".", "--", "true"], "cannot write a report there"),
    ],
)
def test_mistakes_are_explained_before_anything_runs(tmp_path, arguments, message):
    done = subprocess.run([*DOCTOR, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stderr


TORCH = """
import os, time, torch

def download():
    time.sleep(0.05 * (os.environ.get("RANK", "1") == "1"))
    return torch.ones(4), torch.zeros(1)

class Remote(torch.utils.data.Dataset):
    def __len__(self):
        return 12
    def __getitem__(self, index):
        return download()

def train(model, loader):
    for _ in range(1000):
        for x, y in loader:
            (model(x) - y).sum().backward()
            print("step")
"""


@pytest.mark.parametrize("context", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_an_unchanged_pytorch_script_is_seen_into_its_workers(start, finish, context):
    pytest.importorskip("torch")
    script = f"""{TORCH}
if __name__ == "__main__":
    options = dict(num_workers=1, persistent_workers=True, multiprocessing_context={context!r})
    train(torch.nn.Linear(4, 1), torch.utils.data.DataLoader(Remote(), **options))
"""
    process = start(script, "--steps", "30")
    output, _, record = finish(process)
    assert (process.returncode, output) == (0, "step\n" * 30)
    assert "download" in sampled_functions(record["run"]["ranks"][0], "worker")


@pytest.mark.slow
def test_under_torchrun_the_slow_rank_is_named(start, finish):
    script = f"""{TORCH}
meeting, rank = "file://" + os.path.abspath("meeting"), int(os.environ["RANK"])
torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
train(model, torch.utils.data.DataLoader(Remote()))
"""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=agents"]
    torchrun += ["--local-addr=127.0.0.1"]
    on_loopback = {"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    process = start(script, "--steps", "30", launcher=torchrun, **on_loopback)
    _, errors, record = finish(process)
    assert process.returncode == 0, errors
    assert "Rank 1 is the slow one" in errors
    assert record["diagnosis"]["cause"] == "storage"


@pytest.mark.slow
def test_lightnings_validation_is_not_taken_for_steps(start, finish):
    script = f"""{TORCH}
import lightning

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
    def training_step(self, batch, _):
        return self.layer(batch[0]).sum()
    def validation_step(self, batch, _):
        pass
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

trainer = lightning.Trainer(max_epochs=9, logger=False, limit_val_batches=3)
trainer.fit(Model(), torch.utils.data.DataLoader(Remote()), torch.utils.data.DataLoader(Remote()))
"""
    process = start(script, "--steps", "30")
    _, _, record = finish(process)
    steps = record["run"]["ranks"][0]["steps"]
    assert process.returncode == 0
    assert [i for i, step in enumerate(steps) if step["opens_epoch"]] == [0, 12, 24]
    assert steps[12]["pause_before"] >= 0.15
    assert record["diagnosis"]["cause"] == "storage"


KERAS = """
import time, keras, numpy as np, stoker.keras.callbacks

def download(*_):
    time.sleep(0.06)
    return np.ones((2, 4), "f"), np.ones((2, 1), "f")

class Remote(keras.utils.PyDataset):
    __getitem__ = download
    def __len__(self):
        return 48

def from_tf_data():
    import tensorflow as tf
    def read(_):
        x, y = tf.numpy_function(download, [], ["float32"] * 2)
        return tf.reshape(x, (2, 4)), tf.reshape(y, (2, 1))
    return tf.data.Dataset.range(48).map(read)

def from_stoker():
    pipe = stoker.from_dataset(Remote(), fields=dict(x="array", y="array"))
    return pipe.batch(1).loader(framework="keras", threads=1)

feeds = [Remote, lambda: Remote(workers=2), lambda: (download() for _ in range(48))]
for feed in [*feeds, from_tf_data, from_stoker]:
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    doctor = stoker.keras.callbacks.DoctorCallback()
    model.fit(feed(), verbose=0, callbacks=[doctor])
    print(doctor.report.cause, "download()" in str(doctor.report))
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_keras_is_seen_on_each_back_end_with_each_feed(tmp_path, backend):
    (tmp_path / "train.py").write_text(KERAS)
    environment = {**os.environ, "KERAS_BACKEND": backend}
    command = [sys.executable, tmp_path / "train.py"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "storage True\n" * 5, done.stderr
    assert "Could not measure" not in done.stderr
