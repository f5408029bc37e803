"""An order from a list, or from one of PyTorch's samplers or batch samplers."""

import itertools
import json
import pickle
import random

import numpy as np
import pytest

import stoker
from stoker import ops

torch = pytest.importorskip("torch")
data = torch.utils.data

COUNT = 23
SOURCE = stoker.arrays(x=np.arange(COUNT))


def seeded():
    return torch.Generator().manual_seed(5)


class ShufflesInPlace:
    """Its order depends on all the earlier passes, and on a global generator."""

    def __init__(self):
        self.indices = list(range(COUNT))

    def __iter__(self):
        random.shuffle(self.indices)
        return iter(self.indices)


class UnevenBatches:
    """The sizes and the number of its batches change from epoch to epoch."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def __iter__(self):
        for _ in range(self.rng.integers(3, 9)):
            yield self.rng.integers(0, COUNT, self.rng.integers(1, 6)).tolist()


REPEATABLE = {
    "sequential": lambda: data.SequentialSampler(range(COUNT)),
    "random": lambda: data.RandomSampler(range(COUNT), generator=seeded()),
    "weighted": lambda: data.WeightedRandomSampler(range(COUNT), 40, generator=seeded()),
    "subset": lambda: data.SubsetRandomSampler([3, 5, 8, 13, 21, 1], generator=seeded()),
    "distributed": lambda: data.DistributedSampler(range(COUNT), 2, 1, seed=3),
    "batches": lambda: data.BatchSampler(data.DistributedSampler(range(COUNT), 2, 0), 5, True),
    "uneven": UnevenBatches,
    "list": lambda: [4, 4, 0, 22, 7],
    "lists": lambda: [[4, 4, 0], [22], [7, 1]],
}
SAMPLERS = REPEATABLE | {
    "global": lambda: data.RandomSampler(range(COUNT)),
    "in place": ShufflesInPlace,
}


def batched(sampler, source=SOURCE):
    pipe = source.sampled(sampler)
    return pipe if pipe.batch_size else pipe.batch(4)


def epoch_of(loader):
    return [batch.x.tolist() for batch in loader]


@pytest.mark.parametrize("name", REPEATABLE)
def test_the_batches_are_a_data_loaders(name):
    sampler, has_batches = REPEATABLE[name](), name in ("batches", "uneven", "lists")
    options = {"batch_sampler": sampler} if has_batches else {"sampler": sampler, "batch_size": 4}
    theirs = data.DataLoader(range(COUNT), **options)
    loader, delivered = batched(REPEATABLE[name]()).loader(), 0
    for epoch in range(4):
        getattr(getattr(sampler, "sampler", sampler), "set_epoch", int)(epoch)
        expected = [batch.tolist() for batch in theirs]
        assert next(iter(loader)).x.tolist() == expected[0]
        assert epoch_of(loader) == expected
        assert len(loader) == len(expected)
        delivered += len(expected) + 1
    assert loader.stats()["batches"] == delivered


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_new_sampler_resumes_after_any_batch(name):
    loader, steps = batched(SAMPLERS[name]()).loader(), []
    for _ in range(4):
        steps += [(batch.x.tolist(), json.dumps(loader.state_dict())) for batch in loader]
    for done, (_, state) in enumerate(steps[:-1], 1):
        resumed = batched(SAMPLERS[name]()).loader(threads=0)
        resumed.load_state_dict(json.loads(state))
        assert resumed.state_dict() == json.loads(state)
        rest = [batch for _ in range(resumed.epoch, 4) for batch in epoch_of(resumed)]
        assert rest == [batch for batch, _ in steps[done:]]


def test_global_generators_are_seeded_and_left_as_they_were():
    def epochs(**seed):
        pipe = SOURCE.sampled(data.RandomSampler(range(COUNT)), **seed).batch(COUNT)
        return [*epoch_of(pipe), *epoch_of(pipe)]

    before = torch.get_rng_state()
    first, second = epochs()
    assert torch.get_rng_state().equal(before)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(COUNT))
    torch.rand(1)
    assert epochs() == [first, second] != epochs(seed=1)


def test_a_state_from_another_order_is_refused():
    loader = batched(UnevenBatches(0)).loader()
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    other = batched(UnevenBatches(1)).loader()
    other.load_state_dict(state)
    with pytest.raises(stoker.StateError, match="seeded differently"):
        epoch_of(other)
    other.set_epoch(1)
    assert epoch_of(other)
    plain = SOURCE.batch(4).loader()
    for loads, saved in ((plain, state), (other, plain.state_dict())):
        with pytest.raises(stoker.StateError, match="another order"):
            loads.load_state_dict(saved)


def test_the_users_calls_and_changes_take_effect():
    sampler, twin = (data.DistributedSampler(range(COUNT), 1, 0) for _ in range(2))
    sampler.set_epoch(7)
    loader = SOURCE.sampled(sampler).batch(COUNT).loader()
    for epoch in (7, 3, 4):
        sampler.set_epoch(epoch)
        twin.set_epoch(epoch)
        assert epoch_of(loader) == [list(twin)]

    for changing in (data.SubsetRandomSampler([0]), ShufflesInPlace()):
        loader = batched(changing).loader()
        for only in (5, 6):
            next(iter(loader))
            changing.indices = [only]
            assert epoch_of(loader) == [[only]]


def test_a_distributed_sampler_is_not_sharded_again(monkeypatch):
    def loader_of(rank, world=2):
        monkeypatch.setenv("RANK", str(rank))
        monkeypatch.setenv("WORLD_SIZE", str(world))
        return (
            SOURCE.sampled(data.DistributedSampler(range(COUNT), world, rank))
            .shard()
            .batch(4)
            .loader()
        )

    shares = [epoch_of(loader_of(rank)) for rank in range(2)]
    assert set(np.ravel(shares)) == set(range(COUNT))
    first = loader_of(0)
    batches = iter(first)
    next(batches)
    second = loader_of(1)
    second.load_state_dict(first.state_dict())
    assert epoch_of(second) == shares[1][1:]
    resized = loader_of(1, 3)
    resized.load_state_dict(first.state_dict())
    with pytest.raises(stoker.StateError, match="saved on 2 ranks, and there are 3"):
        epoch_of(resized)
    with pytest.raises(stoker.ArgumentError, match="already gives one rank's share"):
        SOURCE.sampled(data.DistributedSampler(range(COUNT), 2, 0)).shard(0, 2)
    with pytest.raises(stoker.UsageError, match="shuffled but not sharded"):
        epoch_of(batched(data.RandomSampler(range(COUNT))))


def test_the_ranks_of_a_distributed_sampler_augment_differently():
    def crops(rank):
        source = stoker.synthetic(16, size=64).map(ops.RandomCrop(4)).select("image_crop")
        (batch,) = source.sampled(data.DistributedSampler(range(16), 2, rank)).batch(8)
        return batch.image_crop.tolist()

    assert crops(0) == crops(0) != crops(1)


@pytest.mark.parametrize("seed", range(12))
def test_ranks_take_a_batch_samplers_batches_in_turn(seed):
    world, most = seed % 4 + 1, [1, 2, 100][seed % 3]
    whole = list(UnevenBatches(seed))[: most * world]
    rounds = -(-len(whole) // world)
    dealt = list(itertools.islice(itertools.cycle(whole), rounds * world))
    for rank in range(world):
        pipe = SOURCE.sampled(UnevenBatches(seed)).shard(rank, world).take(most)
        batches = list(pipe.select("x", "valid"))
        assert len(pipe) == rounds
        assert [batch.x.tolist() for batch in batches] == dealt[rank::world]
        real = [number < len(whole) for number in range(rank, len(dealt), world)]
        assert [set(batch.valid.tolist()) for batch in batches] == [{each} for each in real]


def test_ranks_divide_a_plain_samplers_batches():
    whole = epoch_of(SOURCE.sampled(REPEATABLE["weighted"]()).batch(8))
    ranks = [
        epoch_of(SOURCE.sampled(REPEATABLE["weighted"]()).shard(r, 2).batch(4)) for r in (0, 1)
    ]
    assert [a + b for a, b in zip(*ranks, strict=True)] == whole


def test_indices_count_the_samples_that_the_pipeline_has():
    odd = SOURCE.filter(lambda index: index % 2 == 1)
    assert epoch_of(odd.sampled([[0, 2], [10]])) == [[1, 5], [21]]
    with pytest.raises(stoker.ArgumentError, match="index 11, but the pipeline has 11 samples"):
        odd.sampled([11])
    padded = stoker.from_dataset([{"x": [1]}, {"x": [2, 3]}]).sampled([[0, 1], [0]], ragged="x")
    assert epoch_of(padded) == [[[1, 0], [2, 3]], [[1]]]


@pytest.mark.parametrize("name", ["random", "uneven", "in place"])
def test_it_pickles_but_has_no_json(name):
    pipe = batched(SAMPLERS[name]())
    loader = pickle.loads(pickle.dumps(pipe)).loader()
    assert [epoch_of(loader) for _ in range(3)] == [epoch_of(pipe) for _ in range(3)]
    with pytest.raises(stoker.ArgumentError, match=r"cannot hold the sampler \w+.* Use pickle"):
        stoker.synthetic(COUNT).sampled(SAMPLERS[name]()).to_json()


def test_a_list_is_kept_in_json():
    pipe = stoker.synthetic(9).listed(torch.tensor([5, 0, 5])).select("index").batch(3)
    (batch,) = stoker.Pipeline.from_json(pipe.to_json())
    assert batch.index.tolist() == [5, 0, 5]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SOURCE.shuffle().sampled([0]), "cannot follow a shuffle"),
        (lambda: SOURCE.sampled([0]).repeat(), r"repeat\(\) cannot follow sampled"),
        (lambda: SOURCE.sampled([0]).take(1), "after batch"),
        (lambda: SOURCE.sampled([[0]]).batch(1), "already makes the batches"),
        (lambda: stoker.concat(SOURCE.sampled([0]), SOURCE), "must come after concat"),
        (lambda: SOURCE.sampled([[0], []]), "empty batch"),
        (lambda: SOURCE.sampled([]), "no indices"),
        (lambda: SOURCE.sampled([0.5]), "indices or lists of them"),
        (lambda: SOURCE.sampled([[0], 1]), "indices or lists of them"),
        (lambda: SOURCE.sampled(iter([0])), "used up"),
        (lambda: SOURCE.listed(data.RandomSampler(range(3))), r"use sampled\(\)"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(stoker.Error, match=message):
        make()


def test_an_endless_sampler_is_refused(monkeypatch):
    class Endless:
        def __iter__(self):
            return itertools.cycle(range(COUNT))

    monkeypatch.setattr("stoker._loader.samplers._LONGEST_UNSIZED", 1000)
    with pytest.raises(stoker.ArgumentError, match="does not seem to end"):
        SOURCE.sampled(Endless())
