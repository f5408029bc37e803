"""TIFF strips and tiles whose data does not have the size that the tags give."""

import io
import struct

import pytest
import tifffile
from image_files import HEIGHT, WIDTH, assert_reads_as, noise, picture, read, saved, tiff

import stoker


def with_tags(file, **values):
    changed = bytearray(file)
    tags = tifffile.TiffFile(io.BytesIO(file)).pages[0].tags
    for name, value in values.items():
        struct.pack_into("<I", changed, tags[name].valueoffset, value)
    return bytes(changed)


@pytest.mark.parametrize("planar", [False, True])
def test_a_last_strip_may_be_padded(planar):
    values = noise(3)
    stored = values.transpose(2, 0, 1) if planar else values
    file = tiff(stored, photometric="rgb", compression="zlib", rowsperstrip=7)
    assert_reads_as(with_tags(file, ImageLength=HEIGHT - 3), values[:-3])


def test_a_block_that_is_decoded_in_part_shows_nothing_of_other_images():
    file = with_tags(saved(picture("L"), "TIFF", compression="jpeg"), ImageWidth=WIDTH + 20)
    read(tiff(noise(3) | 1, compression="zlib"))
    assert not read(file, "gray")[:, WIDTH:].any()


def test_the_limit_on_a_tile_counts_its_bands():
    bands = noise().reshape(1, 1, -1).astype("f8")
    layout = {"photometric": "minisblack", "planarconfig": "contig", "tile": (16, 16)}
    file = tiff(bands, compression="zlib", **layout)
    assert_reads_as(file, bands, "stored")
    lzma = tifffile.COMPRESSION.LZMA  # its data may expand without limit
    with pytest.raises(stoker.DecodeError, match="tiles are far larger than the image"):
        read(with_tags(file, TileWidth=2048, TileLength=2048, Compression=lzma), "stored")
