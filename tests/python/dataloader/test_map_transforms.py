"""Other libraries' transforms in a pipeline's map(), where the engine does their work."""

import contextlib

import albumentations as A
import numpy as np
import pytest
import timm.data
import torch
from albumentations.pytorch import ToTensorV2
from dataloader_checks import MEAN, STD, assert_same, jpegs, next_draws, open_rgb, seed_all
from torchvision import transforms as v1
from torchvision.transforms import v2

import stoker
from stoker import ops
from stoker._recording import in_pipelines, session

FILES = jpegs(4)


@pytest.fixture
def folder(tmp_path):
    for number, file in enumerate(FILES):
        (tmp_path / f"{number}.jpg").write_bytes(file)
    return stoker.image_folder(tmp_path)


@pytest.fixture
def renders(monkeypatch):
    """The images that Python has had rendered."""
    seen = []
    prepare = session.Session.prepare
    monkeypatch.setattr(
        session.Session, "prepare", lambda self, image: seen.append(image) or prepare(self, image)
    )
    return seen


def images_of(pipe):
    seed_all(0)
    with pipe.batch(1).loader(framework="torch", threads=0) as loader:
        return [batch[0][0] for batch in loader]


def albumentations_recipe():
    return A.Compose(
        [A.RandomResizedCrop((32, 32)), A.HorizontalFlip(), A.Normalize(), ToTensorV2()], seed=1
    )


RECIPES = {
    "v1": lambda: v1.Compose(
        [
            v1.RandomResizedCrop(32),
            v1.ColorJitter(0.4, 0.4, 0.4, 0.1),
            v1.ToTensor(),
            v1.Normalize(MEAN, STD),
        ]
    ),
    "v2": lambda: v2.Compose(
        [
            v2.RandomResizedCrop(32),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32, scale=True),
            v2.ToPureTensor(),
        ]
    ),
    "timm": lambda: timm.data.create_transform(
        32, is_training=True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.5, re_mode="pixel"
    ),
    "albumentations": albumentations_recipe,
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_gives_its_own_pixels_with_none_made_in_python(folder, renders, name, monkeypatch):
    # With the libraries' own generators, the same recipe can be run outside the pipeline.
    monkeypatch.setattr(in_pipelines, "drawing_from", lambda *_, **__: contextlib.nullcontext())
    found = images_of(folder.map(RECIPES[name]()))
    assert renders == []
    transform = RECIPES[name]()
    calls = {
        "v2": lambda image: transform(v2.ToImage()(image)),
        "albumentations": lambda image: transform(image=np.array(image))["image"],
    }
    seed_all(0)
    assert_same(found, [calls.get(name, transform)(open_rgb(file)) for file in FILES])


DRAWING = RECIPES | {
    "v1 choices": lambda: v1.RandomChoice([v1.RandomCrop(32), v1.RandomResizedCrop(32)]),
    "v2 noise": lambda: v2.Compose(
        [
            v2.RandomCrop(32),
            v2.AugMix(),
            v2.RandomOrder([v2.ElasticTransform(), v2.RandomChoice([v2.RandomRotation(9)] * 2)]),
            v2.ToDtype(torch.float32, scale=True),
            v2.GaussianNoise(),
        ]
    ),
    "timm augmix": lambda: timm.data.create_transform(32, True, auto_augment="augmix-m5-w2"),
    "albumentations choices": lambda: A.Compose(
        [A.RandomCrop(32, 32), A.OneOf([A.GaussNoise(), A.Blur()]), A.CoarseDropout()]
    ),
}


@pytest.mark.parametrize("name", DRAWING)
def test_draws_follow_from_the_pipelines_seed_alone(folder, name):
    def epochs(seed, threads):
        pipe = folder.shuffle(seed=seed).map(DRAWING[name]()).batch(4)
        with pipe.loader(framework="torch", threads=threads) as loader:
            return torch.cat([batch["image"] for _ in range(3) for batch in loader])

    seed_all(1)
    untouched = next_draws()
    seed_all(1)
    first = epochs(0, 1)
    assert next_draws() == untouched
    assert torch.equal(first, epochs(0, 3))
    assert len(torch.cat([first, epochs(1, 1)]).unique(dim=0)) == 24


def test_unknown_code_and_stokers_ops_may_stand_around_a_transform(folder, renders):
    transform = v1.Compose(
        [v1.Resize((40, 40)), lambda image: image.effect_spread(0), v1.ToTensor()]
    )
    found = images_of(folder.map(ops.CenterCrop(70), transform, ops.HorizontalFlip(p=1)))
    expected = [transform(v1.CenterCrop(70)(open_rgb(file))).flip(-1) for file in FILES]
    assert_same(found, expected)
    assert renders


def test_a_bad_file_follows_on_error_also_when_python_asks_for_its_pixels(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(FILES[0][:-1500])
    (tmp_path / "whole.jpg").write_bytes(FILES[1])
    for middle in (v1.Resize(9), lambda image: image.effect_spread(0)):
        pipe = (
            stoker.image_folder(tmp_path)
            .map(v1.Compose([middle, v1.Resize((8, 8)), v1.ToTensor()]))
            .batch(2)
        )
        with pytest.raises(stoker.DecodeError, match=r"cut\.jpg"), pipe.loader() as loader:
            next(iter(loader))
        with pipe.loader(on_error="replace") as loader:
            images = next(iter(loader))[0]
        assert np.array_equal(images[0], images[1])


@pytest.mark.parametrize("box_format", ["pascal_voc", "coco", "yolo"])
def test_albumentations_moves_masks_and_boxes_and_drops_their_labels(box_format):
    image = np.random.randint(0, 256, (1, 40, 60, 3), np.uint8)
    boxes = np.array([[[2, 2, 10, 10], [35, 5, 55, 30]]], np.float32)
    pipe = stoker.arrays(
        image=image, mask=image[..., 0] // 64, boxes=boxes, labels=np.array([[7, 8]])
    )
    steps = [A.Crop(30, 0, 60, 40), A.HorizontalFlip(p=1)]
    compose = A.Compose(steps, bbox_params=A.BboxParams(box_format, ["classes"]))
    with pipe.map(compose).batch(1).loader() as loader:
        batch = next(iter(loader))
    assert np.array_equal(batch["image"], image[:, :, :29:-1])
    assert np.array_equal(batch["mask"], image[:, :, :29:-1, 0] // 64)
    np.testing.assert_allclose(batch["boxes"], [[[5, 5, 25, 30]]], atol=1e-3)
    assert batch["labels"].tolist() == [[8]]
    with pytest.raises(stoker.ArgumentError, match="bbox_params"):
        pipe.map(A.HorizontalFlip())
