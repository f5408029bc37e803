"""An op with torchvision's name takes its arguments in the same order, and means the same."""

import inspect

import numpy as np
import pytest

from stoker import ops

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")

IMAGE = np.random.default_rng(0).integers(0, 256, (21, 33, 3), np.uint8)

# torchvision's arguments that have another name here, and those from which on there is no match.
RENAMED = {"num_ops": "n"}
ABSENT = {"inplace", "center", "num_magnitude_bins"}


def theirs(transform):
    return transform(torch.from_numpy(IMAGE).permute(2, 0, 1)).permute(1, 2, 0).numpy()


@pytest.mark.parametrize("name", sorted(set(ops.__all__) & set(dir(v2))))
def test_arguments_have_torchvisions_order_and_defaults(name):
    ours = list(inspect.signature(getattr(ops, name)).parameters.values())
    for own, other in zip(
        ours, inspect.signature(getattr(v2, name)).parameters.values(), strict=False
    ):
        if other.name in ABSENT or other.kind is other.KEYWORD_ONLY:
            break
        assert own.name == RENAMED.get(other.name, other.name)
        default = getattr(other.default, "value", other.default)
        if default not in (None, other.empty) and own.default is not None:
            assert np.ravel(own.default)[0] == np.ravel(default)[0]
            assert np.ravel(own.default)[-1] == np.ravel(default)[-1]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("GaussianBlur", ((3, 9), 5.0)),
        ("Resize", (14, 2, 16)),
        ("RandomAffine", ((20, 20), None, None, (5, 5, 10, 10))),
    ],
)
def test_the_same_arguments_give_the_same_pixels(name, arguments):
    own = ["bilinear" if each == 2 else each for each in arguments]
    difference = getattr(ops, name)(*own)(IMAGE).astype(int) - theirs(getattr(v2, name)(*arguments))
    assert np.mean(abs(difference) > 1) < 0.005


def test_randaugment_has_torchvisions_scale_and_says_so(caplog):
    op = ops.RandAugment(2, 9)
    assert "9 out of 30" in caplog.text
    assert op == ops.RandAugment(2, 9, dialect="torchvision")
    assert "torchvision" in repr(op)
