"""A loader that resumes gives the batches that it would have given, with the same draws."""

import io
import itertools
import random

import numpy as np
import pytest
import torch
from dataloader_checks import assert_same, seed_all
from test_loader_arguments import Drawing, Stream
from torch.utils import data

import stoker
from stoker.torch import DataLoader

EPOCHS = 3


class Shuffling(data.Sampler):
    def __init__(self, generator):
        self.rng = generator

    def __len__(self):
        return 11

    def __iter__(self):
        order = list(range(11))
        self.rng.shuffle(order)
        return iter(order)


SET_UPS = {
    "shuffled": lambda: (Drawing(), {"shuffle": True}),
    "own generator": lambda: (
        Drawing(),
        {"shuffle": True, "generator": torch.Generator().manual_seed(1)},
    ),
    "distributed": lambda: (Drawing(), {"sampler": data.DistributedSampler(range(11), 1, 0)}),
    "weighted": lambda: (Drawing(), {"sampler": data.WeightedRandomSampler([1] * 11, 11)}),
    "stream": lambda: (Stream(), {}),
}


def saved(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


def train(loader, first_epoch=0):
    """Yields each step's epoch and batch."""
    for epoch in range(first_epoch, EPOCHS):
        if hasattr(loader.sampler, "set_epoch"):
            loader.sampler.set_epoch(epoch)
        for batch in loader:
            yield epoch, batch


@pytest.mark.parametrize("set_up", SET_UPS)
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_resuming_after_any_batch(set_up, workers, persistent):
    def make():
        dataset, options = SET_UPS[set_up]()
        return DataLoader(dataset, 3, num_workers=workers, persistent_workers=persistent, **options)

    seed_all(0)
    loader, steps, states = make(), [], []
    for step in train(loader):
        steps.append(step)
        states.append(saved(loader.state_dict()))
    for done in (1, 4, 7) if workers else range(1, len(steps)):
        seed_all(99)
        resumed = make()
        resumed.load_state_dict(states[done - 1])
        iter(resumed)  # as Lightning does, in vain
        # A stream's end shows only when it is asked for more.
        epoch = steps[done - 1 if set_up == "stream" else done][0]
        assert_same(list(train(resumed, epoch)), steps[done:])


def test_a_map_style_data_set_is_not_read_again_and_the_state_can_be_saved_again():
    read = []
    dataset = data.Subset(range(20), range(20))
    dataset.__getitems__ = lambda indices: read.extend(indices) or indices
    loader = DataLoader(dataset, 2, shuffle=True)
    order = [batch.tolist() for batch in itertools.islice(loader, 3)]
    for _ in range(2):
        state = loader.state_dict()
        loader = DataLoader(dataset, 2, shuffle=True)
        loader.load_state_dict(state)
        assert loader.state_dict()["batches"] == len(order)
        order += [batch.tolist() for batch in itertools.islice(loader, 2)]
    assert read == [index for batch in order for index in batch]
    assert len(set(read)) == 14
    assert len(list(loader)) == 10


def test_a_state_from_before_the_first_batch_or_an_empty_one_starts_an_epoch():
    loader = DataLoader(range(6), 2)
    for state in (loader.state_dict(), {}):
        loader.load_state_dict(state)
        assert len(list(loader)) == 3


def test_another_number_of_workers_goes_on_with_the_same_samples():
    seed_all(0)
    loader = DataLoader(range(20), 2, shuffle=True, num_workers=2)
    batches = iter(loader)
    next(batches)
    resumed = DataLoader(range(20), 2, shuffle=True)
    resumed.load_state_dict(loader.state_dict())
    assert_same(list(resumed), list(batches))


def test_a_state_that_does_not_fit_is_refused():
    loader = DataLoader(range(20), 2)
    next(iter(loader))
    state = loader.state_dict()
    with pytest.raises(stoker.StateError, match="length 10, but this loader has 5"):
        DataLoader(range(20), 4).load_state_dict(state)
    with pytest.raises(stoker.StateError, match="later release"):
        loader.load_state_dict(state | {"version": 2})
    with pytest.raises(stoker.StateError, match="not the state"):
        loader.load_state_dict({"epoch": 1})


def test_another_ranks_state_gives_the_place_but_not_the_draws():
    loader = DataLoader(range(20), 2, sampler=data.DistributedSampler(range(20), 2, 0))
    loader.sampler.set_epoch(3)
    next(iter(loader))
    other = DataLoader(range(20), 2, sampler=data.DistributedSampler(range(20), 2, 1))
    other.load_state_dict(loader.state_dict() | {"rank": 1})
    torch.manual_seed(123)
    rest = torch.cat(list(other)).tolist()
    assert (other.sampler.epoch, rest) == (3, list(other.sampler)[2:])
    assert torch.initial_seed() == 123


@pytest.mark.parametrize("make", [random.Random, np.random.RandomState, np.random.default_rng])
def test_a_samplers_own_generator_is_saved(make):
    loader, resumed = (DataLoader(range(11), 2, sampler=Shuffling(make(1))) for _ in range(2))
    list(loader)
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(saved(loader.state_dict()))
    assert_same(list(resumed), list(batches))


@pytest.mark.parametrize("workers", [0, 1])
def test_an_order_that_cannot_be_drawn_again_is_refused(workers):
    loader = DataLoader(range(11), 2, sampler=list(range(11)), num_workers=workers)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    loader.sampler.reverse()
    with pytest.raises(stoker.StateError, match="order is not that of the saved epoch"):
        list(loader)


def test_a_script_that_goes_on_to_the_next_epoch_gets_all_of_it():
    loader = DataLoader(range(20), 2, sampler=data.DistributedSampler(range(20), 1, 0))
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    loader.sampler.set_epoch(1)
    assert (len(list(loader)), loader.sampler.epoch) == (10, 1)


def test_a_spare_normal_of_numpy_is_saved_from_a_worker():
    dataset = data.Subset(range(8), range(8))
    dataset.__getitems__ = lambda _: [np.random.randn()]
    loader, resumed = (DataLoader(dataset, num_workers=1) for _ in range(2))
    batches = iter(loader)
    next(batches), next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert_same(list(resumed), list(batches))


def test_a_state_is_never_ignored_after_accelerate_has_rebuilt_the_loader():
    from accelerate import Accelerator

    loader = DataLoader(range(10))
    next(iter(loader))
    state = loader.state_dict()
    prepared = Accelerator(cpu=True).prepare(loader)
    next(iter(prepared))
    with pytest.raises(stoker.UsageError, match=r"^state_dict: a framework has rebuilt"):
        loader.state_dict()
    loader.load_state_dict(state)
    with pytest.raises(stoker.UsageError, match=r"^load_state_dict: a framework has rebuilt"):
        next(iter(prepared))
