"""Which batches an iteration gives, after whatever was done with the loader before."""

import itertools
import json
import random

import numpy as np
import pytest

import stoker

SAMPLES, GLOBAL_BATCH, STEPS = 36, 6, 6


def numbers(is_endless=False):
    pipe = stoker.arrays(x=np.arange(SAMPLES)).shuffle(seed=5)
    return pipe.repeat() if is_endless else pipe


def rows(batches):
    return [batch.x.tolist() for batch in batches]


def epoch_of(pipe, epoch):
    return rows(pipe.loader(epoch=epoch))


def look(loader):
    return next(iter(loader)).x.tolist()


class Model:
    """`place` is the (epoch, step) that a state holds, and `start` where an iteration begins."""

    def __init__(self, is_endless):
        self.is_endless = is_endless
        self.load((0, 0))

    def load(self, place):
        self.place = self.start = place

    def set_epoch(self, epoch):
        if not epoch == self.place[0] == self.start[0]:
            self.load((epoch, 0))

    def iterate(self, count):
        epoch, first = self.start
        end = first + count if self.is_endless else min(first + count, STEPS)
        self.place = (epoch, end) if self.is_endless or end < STEPS else (epoch + 1, 0)
        self.start = self.place if self.is_endless else (epoch + 1, 0)
        return [(epoch, step) for step in range(first, end)]


@pytest.mark.parametrize("is_endless", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_any_sequence_of_uses_follows_the_model(seed, is_endless):
    def open_ranks():
        world = rng.choice([1, 2, 3])
        pipes = [pipe.shard(rank, world).batch(GLOBAL_BATCH // world) for rank in range(world)]
        return [each.loader(threads=rng.choice([0, 2])) for each in pipes]

    def expected(epoch, step):
        return epoch_of(pipe.batch(GLOBAL_BATCH).take(step + 1), epoch)[step]

    def take(loader, count):
        """Leaves the loop early, and sometimes looks from inside it."""
        taken = []
        for _, batch in zip(range(count), loader, strict=False):
            taken.append(batch.x.tolist())
            if rng.random() < 0.2:
                look(loader)
        return taken

    rng, pipe, model = random.Random(seed), numbers(is_endless), Model(is_endless)
    ranks = open_ranks()
    saved = [(ranks[0].state_dict(), model.place)]
    for _ in range(30):
        action = rng.choice(["iterate", "iterate", "look", "save", "load", "restart", "set_epoch"])
        if action == "iterate":
            count = rng.randint(2, STEPS + 2)
            steps = zip(*(take(loader, count) for loader in ranks), strict=True)
            batches = [list(itertools.chain(*shares)) for shares in steps]
            assert batches == [expected(*place) for place in model.iterate(count)]
        elif action == "look":
            look(rng.choice(ranks))
        elif action == "save":
            saved.append((json.loads(json.dumps(rng.choice(ranks).state_dict())), model.place))
        elif action == "set_epoch":
            epoch = max(0, model.place[0] + rng.randint(-1, 2))
            model.set_epoch(epoch)
            for loader in ranks:
                loader.set_epoch(epoch)
        else:
            state, place = rng.choice(saved)
            ranks = open_ranks() if action == "restart" else ranks
            model.load(place)
            for loader in ranks:
                loader.load_state_dict(state)
        for loader in ranks:
            state = loader.state_dict()
            assert (state["epoch"], state["position"] // GLOBAL_BATCH) == model.place
            assert loader.epoch == model.place[0]


def break_at_once(loader):
    for batch in loader:
        return batch
    return None


def keep_the_iterator(loader):
    batches = iter(loader)
    next(batches)
    return batches


@pytest.mark.parametrize("way", [look, break_at_once, keep_the_iterator])
def test_one_look_of_any_form_leaves_the_loop_and_a_loaded_state_alone(way):
    pipe = numbers().batch(4)
    first, second = epoch_of(pipe, 0), epoch_of(pipe, 1)
    loader = pipe.loader()
    kept = [way(loader)]
    batches = iter(loader)
    assert rows(itertools.islice(batches, 3)) == first[:3]
    state = loader.state_dict()
    kept.append(way(loader))
    assert loader.state_dict() == state
    assert rows(batches) == first[3:]

    resumed = pipe.loader()
    resumed.load_state_dict(state)
    kept.append(way(resumed))
    assert [rows(resumed), rows(resumed)] == [first[3:], second]


@pytest.mark.parametrize("is_endless", [False, True])
def test_repeated_looks_give_new_full_batches_and_resume(is_endless):
    pipe = numbers(is_endless).batch(8)
    loader = pipe.loader()
    state = loader.state_dict()
    looks = [look(loader)]
    assert loader.state_dict() == state
    looks += [look(loader) for _ in range(9)]
    assert len({tuple(batch) for batch in looks if len(batch) == 8}) == 10
    resumed = pipe.loader()
    resumed.load_state_dict(loader.state_dict())
    assert look(resumed) == look(loader)
    assert rows(itertools.islice(loader, 3)) == looks[:3]


def test_looks_at_an_unshuffled_loader_give_its_first_samples():
    loader = stoker.arrays(x=np.arange(9)).batch(2).loader()
    assert [look(loader) for _ in range(3)] == [[0, 1]] * 3


def test_epochs_of_one_step_move_on():
    pipe = numbers().batch(4)
    loader = pipe.loader()
    firsts = [break_at_once(loader).x.tolist() for _ in range(5)]
    assert firsts == [epoch_of(pipe, epoch)[0] for epoch in range(5)]
    whole = numbers().batch(SAMPLES)
    assert [rows(whole) for _ in range(3)] == [epoch_of(whole, epoch) for epoch in range(3)]


def test_a_loader_zipped_with_itself_gives_two_epochs():
    pipe = numbers().batch(4)
    loader = pipe.loader()
    left, right = zip(*zip(loader, loader, strict=True), strict=True)
    assert [rows(left), rows(right), rows(loader)] == [epoch_of(pipe, epoch) for epoch in range(3)]


def test_a_pipeline_moves_on_but_its_loaders_and_derived_pipelines_start_at_zero():
    pipe = numbers().batch(4)
    epochs = [epoch_of(pipe, epoch) for epoch in range(3)]
    assert look(pipe) == epochs[0][0]
    assert rows(itertools.islice(pipe, 2)) == epochs[0][:2]
    assert [rows(pipe), rows(pipe)] == epochs[1:]
    assert rows(pipe.loader()) == rows(pipe.select("x")) == epochs[0]
    assert pipe == numbers().batch(4)


def test_taking_from_a_tf_dataset_moves_on():
    pytest.importorskip("tensorflow")
    pipe, endless = numbers().batch(4), numbers(is_endless=True).batch(4)
    for pipeline, expected in [
        (pipe, [batch for epoch in range(3) for batch in epoch_of(pipe, epoch)[:2]]),
        (endless, rows(endless.take(6))),
    ]:
        with pipeline.loader("tensorflow") as loader:
            dataset = loader.as_dataset().take(2)
            assert [batch.x.numpy().tolist() for _ in range(3) for batch in dataset] == expected
