"""A scheduled argument acts as the plain value that it has at that time."""

import pickle

import numpy as np
import pytest

import stoker
from stoker import ops, schedule

IMAGES = np.random.default_rng(0).integers(0, 256, (8, 24, 24, 3), np.uint8)
SOURCE = stoker.arrays(image=IMAGES, label=np.arange(8), classes=list("abcdefgh")).shuffle()


def images(pipe, epoch=0, **options):
    return [batch.image for batch in pipe.batch(4).loader(epoch=epoch, **options)]


@pytest.mark.parametrize(
    ("make", "planned", "by_epoch"),
    [
        (ops.RandomResizedCrop, schedule({0: 8, 2: 16}), [8, 8, 16, 16]),
        (ops.RandomResizedCrop, schedule({0: 8, 3: 16}, interpolate=True), [8, 11, 13, 16, 16]),
        (ops.Resize, schedule({1: (4, 8), 3: (8, 4)}, interpolate=True), [(4, 8), (4, 8), (6, 6)]),
        (ops.HorizontalFlip, schedule({0: 0, 2: 1}, interpolate=True), [0, 0.5, 1]),
        (lambda low: ops.RandomResizedCrop(8, (low, 1)), schedule({0: 0.1, 1: 0.9}), [0.1, 0.9]),
        (
            lambda angle: ops.OneOf(ops.Rotate(angle), ops.Invert()),
            schedule({0: 5, 1: 90}),
            [5, 90],
        ),
        (lambda p: ops.Sequential(ops.Invert(), p=p), schedule({0: 1, 1: 0.5}), [1, 0.5]),
        (lambda p: ops.MixUp(p=p), schedule({0: 1, 1: 0}), [1, 0]),
        (lambda p: ops.Function(np.flipud, p=p), schedule({0: 0.5, 1: 1}), [0.5, 1]),
    ],
)
def test_each_epoch_has_the_pixels_of_the_plain_op(make, planned, by_epoch):
    pipe = SOURCE.map(make(planned))
    for epoch, value in enumerate(by_epoch):
        np.testing.assert_array_equal(images(pipe, epoch), images(SOURCE.map(make(value)), epoch))


def test_steps_count_on_over_epochs_and_resume():
    size = schedule({0: 4, 4: 12}, by="step", interpolate=True)
    pipe = SOURCE.map(ops.RandomCrop(size)).batch(4)
    loader = pipe.loader()
    assert [batch.image.shape[1] for batch in loader] == [4, 6]
    batches = iter(loader)
    next(batches), next(batches)
    resumed = pipe.loader()
    resumed.load_state_dict(loader.state_dict())
    assert [batch.image.shape[1] for batch in resumed] == [12, 12]


def test_a_schedule_is_saved_and_printed():
    op = ops.Resize(schedule({0: 8, 2: 16}, interpolate=True), p=schedule({5: 1}, "step"))
    pipe = stoker.synthetic(4, 20).map(op)
    for copy in (stoker.Pipeline.from_json(pipe.to_json()), pickle.loads(pickle.dumps(pipe))):
        assert copy == pipe
        assert images(copy, 1)[0].shape == (4, 12, 12, 3)
    assert eval(repr(op), {"Resize": ops.Resize, "schedule": schedule}) == op
    assert op.size == schedule({0: 8, 2: 16}, interpolate=True)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ops.Resize(schedule({0: 8, 9: -1})), "size must be"),
        (lambda: schedule({}), "needs values"),
        (lambda: schedule({0: "bilinear"}), "a number"),
        (lambda: schedule({0: 1}, by="hour"), "by must be"),
        (lambda: SOURCE.map(ops.Resize(schedule({0: 8, 1: 9}))).cache(freeze=True), "schedule"),
        (lambda: SOURCE.repeat().map(ops.Resize(schedule({0: 8, 1: 9}))).loader(), "by='step'"),
    ],
)
def test_mistakes_are_refused(build, message):
    with pytest.raises(stoker.ArgumentError, match=message):
        build()
