"""Whole scripts: `stoker run`, and every way for a loader's processes to end."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from dataloader_checks import jpegs

SCRIPT = """
import hashlib, os, sys, time
import torch
from PIL import Image
{imports}
from torchvision import datasets, transforms as T

class Own(DataLoader):
    pass

recipe = T.Compose([T.RandomResizedCrop(32), T.ToTensor()])
dataset = datasets.ImageFolder(sys.argv[1], recipe)
torch.manual_seed(0)
{body}
"""
TORCHS = "from torch.utils.data import DataLoader"
OURS = "from stoker.torch import DataLoader"
DIGEST = """
for loader in (DataLoader(dataset, 4, shuffle=True, num_workers=1), Own(dataset, 4)):
    for images, _ in loader:
        print(hashlib.sha1(images.numpy().tobytes()).hexdigest())
sys.exit(int(sys.argv[2]))
"""
ENDLESS = """
endless = torch.utils.data.RandomSampler(dataset, num_samples=10**9)
batches = iter(DataLoader(dataset, 16, sampler=endless, num_workers=2))
for step, _ in enumerate(batches):
    if step == 3:
        print("running", flush=True)
        if sys.argv[2] == "leave":
            break
"""
PATIENCE = 120  # seconds, so that only a hang fails


@pytest.fixture
def script(tmp_path):
    (tmp_path / "photos" / "class").mkdir(parents=True)
    for number, file in enumerate(jpegs()):
        (tmp_path / "photos" / "class" / f"{number}.jpg").write_bytes(file)

    def write(imports, body, argument):
        (tmp_path / "train.py").write_text(SCRIPT.format(imports=imports, body=body))
        return [str(tmp_path / "train.py"), str(tmp_path / "photos"), argument]

    return write


def finished(*command, **environment):
    return subprocess.run(
        [sys.executable, *command],
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
        env=os.environ | environment,
    )


def test_stoker_run_gives_the_same_batches_and_status_and_explains(script):
    command = script(TORCHS, DIGEST, "3")
    plain = finished(*command)
    run = finished("-m", "stoker", "run", "--", sys.executable, *command)
    assert (run.returncode, run.stdout) == (3, plain.stdout)
    assert len(run.stdout.split()) == 4
    report = " ".join(run.stderr.split())
    assert "The DataLoader over ImageFolder of 6 samples: Ran natively in 4 batches" in report
    assert "12 JPEG decoding" in report


@pytest.mark.slow
def test_stoker_run_adds_up_the_ranks_of_torchrun(script):
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [sys.executable, *torchrun, *script(TORCHS, DIGEST, "0")]
    run = finished("-m", "stoker", "run", "--", *command, GLOO_SOCKET_IFNAME="lo")
    assert run.returncode == 0
    assert "24 JPEG decoding" in " ".join(run.stderr.split())


def test_stoker_run_imports_nothing_early_and_keeps_the_users_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('own')")
    code = "import sys; print({'numpy', 'stoker', 'torch'} & set(sys.modules))"
    path = os.pathsep.join([str(tmp_path), *sys.path])
    run = finished("-m", "stoker", "run", "--", sys.executable, "-c", code, PYTHONPATH=path)
    assert run.stdout.split() == ["own", "own", "set()"]
    assert "no PyTorch DataLoader" in run.stderr


@pytest.mark.parametrize("ending", ["leave", "interrupt", "kill a worker", "kill the parent"])
def test_nothing_hangs_or_is_left_behind(script, ending):
    command = [sys.executable, *script(OURS, ENDLESS, ending)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as child:
        try:
            assert child.stdout.readline() == "running\n"
            workers = [] if ending == "leave" else psutil.Process(child.pid).children()
            if ending == "interrupt":
                os.killpg(child.pid, signal.SIGINT)
            elif ending == "kill a worker":
                workers[0].kill()
            elif ending == "kill the parent":
                child.kill()
            # The pipes close only when the workers have ended too.
            errors = child.communicate(timeout=PATIENCE)[1]
        finally:
            child.kill()
    if ending == "leave":
        assert (child.returncode, "Traceback" in errors) == (0, False)
    elif ending == "interrupt":
        assert "KeyboardInterrupt" in errors
    elif ending == "kill a worker":
        assert "DataLoader worker" in errors
    else:
        assert child.returncode == -signal.SIGKILL
