import os
from pathlib import Path

import numpy as np
import pytest
import torch

import stoker
from stoker import ops


def on_gpu(pipe, **options):
    with pipe.loader("torch", "cuda", **options) as loader:
        batches = list(loader)
    assert all(column.is_cuda for batch in batches for column in batch)
    return [[column.cpu() for column in batch] for batch in batches]


def assert_close(pipe, levels, **options):
    on_error = options.get("on_error", "raise")
    expected = [list(batch) for batch in pipe.loader("torch", on_error=on_error)]
    torch.testing.assert_close(on_gpu(pipe, **options), expected, rtol=0, atol=levels)


def test_whole_images_decode_bit_for_bit(folder):
    assert_close(stoker.image_folder(folder), 0, placement="gpu")


def test_public_images_decode_bit_for_bit():
    if "STOKER_TEST_DATA" not in os.environ:
        pytest.skip("set STOKER_TEST_DATA to the folder of public test files")
    pipe = stoker.image_folder(Path(os.environ["STOKER_TEST_DATA"]), labels=False)
    assert_close(pipe.select("image", "index"), 0, placement="gpu", on_error="replace")


@pytest.mark.parametrize("color", ["rgb", "gray", "rgba"])
def test_crops_decode_bit_for_bit(folder, color):
    pipe = stoker.image_folder(folder, color=color).shuffle().repeat(3)
    assert_close(pipe.map(ops.RandomCrop(97)).batch(40), 0)


def test_batches_are_the_same_with_no_index_a_fresh_one_or_a_stored_one(
    folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path))
    pipe = stoker.image_folder(folder).map(ops.RandomResizedCrop(64)).batch(16)
    without = on_gpu(pipe, seek_index=False)
    for threads in (0, 5):
        torch.testing.assert_close(on_gpu(pipe, threads=threads), without, rtol=0, atol=0)


def test_the_gpu_writes_the_cpus_seek_indexes(folder, tmp_path, monkeypatch):
    # The CPU leaves tiny files to libjpeg, and builds no index for them.
    files = [path for path in sorted(folder.glob("*/*.jpg")) if path.stat().st_size > 10_000]
    pipe = stoker.image_files(files).map(ops.CenterCrop(64)).batch(48)
    bundles = []
    for device, placement in [("cpu", "cpu"), ("cuda", "gpu")]:
        monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / device))
        with pipe.loader("torch", device, threads=0, placement=placement) as loader:
            list(loader)
        bundles.append([path.read_bytes() for path in (tmp_path / device).rglob("*.seek")])
    assert len(bundles[0]) == 1
    assert bundles[0] == bundles[1]


@pytest.mark.parametrize("size", [9, 30, 224])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic", "lanczos", "area"])
def test_resizing_with_reduced_decoding(folder, size, interpolation):
    op = ops.RandomResizedCrop(size, interpolation=interpolation)
    # Lanczos weights come from sines, whose last bit can differ on a GPU.
    levels = 2 if interpolation == "lanczos" else 1
    assert_close(stoker.image_folder(folder).map(op).batch(16), levels)


def test_a_crop_one_pixel_off_would_fail(folder):
    pipe = stoker.image_folder(folder)
    ours = on_gpu(pipe.map(ops.CenterCrop(64)).batch(48))[0][0]
    wider = next(iter(pipe.map(ops.CenterCrop(66)).batch(48).loader("torch"))).image
    assert (ours.int() - wider[..., 1:-1, :-2]).abs().max() > 1


ONE_PRIMITIVE_EACH = """
RandomCrop(64,padding=30) HorizontalFlip() RandomAffine(30,shear=10,interpolation='bilinear')
RandomAffine(30,interpolation='bicubic',border='reflect') RandomPerspective() Invert() Solarize()
Posterize(3) Equalize() AutoContrast() Gamma((0.5,2)) ColorJitter(brightness=0.5)
ColorJitter(contrast=0.5) ColorJitter(saturation=0.5) ColorJitter(hue=0.3) Grayscale()
GaussianBlur() GaussianNoise(10) Sharpness(2) Cutout(20) ChannelShift(30)
"""


@pytest.mark.parametrize("op", ONE_PRIMITIVE_EACH.split())
@pytest.mark.parametrize("depth", [8, 16])
def test_each_primitive_is_within_a_level_of_the_cpu(folder, op, depth):
    pipe = stoker.image_folder(folder, depth=depth).map(ops.CenterCrop(80), eval(op, vars(ops)))
    assert_close(pipe.map(ops.Cast("float32", scale=False)).batch(24), 1)


@pytest.mark.parametrize("placement", ["cpu", "gpu"])
@pytest.mark.parametrize(("dtype", "error"), [("float32", 1e-6), ("bfloat16", 2**-6)])
def test_normalising(folder, placement, dtype, error):
    work = (ops.CenterCrop(50), ops.Normalize.imagenet(), ops.Cast(dtype))
    pipe = stoker.image_folder(folder).map(*work).batch(20)
    assert_close(pipe, error, placement=placement)
    assert_close(pipe, error, placement=placement, channels_last=True)


def test_what_the_cpu_makes_is_uploaded(folder):
    pipe = stoker.image_folder(folder).map(ops.CenterCrop(50))
    assert_close(pipe.map(lambda image: image // 2, ops.VerticalFlip()).batch(7), 0)
    assert_close(pipe.map(ops.OneHot(), ops.MixUp()).batch(16), 0)
    assert_close(stoker.image_folder(folder).batch(4, ragged="image"), 0)
    assert_close(stoker.arrays(x=np.arange(60.0).reshape(20, 3)).batch(8), 0)


def test_bad_samples_are_masked(folder, tmp_path):
    whole = (folder / "class1/01.jpg").read_bytes()
    for name, content in [("a", whole), ("b", whole[:-500]), ("c", b"")]:
        (tmp_path / f"{name}.jpg").write_bytes(content)
    assert_close(stoker.image_folder(tmp_path).batch(3), 0, on_error="mask")
