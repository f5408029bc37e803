import json

import pytest

import stoker

TF_CONFIG = {
    "cluster": {"chief": ["a"], "worker": ["b", "c"]},
    "task": {"type": "worker", "index": 0},
}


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
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"}, (1, 2)),
        ({"TF_CONFIG": json.dumps(TF_CONFIG)}, (1, 3)),
    ],
)
def test_shard_finds_its_rank(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert stoker.synthetic().shard() == stoker.synthetic().shard(*expected)


def test_half_a_rank_is_refused(monkeypatch):
    with pytest.raises(stoker.ArgumentTypeError, match="both"):
        stoker.synthetic().shard(1)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(stoker.ArgumentError, match="train_dataloader"):
        stoker.synthetic().shard()
