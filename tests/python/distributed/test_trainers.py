"""Lightning, Accelerate and Hugging Face's Trainer shard a loader as they do a DataLoader."""

import json

import numpy as np
import pytest
from launching import photos, read_lines, rows_of, torchrun

import stoker

pytestmark = pytest.mark.slow


def run_two_ranks(framework, folder):
    """Each rank's results, once both kinds of pipeline have seen each sample once an epoch."""
    pytest.importorskip(framework)
    run = torchrun(2, "train_with_trainers.py", folder, framework)
    assert run.returncode == 0, run.stderr
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]
    alone = stoker.arrays(x=np.arange(24)).shuffle(seed=1).batch(8)
    expected = [batch.x.tolist() for _ in range(2) for batch in alone]
    for name in ("plain", "sharded"):
        assert [a + b for a, b in zip(ranks[0][name], ranks[1][name], strict=True)] == expected
    return ranks


def test_lightning_shards_once(tmp_path):
    for rank in run_two_ranks("lightning", tmp_path):
        assert ".shard()" in rank["refusal"]


def test_accelerate_shards_once_and_only_what_it_prepares(tmp_path):
    first, second = run_two_ranks("accelerate", tmp_path)
    for name in ("plain stream", "sharded stream"):
        assert set(first[name] + second[name]) == set(range(24))
        assert not set(first[name][:8]) & set(second[name][:8])
    assert first["alone"] == first["gathered"] == list(range(13))
    assert (first["skipped"], second["skipped"]) == ([[8, 9, 10]], [[11, 12, 0]])


def test_hugging_faces_trainer_shards_once_and_resumes(tmp_path):
    for rank in run_two_ranks("transformers", tmp_path):
        assert rank["resumed"] == rank["plain"][4:]


@pytest.mark.parametrize("options", [{"limit_train_batches": 3}, {"max_steps": 6}], ids=str)
def test_lightning_resumes_an_endless_pipeline_with_the_next_batch(tmp_path, options):
    pytest.importorskip("lightning")
    from train_with_lightning import Model, fit

    class Endless(Model):
        def train_dataloader(self):
            return photos().repeat().batch(8).loader("torch")

    when = {"every_n_train_steps": 1}
    fit(Endless(tmp_path / "whole"), tmp_path, None, when, **options)
    expected = read_lines(tmp_path / "whole")
    stream = [rows_of(batch) for batch in photos().repeat().batch(8).take(8)]
    assert expected == stream[:6]
    for done, checkpoint in enumerate(sorted(tmp_path.glob("*.ckpt"))[:-1], 1):
        log = checkpoint.with_suffix(".jsonl")
        fit(Endless(log), tmp_path / checkpoint.stem, checkpoint, when, **options)
        resumed = read_lines(log)  # Lightning decides how many steps are left
        assert len(resumed) >= 6 - done
        assert resumed == stream[done:][: len(resumed)]
