"""A pipeline inside the IterableDataset of a DataLoader that has workers."""

import numpy as np
import pytest

import stoker

torch = pytest.importorskip("torch")

NUMBERS = stoker.arrays(x=np.arange(44)).shuffle(seed=1)


class Batches(torch.utils.data.IterableDataset):
    def __init__(self, source):
        self.source = source

    def __iter__(self):
        return (batch.x.tolist() for batch in self.source)


def through_workers(source, **options):
    dataset = Batches(source)
    return list(torch.utils.data.DataLoader(dataset, None, num_workers=2, **options))


@pytest.mark.parametrize("rank", [(), (1, 2)])
def test_workers_divide_their_ranks_share(monkeypatch, rank):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    pipe = NUMBERS.shard(*rank).batch(5)
    expected = [batch.x.tolist() for batch in pipe.loader()]
    assert through_workers(pipe) == through_workers(pipe.loader()) == expected


def test_new_workers_give_a_new_order():
    pipe = NUMBERS.shard().batch(5)
    next(iter(pipe))  # which gives the pipeline a position for the workers to inherit
    first, second = through_workers(pipe), through_workers(pipe)
    assert first != second
    assert sorted(np.concatenate(first)) == sorted(np.concatenate(second)) == list(range(44))


def test_a_shuffled_pipeline_must_be_sharded():
    with pytest.raises(stoker.UsageError, match="2 DataLoader workers would get the same"):
        through_workers(NUMBERS.batch(5))


@pytest.mark.slow
def test_spawned_workers_know_the_rank_of_their_parents_group(monkeypatch):
    monkeypatch.setattr("stoker._loader.ranks._from_torch", lambda: (1, 2))
    expected = [batch.x.tolist() for batch in NUMBERS.shard(1, 2).batch(5)]
    loader = NUMBERS.shard().batch(5).loader()
    assert through_workers(loader, multiprocessing_context="spawn") == expected
