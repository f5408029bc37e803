import pickle

import numpy as np
import pytest
from pixel_checks import noise

import stoker
from stoker import ops

WRONG = [
    ("Resize", {"size": 0}, "size must be .* from 1 to 65535"),
    ("Resize", {"size": (1, 2, 3)}, "size must be the shorter side or"),
    ("Resize", {"size": 9, "interpolation": "cubic"}, "interpolation must be one of .*'bicubic'"),
    ("Resize", {"size": 9, "max_size": 8}, "max_size must be at least size, 9"),
    ("Resize", {"size": (9, 9), "max_size": 20}, "max_size needs"),
    ("RandomResizedCrop", {"size": 9, "scale": (1, 0.5)}, "scale must be .*low <= high"),
    ("RandomCrop", {"size": 9, "padding": (1, 2, 3)}, "padding must be"),
    ("ScaleAndCenterCrop", {"scale_size": 8, "size": 9}, "size must be at most scale_size"),
    ("HorizontalFlip", {"p": 1.5}, "p must be .* from 0 to 1"),
    ("Rotate", {"degrees": -10}, "degrees must be a number that is not negative"),
    ("Rotate", {"degrees": float("nan")}, "degrees must be"),
    ("RandomAffine", {"translate": (10, 10)}, "translate must be .* from 0 to 1"),
    ("WarpMatrix", {"matrix": [[1, 0], [0, 1]]}, "matrix must be 2 or 3 rows of 3"),
    ("QuarterTurns", {"k": []}, "k must hold"),
    ("ColorJitter", {"hue": 0.6}, "hue must be .* from -0.5 to 0.5"),
    ("Grayscale", {"num_output_channels": 2}, "num_output_channels must be 1 or 3"),
    ("Posterize", {"bits": 9}, "bits must be .* from 0 to 8"),
    ("GaussianBlur", {"kernel_size": 4}, "kernel_size must be odd"),
    ("RandomErasing", {"value": "noise"}, "value must be .*'random'"),
    ("Normalize", {"mean": 0, "std": 0}, "std must be"),
    ("Normalize", {"mean": [0, 0, 0], "std": [1, 1]}, "std must have 1 value or, like mean, 3"),
    ("Cast", {"dtype": "int8"}, "dtype must be one of .*'bfloat16'"),
    ("OneOf", {"ops": []}, "ops must hold"),
    ("OneOf", {"ops": [ops.Invert()], "weights": [1, 2]}, "weights must be 1 number"),
    ("SomeOf", {"n": 2, "ops": [ops.Invert()]}, "n must be from 0 to 1"),
    (
        "RandAugment",
        {"magnitude": 15, "dialect": "tensorflow"},
        "magnitude must be from 0 to 10 in the tensorflow dialect",
    ),
    ("RandAugment", {"dialect": "keras"}, "dialect must be .*one of .*'timm'"),
    ("RandAugment", {"increasing": True}, "increasing needs dialect='timm'"),
    ("MixUp", {"alpha": 0}, "alpha must be .* from 0.001"),
]


@pytest.mark.parametrize(("name", "arguments", "message"), WRONG)
def test_a_wrong_argument_fails_when_the_op_is_made(name, arguments, message):
    with pytest.raises(ValueError, match=f"^{name}: {message}"):
        getattr(ops, name)(**arguments)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([ops.RandomCrop(20)], "cannot take 20x20 from an image of 12x10"),
        (
            [ops.Grayscale(), ops.Normalize.imagenet()],
            "mean has 3 values, but the image has 1 channel",
        ),
        ([ops.Normalize.imagenet(), ops.Equalize()], "put it before Normalize"),
    ],
)
def test_an_op_that_does_not_fit_the_image_says_why(steps, message):
    with pytest.raises(stoker.Error, match=message):
        stoker.transform(noise(10, 12), *steps)


EVERY_KIND = [
    ops.Resize(7, "lanczos"),
    ops.ResizeWithPad((5, 9)),
    ops.SmartResize((9, 2)),
    ops.RandomResizedCrop(6),
    ops.DistortedBoxCrop(4),
    ops.RandomCrop(5, 2, padding_mode="reflect"),
    ops.RandomAffine(180, 0.5, (0.1, 9), 60, border="mirror"),
    ops.RandomPerspective(1, p=1),
    ops.Rotate(90, "bicubic", "scipy_wrap", expand=True),
    ops.QuarterTurns(),
    ops.ColorJitter(1, 1, 1, 0.5),
    ops.Grayscale(3),
    ops.GaussianBlur(sigma=(0.1, 5)),
    ops.GaussianNoise(),
    ops.RandomErasing(value="random", p=1),
    ops.RandAugment(6, dialect="tensorflow"),
    ops.RandAugment(6, dialect="timm"),
    ops.WeakRandAugment(6),
]


@pytest.mark.parametrize("op", EVERY_KIND, ids=repr)
def test_odd_images_work_and_the_op_survives_pickling(op):
    copy = pickle.loads(pickle.dumps(op))
    shapes = [(1, 1, 3), (1, 40, 1), (40, 1, 4), (2, 3, 16), (3, 2, 2)]
    for seed, shape in enumerate(shapes * 3):
        for dtype in (np.uint8, np.uint16, np.float16, np.float32, np.float64):
            image = (noise(*shape) / (255 if np.dtype(dtype).kind == "f" else 1)).astype(dtype)
            result = op(image, seed)
            assert result.dtype == dtype
            assert np.isfinite(result).all()
            assert np.array_equal(copy(image, seed), result)
