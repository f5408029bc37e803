import pickle
import traceback

import numpy as np
import pytest
from PIL import Image, ImageOps

import stoker
from stoker import ops


def darken(image):
    image //= 2
    return image


def first(pipe, **options):
    with pipe.loader(**options) as loader:
        return next(iter(loader))


@pytest.mark.parametrize("threads", [0, 3])
def test_function_sits_between_ops(folder, threads):
    pipe = stoker.image_folder(folder).map(ops.CenterCrop(8))
    expected = first(pipe.batch(5)).image[:, ::-1] // 2
    pipe = pipe.map(darken, ops.VerticalFlip(p=1)).batch(5)
    assert pickle.loads(pickle.dumps(pipe)) == pipe
    np.testing.assert_array_equal(first(pipe, threads=threads).image, expected)


def test_function_cannot_change_the_source():
    pipe = stoker.synthetic(2, 4)
    before = first(pipe).image
    first(pipe.map(darken))
    np.testing.assert_array_equal(first(pipe).image, before)


def test_function_takes_fields_by_name_and_adds_new_ones(folder):
    pipe = stoker.image_folder(folder).map(
        lambda label: label + 10,
        lambda x, y: (x[:2], y * 2),
        ops.Function(lambda image: image.shape[0], outputs="height"),
    )
    batch = first(pipe.batch(2))
    assert (batch.label.tolist(), batch.height.tolist()) == ([20, 20], [2, 2])


def test_function_after_batch_gets_the_batch(folder):
    pipe = stoker.image_folder(folder).batch(3).map(lambda label: label + len(label))
    assert first(pipe).label.tolist() == [3, 3, 3]


def test_function_gets_pillow_images_or_tensors(folder):
    pipe = stoker.image_folder(folder)
    for function in (
        ops.Function(ImageOps.mirror, images="pil"),
        ops.Function(lambda tensor: tensor.flip(2), images="torch"),
    ):
        np.testing.assert_array_equal(first(pipe.map(function)).image, first(pipe).image[:, ::-1])


def test_rng_repeats_at_any_thread_count():
    pipe = stoker.synthetic(8, 2).map(lambda label, rng: rng.random()).batch(8)
    draws = first(pipe, threads=1).label
    np.testing.assert_array_equal(first(pipe, threads=4).label, draws)
    assert len({*draws, *first(pipe.seed(1)).label}) == 16


@pytest.mark.parametrize("threads", [0, 2])
def test_exception_keeps_its_type_and_traceback(folder, threads):
    def faulty(image):
        raise KeyError("oops")

    with pytest.raises(KeyError, match="oops") as caught:
        first(stoker.image_folder(folder).map(faulty), threads=threads, on_error="replace")
    assert traceback.extract_tb(caught.tb)[-1].name == "faulty"
    assert "ant/00.jpg" in caught.value.__notes__[0]


def test_function_mistakes_are_explained():
    pipe = stoker.synthetic(2, 4)
    with pytest.raises(stoker.ShapeError, match="must return image; it returned None"):
        first(pipe.map(lambda image: None))
    with pytest.raises(stoker.UsageError, match="StopIteration"):
        list(pipe.map(lambda image: next(iter(()))))


def test_torchvision_dataset_gives_what_a_dataloader_gives(folder):
    import torch
    from torchvision import datasets, transforms

    dataset = datasets.ImageFolder(folder, transforms.ToTensor())
    pipe = stoker.from_dataset(dataset).batch(8)
    assert pipe.classes == dataset.classes
    theirs = torch.utils.data.DataLoader(dataset, 8)
    for ours, expected in zip(pipe.loader("torch"), theirs, strict=True):
        torch.testing.assert_close(list(ours), expected, rtol=0, atol=0)


def test_dataset_items_may_be_dicts_of_files_pictures_and_text(folder):
    paths = sorted(folder.glob("ant/*"))
    items = [{"image": path.read_bytes(), "caption": f"é{path.name}"} for path in paths]
    batch = first(stoker.from_dataset(items).map(ops.CenterCrop(8)).batch(2))
    assert batch.caption == ["é00.jpg", "é03.jpg"]
    np.testing.assert_array_equal(batch.image[1], np.array(Image.open(paths[1]))[16:24, 20:28])
    pictures = [Image.new("RGB", (4, 4), "red"), Image.new("L", (4, 4), 7)]
    batch = first(stoker.from_dataset(pictures).batch(2))
    assert batch.image[:, 0, 0].tolist() == [[255, 0, 0], [7, 7, 7]]


class Flaky:
    def __init__(self, error):
        self.error = error

    def __len__(self):
        return 6

    def __getitem__(self, index):
        if index == 0:
            raise self.error
        return np.full(3, index), index


def test_dataset_errors_follow_on_error_but_timeouts_do_not():
    pipe = stoker.from_dataset(Flaky(ValueError("bad row"))).batch(3)
    with pytest.raises(ValueError, match="bad row") as caught:
        first(pipe)
    assert traceback.extract_tb(caught.tb)[-1].name == "__getitem__"
    assert first(pipe, on_error="mask").valid.tolist() == [False, True, True]
    with pytest.raises(TimeoutError):
        first(stoker.from_dataset(Flaky(TimeoutError())).batch(3), on_error="replace")
