"""What a pipeline declares of its fields holds for the samples that it gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stoker
from stoker import ops

PLAIN = st.sampled_from(
    [
        ops.Resize(12),
        ops.Resize((10, 14)),
        ops.CenterCrop(9),
        ops.Pad(2, p=0.5),
        ops.RandomResizedCrop(11),
        ops.QuarterTurns(),
        ops.Rotate(20, expand=True),
        ops.RandomAffine(10),
        ops.HorizontalFlip(),
        ops.Grayscale(),
        ops.Grayscale(3, p=0.5),
        ops.Cast("uint16", scale=True),
        ops.Rescale(),
        ops.KerasAugment(10),
        ops.GaussianBlur(3),
    ]
)
SEVERAL = st.lists(PLAIN, min_size=2, max_size=3)
OPS = (
    PLAIN
    | SEVERAL.map(ops.OneOf)
    | SEVERAL.map(ops.Sequential)
    | SEVERAL.map(lambda each: ops.SomeOf(2, each, shuffle=True))
)


@settings(max_examples=150)
@given(st.lists(OPS, max_size=3), st.sampled_from([(16, 20), (16, 20, 3)]))
def test_declared_types_hold(work, shape):
    source = stoker.arrays(
        image=np.zeros((6, *shape), np.uint8),
        mask=np.zeros((6, 16, 20), np.int64),
        boxes=np.tile([2, 2, 12, 12], (6, 1, 1)),
    )
    pipe = source.map(work)
    for sample in pipe.loader(threads=0):
        for field, values in zip(pipe._info.fields, sample, strict=True):
            assert field.dtype in (None, values.dtype.name)
            if field.shape is not None:
                assert len(field.shape) == values.ndim
                assert all(a in (None, b) for a, b in zip(field.shape, values.shape, strict=True))


@pytest.mark.parametrize(
    ("work", "message"),
    [
        ([ops.Resize((8, 8)), ops.RandomCrop(9)], "cannot take 9x9"),
        ([ops.Grayscale(), ops.Normalize.imagenet()], "has 3 values"),
        ([ops.Normalize.imagenet(), ops.ColorJitter(0.4)], "before Normalize"),
    ],
)
def test_a_mistake_fails_at_map(work, message):
    with pytest.raises(stoker.ShapeError, match=message):
        stoker.synthetic(4, 16).map(work)
