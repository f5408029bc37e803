"""Masks whose values are not labels: black and white images, and lossy files."""

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import ops

ROWS, COLUMNS = np.mgrid[:48, :64]
DISC = ((ROWS - 22) ** 2 + (COLUMNS - 27) ** 2 < 15**2).astype(np.uint8)


@pytest.fixture
def pairs(tmp_path):
    def opened(*masks, ending="png", saved_as=None, **options):
        for folder in ("images", "masks"):
            (tmp_path / folder).mkdir(exist_ok=True)
        for number, mask in enumerate(masks):
            Image.fromarray(DISC).save(tmp_path / f"images/{number}.png")
            Image.fromarray(mask).save(tmp_path / f"masks/{number}.{ending}", **saved_as or {})
        return stoker.image_pairs(tmp_path / "images", tmp_path / "masks", **options)

    return opened


def first_mask(pipe):
    return next(iter(pipe)).mask


@pytest.mark.parametrize("channels", [(), (3,)])
def test_ignoring_the_only_object_is_an_error(pairs, channels):
    white = np.multiply.outer(DISC * 255, np.ones(channels, np.uint8))
    pipe = pairs(white * 0, white, white * 0)
    for refused in (pipe, pipe.shuffle().repeat(), stoker.concat(pipe, pipe)):
        with pytest.raises(stoker.ArgumentError, match=r"only 0 and 255.*palette=\[0, 255\]"):
            refused.annotations(ignore=255)
    settled = pairs(white, palette=[0, 255]).annotations(ignore=255).map(ops.Pad(2))
    assert np.array_equal(first_mask(settled), np.pad(DISC, 2, constant_values=255))


def test_masks_in_arrays_are_checked_too():
    pipe = stoker.arrays(image=np.zeros((2, 48, 64, 3), np.uint8), mask=np.stack([DISC * 255] * 2))
    with pytest.raises(stoker.ArgumentError, match="only 0 and 255"):
        pipe.annotations(ignore=255)
    mended = pipe.map(lambda mask: {"mask": mask // 255}).annotations(ignore=255)
    assert np.array_equal(first_mask(mended), DISC)


def test_a_mask_of_background_and_void_is_fine_among_others(pairs):
    pipe = pairs(DISC * 255, DISC * 255, DISC * 3).annotations(ignore=255)
    assert np.array_equal(first_mask(pipe), DISC * 255)


def test_values_stay_when_another_is_ignored(pairs):
    assert np.array_equal(first_mask(pairs(DISC * 255).annotations(ignore=254)), DISC * 255)


@pytest.mark.parametrize(
    ("ending", "saved_as"),
    [("jpg", {}), ("jpg", {"quality": 40}), ("png", {"format": "JPEG"}), ("webp", {"exif": b"x"})],
)
def test_lossy_masks_need_a_palette(pairs, ending, saved_as):
    def opened(**options):
        return pairs(DISC * 255, ending=ending, saved_as=saved_as, **options)

    with pytest.raises(stoker.ArgumentError, match=rf"masks/0\.{ending}.*palette="):
        list(opened().loader(on_error="replace"))
    assert np.array_equal(first_mask(opened(palette=[0, 255])), DISC)
    assert np.array_equal(first_mask(opened(palette={255: 7, 0: 2})), DISC * 5 + 2)
    assert np.array_equal(first_mask(opened(palette=[(0, 0, 0), (255, 255, 255)])), DISC)


def test_a_soft_jpeg_mask_can_keep_its_values(pairs, tmp_path):
    pipe = pairs(DISC * 255, ending="jpg", palette=range(256))
    assert np.array_equal(first_mask(pipe), Image.open(tmp_path / "masks/0.jpg"))
    assert np.array_equal(first_mask(pairs(as_stored=True)), first_mask(pipe))


def test_lossless_webp_needs_none(pairs):
    pipe = pairs(DISC * 2, ending="webp", saved_as={"lossless": True})
    assert np.array_equal(first_mask(pipe), DISC * 2)


def test_jpeg_colours_snap_but_a_missing_class_does_not(pairs, tmp_path):
    colors = np.array([(0, 0, 0), (200, 0, 0), (0, 200, 0)], np.uint8)
    mask = first_mask(pairs(colors[DISC * (1 + (COLUMNS > 27))], ending="jpg", palette=colors))
    decoded = np.asarray(Image.open(tmp_path / "masks/0.jpg"), int)
    distances = ((decoded[:, :, None] - colors) ** 2).sum(-1)
    assert np.array_equal(
        np.take_along_axis(distances, mask[..., None], -1)[..., 0], distances.min(-1)
    )
    with pytest.raises(stoker.DecodeError, match="is not in the palette"):
        first_mask(pairs(colors[DISC * 2], ending="jpg", palette=colors[:2]))
