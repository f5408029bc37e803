import random

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from pixel_checks import errors, noise, photo, same_distribution

import stoker
from stoker import ops

PICTURE = noise(12, 16).repeat(4, axis=0).repeat(4, axis=1) // 2 + np.uint8([120, 60, 20])


def dinos_view(size, scale, blur, solarize):
    from torchvision import transforms

    def blurred(image):
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))

    bicubic = transforms.InterpolationMode.BICUBIC
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(size, scale, interpolation=bicubic),
            transforms.RandomHorizontalFlip(),
            transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            transforms.RandomGrayscale(0.2),
            transforms.RandomApply([blurred], blur),
            transforms.RandomApply([ImageOps.solarize], solarize),
        ]
    )


def figures(views):
    views = np.asarray(views, np.float32)
    parts = (views, np.ptp(views, axis=3, keepdims=True), np.diff(views, 2, axis=2) ** 2)
    return np.stack([part.mean(axis=(1, 2, 3)) for part in parts], axis=1)


def test_each_view_is_distributed_as_dinos():
    import torch

    torch.manual_seed(0)
    pipe = stoker.arrays(image=PICTURE[None]).copies(1500).map(ops.MultiCrop(24, 24, 2))
    found = [figures(views) for views in next(iter(pipe.batch(1500)))]
    recipes = [((0.4, 1), 1, 0), ((0.4, 1), 0.1, 0.2), ((0.05, 0.4), 0.5, 0)]
    for kind, recipe in enumerate(recipes):
        theirs = dinos_view(24, *recipe)
        expected = figures([np.asarray(theirs(Image.fromarray(PICTURE))) for _ in range(600)])
        matches = [same_distribution(view, expected) for view in found]
        assert matches == [min(view, 2) == kind for view in range(4)]
    assert abs(np.corrcoef(found[2][:, 0], found[3][:, 0])[0, 1]) < 0.08


def test_a_file_is_decoded_once_and_gives_the_views_of_its_pixels(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(photo()).save(path)
    op = ops.MultiCrop(64, 32)
    with stoker.image_folder(tmp_path).map(op).batch(1).loader(threads=0) as loader:
        views = next(iter(loader))
        assert loader.stats()["stages"]["decode"]["bytes"] == path.stat().st_size
    expected = next(iter(stoker.arrays(image=stoker.read_image(path)[None]).map(op).batch(1)))
    assert len(views) == 10
    assert all(errors(*pair).max() == 0 for pair in zip(views, expected, strict=True))


def test_a_large_photo_is_decoded_at_the_size_that_its_most_detailed_view_needs(tmp_path):
    Image.fromarray(noise(512, 512)).save(tmp_path / "a.jpg")

    def views(*sizes, **options):
        op = ops.Views([ops.Resize(size) for size in sizes])
        return next(iter(stoker.image_folder(tmp_path, **options).map(op).batch(1)))

    small, large = views(16, 128)
    assert np.array_equal(large, views(128)[0])
    assert not np.array_equal(large, views(128, reduced_decoding=None)[0])
    assert errors(small, views(16, reduced_decoding=None)[0]).max() <= 2
