import collections
import itertools

import numpy as np
import pytest

import stoker
from stoker import ops


def numbers(count):
    return stoker.arrays(number=np.arange(count))


def batches(pipe, **options):
    with pipe.loader(**options) as loader:
        return [batch.number.tolist() for batch in loader]


def by_rank(pipe, world):
    return [batches(pipe.shard(rank, world)) for rank in range(world)]


def multiplicities(samples):
    return collections.Counter(collections.Counter(samples).values())


@pytest.mark.parametrize(("repeats", "world"), [(3, 1), (3, 4), (2, 8), (1.5, 2), (4, 2)])
def test_an_epoch_has_the_length_and_repeats_of_timms(repeats, world):
    from timm.data.distributed_sampler import RepeatAugSampler

    theirs = [list(RepeatAugSampler(range(512), world, r, True, repeats)) for r in range(world)]
    pipe = numbers(512).shuffle().repeated_augmentation(repeats).batch(16)
    ours = [list(itertools.chain(*rank)) for rank in by_rank(pipe, world)]
    assert list(map(len, ours)) == list(map(len, theirs))
    assert multiplicities(itertools.chain(*ours)) == multiplicities(itertools.chain(*theirs))


@pytest.mark.parametrize("size", [1, 2, 7, 16])
@pytest.mark.parametrize(("repeats", "world"), [(3, 3), (3, 4), (3, 8), (2, 2), (2.5, 3), (4, 5)])
def test_the_copies_of_a_step_are_on_different_ranks(repeats, world, size):
    pipe = numbers(500).shuffle().repeated_augmentation(repeats).batch(size, drop_last=True)
    for rank in by_rank(pipe, world):
        assert all(len(set(batch)) == size for batch in rank)


def test_the_global_batches_do_not_depend_on_the_ranks():
    pipe = numbers(480).shuffle().repeated_augmentation()
    steps = zip(*by_rank(pipe.batch(8), 4), strict=True)
    assert [list(itertools.chain(*step)) for step in steps] == batches(pipe.batch(32))


def test_epochs_take_other_samples_and_copies_have_their_own_draws():
    pipe = numbers(90).shuffle().repeated_augmentation().batch(90)
    seen = [set(batches(pipe, epoch=epoch)[0]) for epoch in range(25)]
    assert {len(epoch) for epoch in seen} == {30}
    assert set().union(*seen) == set(range(90))
    rows = stoker.arrays(x=np.zeros((6, 4), np.float32)).shuffle().repeated_augmentation()
    (noisy,) = next(iter(rows.map(ops.AddNoise(1)).batch(6)))
    assert len(np.unique(noisy, axis=0)) == 6


def test_it_resumes_on_another_number_of_ranks():
    pipe = numbers(240).shuffle().repeated_augmentation()
    with pipe.batch(24).loader() as loader:
        list(itertools.islice(iter(loader), 3))
        state = loader.state_dict()
    rest = []
    for rank in range(3):
        with pipe.batch(8).shard(rank, 3).loader() as loader:
            loader.load_state_dict(state)
            rest.append([batch.number.tolist() for batch in loader])
    steps = [list(itertools.chain(*step)) for step in zip(*rest, strict=True)]
    assert steps == batches(pipe.batch(24))[3:]


def test_after_a_block_shuffle_each_rank_still_reads_few_lanes():
    pipe = numbers(960).shuffle(lanes=4, block=240).repeated_augmentation().batch(8)
    ranks = [list(itertools.chain(*rank)) for rank in by_rank(pipe, 6)]
    assert multiplicities(itertools.chain(*ranks)) == {3: 320}
    assert [len({number // 240 for number in rank}) for rank in ranks] == [2] * 6


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda pipe: pipe.repeated_augmentation(), "must follow shuffle"),
        (lambda pipe: pipe.shuffle().repeated_augmentation(0.5), "repeats"),
        (lambda pipe: pipe.shuffle().batch(2).repeated_augmentation(), "cannot follow batches"),
        (lambda pipe: pipe.shuffle().repeated_augmentation().shuffle(), "where the copies go"),
        (lambda pipe: pipe.shuffle().repeated_augmentation().split(0.5), "cannot follow|once"),
    ],
)
def test_a_wrong_place_is_refused(make, reason):
    with pytest.raises(stoker.ArgumentError, match=reason):
        make(numbers(12))
