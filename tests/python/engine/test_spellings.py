"""The ways in which people write arguments work, or are refused with one of stoker's errors."""

import json
from pathlib import Path

import numpy as np
import pytest

import stoker
from stoker import ops

NOISE = stoker.synthetic(6, 4, classes=2)
A, B = ops.Invert(), ops.Equalize()


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (lambda: NOISE.select(["image", "index"]), lambda: NOISE.select("image", "index")),
        (lambda: NOISE.cache(), lambda: NOISE.cache(memory="2GB", disk=0)),
        (lambda: NOISE.cache(None, np.int64(500)), lambda: NOISE.cache(0, "0.5kB")),
        (
            lambda: stoker.mix(NOISE, NOISE, seed=np.int64(1)),
            lambda: stoker.mix(NOISE, NOISE, seed=1),
        ),
        (lambda: stoker.Pipeline.from_json(json.loads(NOISE.to_json())), lambda: NOISE),
        (lambda: NOISE.split(0.8), lambda: NOISE.split(0.8, 0.2)),
        (lambda: len(NOISE.loader(device=None)), lambda: 6),
        (lambda: ops.OneOf(A, B, p=0.5), lambda: ops.OneOf([A, B], None, 0.5)),
        (lambda: ops.RandomAffine(9, None, shear=None), lambda: ops.RandomAffine(9)),
        (lambda: ops.RandomErasing(0.25), lambda: ops.RandomErasing(p=0.25)),
        (lambda: ops.Sequential(A, B), lambda: ops.Sequential(ops=(A, B))),
        (lambda: ops.SomeOf([A, B], n=1), lambda: ops.SomeOf(1, [A, B])),
        (lambda: ops.SomeOf([A, B], 1), lambda: ops.SomeOf(1, A, B)),
        (lambda: ops.Views([[A, B], B]), lambda: ops.Views([ops.Sequential([A, B]), B])),
        (lambda: ops.OneOf([A, B], [1, 2]).ops, lambda: [A, B]),
    ],
)
def test_another_spelling_means_the_same(written, plain):
    assert written() == plain()


def test_transform_takes_a_list():
    image = next(iter(NOISE)).image
    assert (stoker.transform(image, [A, A], A) == 255 - image).all()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: stoker.Pipeline.from_json(None), "takes text or a path"),
        (lambda: stoker.Pipeline.from_json([]), "takes text or a path"),
        (lambda: stoker.Pipeline("photos"), "starts from a source"),
        (lambda: NOISE.cache(disk=Path("cache")), "disk must be a number of bytes"),
        (lambda: NOISE.map(ops.Normalize.imagenet), r"write Normalize\.imagenet\(\)"),
        (lambda: NOISE.loader().set_epoch(10**30), "the epoch must be from 0"),
        (lambda: NOISE.loader().set_epoch("1"), "the epoch must be a whole number"),
        (lambda: NOISE.bench("1"), "seconds must be a number"),
        (lambda: A(np.zeros((2, 2), np.uint8), seed="1"), "seed must be a whole number"),
        (lambda: stoker.transform(np.zeros((2, 2), np.uint8), abs), "takes stoker's image ops"),
        (lambda: ops.OneOf(A, ops=[B]), "ops twice"),
        (lambda: ops.OneOf([A, 3]), "each item one of stoker's ops"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises(stoker.Error, match=message):
        mistake()


@pytest.mark.parametrize(
    ("name", "advice"),
    [("RandomHorizontalFlip", "HorizontalFlip"), ("Normalise", "Normalize"), ("ToTensor", "Cast")],
)
def test_an_unknown_op_leads_to_the_right_one(name, advice):
    with pytest.raises(AttributeError, match=f"Try {advice}"):
        getattr(ops, name)
