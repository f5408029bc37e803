"""Folders of images with masks, and of frames."""

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import ops

LABELS = np.random.default_rng(0).integers(0, 4, (6, 8), np.uint8).repeat(2, 0).repeat(2, 1)
COLORS = [(9, 9, 9), (200, 0, 0), (0, 200, 0), (0, 0, 200)]


def save(path, pixels, palette=False, orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    if palette:
        image.putpalette(np.ravel(COLORS).tolist())
    tags = Image.Exif()
    tags[0x112] = orientation
    image.save(path, exif=tags)


def pairs(folder, **options):
    return stoker.image_pairs(folder / "images", folder / "masks", **options)


def test_palette_indices_stay_indices_and_follow_the_image(tmp_path):
    for name in ("a", "sub/b.1"):
        save(tmp_path / f"images/{name}.bmp", LABELS * 60)
        save(tmp_path / f"masks/{name}.png", LABELS, palette=True)
    pipe = pairs(tmp_path).repeat(8).map(ops.RandomCrop(9), ops.HorizontalFlip()).batch(16)
    image, mask = next(iter(pipe))
    assert (mask.shape, mask.dtype) == ((16, 9, 9), np.uint8)
    assert np.array_equal(mask * 60, image[..., 0])
    resized = next(iter(pairs(tmp_path).map(ops.Resize((7, 21))))).mask
    assert np.array_equal(resized, Image.fromarray(LABELS).resize((21, 7), Image.NEAREST))


def test_colour_masks_and_deep_masks(tmp_path):
    save(tmp_path / "images/a.png", LABELS)
    save(tmp_path / "masks/a.png", np.array(COLORS, np.uint8)[LABELS])
    assert np.array_equal(next(iter(pairs(tmp_path, palette=COLORS))).mask, LABELS)
    merged = pairs(tmp_path, palette=dict(zip(COLORS, (255, 1, 1, 1), strict=True)))
    assert np.array_equal(next(iter(merged)).mask, np.where(LABELS, 1, 255))
    with pytest.raises(stoker.DecodeError, match=r"masks/a.png: the colour \(0, 0, 200\) at"):
        list(pairs(tmp_path, palette=COLORS[:3]))
    with pytest.raises(stoker.DecodeError, match="give image_pairs a palette="):
        list(pairs(tmp_path))
    with pytest.raises(stoker.DecodeError, match=r"masks/a\.png"):
        list(pairs(tmp_path))
    save(tmp_path / "masks/a.png", LABELS * np.uint16(1000))
    assert np.array_equal(next(iter(pairs(tmp_path, mask_depth=16))).mask, LABELS * np.uint16(1000))


@pytest.mark.parametrize("mask", [LABELS, np.rot90(LABELS), LABELS[::2, ::2]])
def test_masks_fit_turned_and_larger_images(tmp_path, mask):
    save(tmp_path / "images/a.png", np.rot90(LABELS), orientation=6)
    save(tmp_path / "masks/a.png", mask)
    sample = next(iter(pairs(tmp_path)))
    assert np.array_equal(sample.image[..., 0], LABELS)
    assert np.array_equal(sample.mask, LABELS)


def test_pairing_by_name(tmp_path, caplog):
    for name in ("images/a_left.jpg", "images/b_left.jpg", "masks/a_ids.png", "masks/a_rgb.png"):
        save(tmp_path / name, LABELS)
    with pytest.raises(stoker.NotFoundError, match="image_suffix and mask_suffix"):
        pairs(tmp_path)
    assert len(pairs(tmp_path, image_suffix="_left", mask_suffix="_ids")) == 1
    assert "such as b_left.jpg" in caplog.text
    for folder, mask in (("plain", "a.png"), ("marked", "a_mask.png")):
        save(tmp_path / folder / "a.jpg", LABELS)
        save(tmp_path / folder / mask, LABELS)
        pipe = stoker.image_pairs(tmp_path / folder, tmp_path / folder).select("path")
        assert [sample.path for sample in pipe] == [str(tmp_path / folder / "a.jpg")]


def test_a_mask_of_another_shape_is_a_bad_sample(tmp_path):
    save(tmp_path / "images/a.png", LABELS)
    save(tmp_path / "masks/a.png", LABELS[:5])
    with pytest.raises(stoker.DecodeError, match=r"masks/a.png: the image is 16x12 .* is 16x5"):
        list(pairs(tmp_path))


def test_public_colour_masks_equal_their_palette_copies(data):
    folder = data / "segmentation"
    files = sorted((folder / "masks-palette").iterdir())
    colors = np.reshape(Image.open(files[0]).getpalette()[:12], (4, 3))
    indexed = stoker.image_pairs(folder / "images", folder / "masks-palette")
    colored = stoker.image_pairs(folder / "images", folder / "masks-rgb", palette=colors)
    for file, first, second in zip(files, indexed, colored, strict=True):
        assert np.array_equal(first.mask, Image.open(file))
        assert np.array_equal(first.mask, second.mask)


@pytest.fixture
def videos(tmp_path):
    for video, length in (("run/x", 12), ("walk/y", 3)):
        for number in range(length):
            save(tmp_path / video / f"frame{number}.png", LABELS * 60 + np.uint8(number))
    return tmp_path


def frame_numbers(samples):
    return [(sample.clip[:, 0, 0, 0] % 60).tolist() for sample in samples]


def test_clips_are_in_playing_order(videos):
    pipe = stoker.clips(videos, 4)
    assert frame_numbers(pipe) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], [0, 1, 2, 2]]
    assert (pipe.classes, [int(sample.label) for sample in pipe]) == (["run", "walk"], [0, 0, 0, 1])
    assert frame_numbers(stoker.clips(videos / "run", 2, stride=3, step=8)) == [[0, 3], [8, 11]]
    assert frame_numbers(stoker.clips(videos, 3, sampling="spread")) == [[2, 6, 10], [0, 1, 2]]
    drawn = frame_numbers(stoker.clips(videos / "run/x", 10, sampling="random").repeat(40))
    assert {clip[0] for clip in drawn} == {0, 1, 2}


def test_a_clips_frames_share_one_draw(videos):
    pipe = stoker.clips(videos, 3).map(ops.RandomCrop(7), ops.HorizontalFlip()).batch(5)
    clips = next(iter(pipe)).clip // 60
    assert clips.shape == (5, 3, 7, 7, 3)
    assert np.all(clips == clips[:, :1])
    assert not np.all(clips == clips[:1])
