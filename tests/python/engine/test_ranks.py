import itertools
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import stoker

TF_CONFIG = {
    "cluster": {"chief": ["a"], "worker": ["b", "c"]},
    "task": {"type": "worker", "index": 0},
}
SLURM_SHELL = {
    "SLURM_JOB_ID": "1",
    "SLURM_JOB_NAME": "bash",
    "SLURM_STEP_ID": "0",
    "SLURM_PROCID": "0",
    "SLURM_NTASKS": "8",
}
NUMBERS = stoker.arrays(x=np.arange(48)).shuffle(seed=1)


def rows(batches):
    return [batch.x.tolist() for batch in batches]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (0, 1)),
        ({"RANK": "2", "WORLD_SIZE": "4", "SLURM_PROCID": "0", "SLURM_NTASKS": "1"}, (2, 4)),
        (
            {"SLURM_PROCID": "3", "SLURM_NTASKS": "8", "SLURM_JOB_ID": "1", "SLURM_STEP_ID": "0"},
            (3, 8),
        ),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_JOB_ID": "1"}, (0, 1)),
        (SLURM_SHELL, (0, 1)),
        ({**SLURM_SHELL, "SLURM_JOB_NAME": "train"}, (0, 8)),
        ({**SLURM_SHELL, "SLURM_JOB_NAME": "train", "SLURM_PTY_PORT": "1"}, (0, 1)),
        ({**SLURM_SHELL, "SLURM_JOB_NAME": "train", "SLURM_STEP_ID": "4294967290"}, (0, 1)),
        ({**SLURM_SHELL, "SLURM_PROCID": "5"}, (5, 8)),
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"}, (1, 2)),
        ({"TF_CONFIG": json.dumps(TF_CONFIG)}, (1, 3)),
    ],
)
def test_shard_finds_its_rank_when_iteration_starts(monkeypatch, variables, expected):
    pipe = NUMBERS.shard().batch(2)
    loader = pipe.loader()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    wanted = rows(NUMBERS.shard(*expected).batch(2))
    assert len(loader) == len(pipe) == len(wanted)
    assert rows(loader) == rows(pipe) == wanted


def test_an_srun_inside_an_interactive_shell_has_real_tasks(monkeypatch):
    import psutil

    def process(name, terminal=None):
        return SimpleNamespace(name=lambda: name, terminal=lambda: terminal)

    for name, value in {**SLURM_SHELL, "SLURM_PTY_PORT": "1"}.items():
        monkeypatch.setenv(name, value)
    own = process("python")
    monkeypatch.setattr(psutil, "Process", lambda: own)
    own.parents = lambda: [process("bash"), process("slurmstepd")]
    assert len(NUMBERS.shard().batch(1)) == 6
    own.parents = lambda: [process("bash", "/dev/pts/0"), process("slurmstepd")]
    assert len(NUMBERS.shard().batch(1)) == 48


def test_half_a_rank_is_refused(monkeypatch):
    with pytest.raises(stoker.ArgumentTypeError, match="both"):
        NUMBERS.shard(1)
    monkeypatch.setenv("WORLD_SIZE", "2")
    loader = NUMBERS.shard().loader()
    with pytest.raises(stoker.ArgumentError, match="RANK is not"):
        list(loader)


def test_a_shuffled_pipeline_must_be_sharded_in_a_group(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for pipe in (NUMBERS.batch(4), NUMBERS.batch(4).loader()):
        with pytest.raises(stoker.UsageError, match=r"\.shard\(\) .*\.shard\(0, 1\)"):
            list(pipe)
    assert len(list(NUMBERS.shard(0, 1))) == len(list(stoker.arrays(x=np.arange(48)))) == 48
    assert stoker.synthetic(4, size=8).shuffle().preview(2)  # one rank may do that alone


def test_a_state_loaded_before_the_ranks_are_known_keeps_its_place(monkeypatch):
    def pipe(*rank):
        return NUMBERS.repeat().shard(*rank).batch(2).take(6)

    saved = pipe(1, 4).loader()
    batches = iter(saved)
    rows(itertools.islice(batches, 3))
    loader = pipe().loader()
    loader.load_state_dict(saved.state_dict())  # past the end of one rank's epoch
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert rows(loader) == rows(batches)


@pytest.mark.parametrize(
    ("variables", "ranks"),
    [
        ({"NODE_RANK": "0", "LOCAL_RANK": "1", "WORLD_SIZE": "2"}, 2),
        ({"WORLD_SIZE": "4096", "MASTER_ADDR": "127.0.0.1"}, 4096),
        ({**SLURM_SHELL, "SLURM_STEP_TASKS_PER_NODE": "8"}, 1),
    ],
)
def test_local_ranks_divide_the_cpus(monkeypatch, variables, ranks):
    pipe = stoker.synthetic().map(stoker.ops.HorizontalFlip())
    alone = pipe.loader().stats()["threads"]
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert pipe.loader().stats()["threads"] == max(1, alone // ranks)


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="fakes the C library's CPU count"
)
def test_ranks_divide_a_small_cpuset_on_a_large_machine(tmp_path):
    (tmp_path / "large.c").write_text("int get_nprocs(void) { return 4096; }")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", "large.so", "large.c"], cwd=tmp_path, check=True
    )
    preload = f"{os.environ.get('LD_PRELOAD', '')} {tmp_path / 'large.so'}"
    variables = {**os.environ, "LD_PRELOAD": preload, "LOCAL_WORLD_SIZE": "2"}
    command = [sys.executable, "-c", "import stoker; print(stoker._core.default_thread_count())"]
    threads = int(subprocess.check_output(command, env=variables))
    assert threads <= max(1, len(os.sched_getaffinity(0)) // 2)
