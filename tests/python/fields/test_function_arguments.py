"""A function in map() receives what its parameters name."""

import numpy as np
import pytest

import stoker
from stoker import ops

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 12, 16, 3), np.uint8)
LABELLED = stoker.arrays(image=IMAGES, label=np.arange(4) + 10)
TEXTS = stoker.arrays(text=["a cat", "é", "", "an ant"], x=np.arange(4))


def added(pipe, function, **options):
    pipe = pipe.map(ops.Function(function, outputs="new", **options))
    return [sample.new if "kinds" in options else sample.new.tolist() for sample in pipe]


def test_index_path_and_epoch():
    assert added(LABELLED, lambda image, index: index) == [0, 1, 2, 3]
    assert added(LABELLED, lambda index, label, x: label - index + x.ndim) == [13] * 4
    assert added(LABELLED, lambda image, *, index=None: index) == [0, 1, 2, 3]
    paths = [sample.path for sample in LABELLED.select("path")]
    assert added(LABELLED, lambda path: path, kinds={"new": "text"}) == paths
    loader = LABELLED.map(ops.Function(lambda image, epoch: epoch, outputs="new")).loader()
    assert [{int(sample.new) for sample in loader} for _ in range(3)] == [{0}, {1}, {2}]


def test_a_default_that_was_meant_is_kept():
    assert added(LABELLED, lambda image, index=7: index) == [7] * 4


def test_names_come_before_positions_and_positions_follow_select():
    assert added(LABELLED, lambda label, picture: label + picture.ndim) == [13, 14, 15, 16]
    swapped = LABELLED.select("label", "image").map(lambda y, x: (y + x.ndim, x))
    assert [int(sample.label) for sample in swapped] == [13, 14, 15, 16]


def test_a_field_that_a_function_returns_is_not_dropped():
    with pytest.raises(stoker.ShapeError, match="outputs="):
        list(LABELLED.map(lambda image: {"image": image, "mean": image.mean()}))


def test_a_function_of_batches_gets_and_gives_lists_of_text():
    def lengths(text, path, index):
        assert isinstance(text, list)
        return np.array([len(each) for each in text]) + index + len(path)

    assert added(TEXTS.batch(4), lengths) == [[9, 6, 6, 13]]
    (batch,) = TEXTS.batch(4).map(lambda text: [each.upper() for each in text])
    assert batch.text == ["A CAT", "É", "", "AN ANT"]
    (batch,) = TEXTS.batch(4).map(lambda x: x + 1)
    assert (batch.text[0], batch.x.tolist()) == ("a cat", [1, 2, 3, 4])
    with pytest.raises(stoker.ShapeError, match="holds text, but got numbers"):
        list(TEXTS.batch(4).map(lambda text: np.zeros(4)))


def test_an_op_with_no_seed_draws_anew():
    ramp = np.arange(256, dtype=np.uint8).reshape(1, 256, 1)
    crop = ops.RandomCrop((1, 1))
    assert len({crop(ramp).item() for _ in range(50)}) > 30
    assert len({crop(ramp, seed=3).item() for _ in range(5)}) == 1
    pipe = stoker.arrays(image=np.stack([ramp] * 50)).map(
        lambda image: np.hstack([crop(image), crop(image)])
    )
    runs = [[tuple(each.image.ravel()) for each in pipe.loader(threads=n)] for n in (0, 3)]
    assert runs[0] == runs[1]
    assert len({first for first, second in runs[0] if first != second}) > 30


@pytest.fixture(scope="module")
def transforms():
    return pytest.importorskip("torchvision.transforms.v2") and __import__("torchvision").transforms


def test_a_torchvision_transform_is_applied(transforms):
    v2 = transforms.v2
    pipe = stoker.arrays(
        image=IMAGES, mask=IMAGES[..., 0], boxes=np.tile([1.0, 2, 5, 6], (4, 1, 1))
    )
    (batch,) = pipe.map(v2.Compose([v2.RandomHorizontalFlip(1), v2.RandomInvert(1)])).batch(4)
    np.testing.assert_array_equal(batch.image, 255 - IMAGES[:, :, ::-1])
    np.testing.assert_array_equal(batch.mask, IMAGES[:, :, ::-1, 0])
    assert batch.boxes[0].tolist() == [[11, 2, 15, 6]]


def test_a_transform_of_torchvisions_first_api(transforms):
    flip = transforms.RandomHorizontalFlip(1)
    whole = transforms.Compose([flip, transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    (batch,) = LABELLED.batch(4).map(whole)
    np.testing.assert_allclose(batch.image, IMAGES[:, :, ::-1] / 127.5 - 1, atol=1e-6)
    with pytest.raises(stoker.ArgumentError, match="but not 'mask'"):
        stoker.arrays(image=IMAGES, mask=IMAGES[..., 0]).map(flip)


@pytest.mark.parametrize(
    ("function", "meant"),
    [
        (lambda image, idx: image, "index"),
        (lambda image, filename: image, "path"),
        (lambda image, img_path: image, "path"),
        (lambda image, current_epoch: image, "epoch"),
    ],
)
def test_another_spelling_of_a_fact_does_not_get_the_label(function, meant):
    with pytest.raises(stoker.ArgumentTypeError, match=f"Name the parameter '{meant}'"):
        LABELLED.map(function)


def test_a_module_and_a_placeholder_get_the_index():
    class Lookup(pytest.importorskip("torch").nn.Module):
        def forward(self, image, index):
            return index

    assert added(LABELLED, Lookup()) == [0, 1, 2, 3]
    assert added(LABELLED, lambda image, index=0: index) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "field", [{"depth": np.float32(IMAGES[..., 0])}, {"bboxes": np.ones((4, 1, 4))}]
)
def test_a_torchvision_transform_leaves_no_geometry_behind(transforms, field):
    pipe = stoker.arrays(image=IMAGES, **field)
    for transform in transforms.v2.RandomZoomOut(), transforms.RandomHorizontalFlip():
        with pytest.raises(stoker.ShapeError, match="kinds="):
            list(pipe.map(transform))
    assert len(list(pipe.map(transforms.v2.RandomInvert()))) == 4


def test_torchvision_drops_every_row_of_a_dropped_box(transforms):
    v2 = transforms.v2
    crop = v2.Compose([v2.CenterCrop(4), v2.SanitizeBoundingBoxes()])
    item = {"image": IMAGES[0], "boxes": np.float32([[0, 0, 1, 1], [2, 2, 14, 10]])}
    (sample,) = stoker.from_dataset([item | {"cls": [1, 2], "area": [1, 96]}]).map(crop)
    assert (len(sample.boxes), sample.cls.tolist(), sample.area.tolist()) == (1, [2], [96])
    with pytest.raises(stoker.ShapeError, match="per_object="):
        list(stoker.from_dataset([item | {"score": [0.1, 0.2]}]).map(crop))
