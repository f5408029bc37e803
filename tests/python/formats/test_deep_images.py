"""Samples of more than 8 bits, and the TIFF layouts that Pillow cannot write."""

import io

import numpy as np
import pytest
import tifffile
from image_files import (
    HEIGHT,
    WIDTH,
    assert_equals_pillow,
    assert_reads_as,
    noise,
    packed_rows,
    picture,
    pillow_pixels,
    png,
    png_chunk,
    read,
    saved,
    tiff,
)
from PIL import Image

import stoker


def deep_noise(*channels, top=65536):
    return noise(*channels, top=top, dtype=np.uint16)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize(("color", "channels"), [("gray", 1), ("rgb", 3), ("rgba", 4)])
def test_16_bits_are_kept_or_scaled(kind, color, channels):
    values = deep_noise(channels)
    if kind == "PNG":
        file = png(values, 16, {1: 0, 3: 2, 4: 6}[channels])
    else:
        file = tiff(values.squeeze(), byteorder=">")
    assert_reads_as(file, values, color, depth=16)
    assert_reads_as(file, values >> 8, color)


def test_16_bit_pgm():
    values = deep_noise(top=1024)
    file = f"P5 {WIDTH} {HEIGHT} 1023\n".encode() + values.astype(">u2").tobytes()
    assert_reads_as(file, np.rint(values / 1023 * 65535), "gray", depth=16)
    assert_reads_as(file, np.rint(values / 1023 * 255), "gray")
    assert_reads_as(file, values, "index", depth=16)


def test_8_bits_widen_to_the_full_range():
    assert_reads_as(saved(picture("RGB"), "PNG"), noise(3).astype(int) * 257, depth=16)


def test_a_transparent_colour_matches_in_all_16_bits():
    values = np.array([[0x1234, 0x1235]], np.uint16)
    file = png(values, 16, 0, before=png_chunk(b"tRNS", b"\x12\x34"))
    assert read(file, "rgba")[0].tolist() == [[0x12, 0x12, 0x12, 0], [0x12, 0x12, 0x12, 255]]


def test_deep_masks_are_never_scaled():
    assert_reads_as(png(deep_noise(top=256), 16, 0), deep_noise(top=256), "index")
    for dtype in (np.uint16, np.int16, np.int32, np.uint32, np.int64, np.float32):
        file = tiff(deep_noise(top=999).astype(dtype))
        assert_reads_as(file, deep_noise(top=999), "index", depth=16)
        with pytest.raises(stoker.DecodeError, match="needs depth=16"):
            read(file, "index")


@pytest.mark.parametrize("blocks", [{"tile": (16, 32)}, {"rowsperstrip": 6}])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("depth", [8, 16])
def test_tiff_layouts(blocks, planar, depth):
    values = noise(4) if depth == 8 else deep_noise(4)
    file = tiff(
        np.moveaxis(values, 2, 0) if planar else values,
        photometric="rgb",
        planarconfig="separate" if planar else "contig",
        compression="zlib",
        predictor=True,
        **blocks,
    )
    assert_reads_as(file, values, "rgba", depth=depth)
    assert_reads_as(file, values[..., :3], depth=depth)


def test_cmyk_tiff_keeps_its_alpha():
    file = tiff(noise(5), photometric="separated", extrasamples=["unassalpha"])
    colors = Image.frombytes("CMYK", (WIDTH, HEIGHT), noise(5)[..., :4].tobytes()).convert("RGB")
    assert_reads_as(file, np.dstack([colors, noise(5)[..., 4]]), "rgba")


def test_lab_tiff():
    colors = Image.fromarray(noise(3, top=128) + 64)
    file = saved(colors.convert("LAB"), "TIFF")
    pixels = read(file).astype(int)
    assert abs(pixels - pillow_pixels(file)).mean() < 0.5
    assert abs(pixels - pillow_pixels(file) - [2, 0, 0]).mean() > 0.5  # a slight cast would show


def test_tiff_premultiplied_and_white_is_zero():
    assert_equals_pillow(tiff(noise(4), photometric="rgb", extrasamples=["assocalpha"]))
    assert_equals_pillow(tiff(noise(), photometric="miniswhite"))
    assert_equals_pillow(tiff(noise() > 99, photometric="miniswhite"))


@pytest.mark.parametrize("bits", [2, 4, 12])
def test_tiff_of_packed_samples(bits):
    values = deep_noise(top=2**bits)
    file = io.BytesIO(tiff(packed_rows(values, bits)))
    with tifffile.TiffFile(file) as written:
        written.pages[0].tags["ImageWidth"].overwrite(WIDTH)
        written.pages[0].tags["BitsPerSample"].overwrite(bits)
    assert_reads_as(file.getvalue(), np.rint(values / (2**bits - 1) * 65535), "gray", depth=16)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floating_point_tiff_runs_from_0_to_1(dtype):
    values = (noise(3) / 255).astype(dtype)
    expected = np.rint(values.astype(float) * 65535)
    assert_reads_as(tiff(values, photometric="rgb"), expected, depth=16)


def test_three_unlabelled_bands_are_rgb():
    assert_reads_as(tiff(noise(3), photometric="minisblack", planarconfig="contig"), noise(3))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.full((4, 4), 213, np.float32), "value 213, and floating-point pixels run from 0 to 1"),
        (np.full((4, 4), -1000, np.int16), "value -1000"),
        (noise(13), "has 13 bands"),
    ],
)
def test_tiff_that_is_no_picture_is_refused(values, cause):
    with pytest.raises(stoker.DecodeError, match=cause):
        read(tiff(values, photometric="minisblack", planarconfig="contig"))
