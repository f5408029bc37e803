"""Every public test image decodes correctly, or is refused by name for a good reason."""

import re
import struct

import numpy as np
import pytest
import tifffile
from image_files import assert_equals_pillow, assert_reads_as, pillow_pixels, read
from PIL import Image

import stoker

SUFFIXES = {".jpg", ".png", ".webp", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".pbm"}
FOLDERS = {
    "photos": 336,
    "large-photos": 36,
    "exif-orientation": 8,
    "jpegsuite": 134,
    "jpeg-sampling": 8,
    "pngsuite": 176,
    "other-formats": 21,
    "segmentation": 18,
}
REFUSALS = {
    r"^pngsuite/x": "damaged|not an image in any known format",
    r"^jpegsuite/.*x12_": "12 bits a sample",
    r"^jpegsuite/.*_dnl": "DNL marker",
    r"^jpegsuite/lossless(?!_huffman/32x32x8_)": "lossless",  # Pillow reads those of 8 bits.
    r"^jpegsuite/ls/": "JPEG-LS",
}


def check_decodes(path):
    file = path.read_bytes()
    if path.name == "rgb32f_color.tiff":  # Pillow cannot open this
        assert_reads_as(file, tifffile.imread(path), "stored")
    elif path.name == "hpredict_cmyk.tiff":  # nor this, until its alpha is called padding
        alpha, padding = (struct.pack("<HHIH", 338, 3, 1, meaning) for meaning in (2, 0))
        assert_reads_as(file, pillow_pixels(file.replace(alpha, padding)))
    elif path.name == "tm3n3p02.png":  # blue throughout, with its pattern in alpha
        assert_equals_pillow(file, ["rgba"])
        with pytest.raises(stoker.DecodeError, match="background="):
            read(file)
    elif path.name == "tbbn0g04.png":  # Pillow misses a transparent grey of 4 bits
        assert_equals_pillow(file, ["rgb", "gray"])
        np.testing.assert_array_equal(read(file, "rgba")[..., 3:] == 0, read(file, "gray") == 255)
    else:
        with Image.open(path) as image:
            if image.mode == "I;16":  # Pillow clamps these to 255
                assert_reads_as(file, np.asarray(image), "gray", depth=16)
                assert_reads_as(file, np.asarray(image) >> 8, "gray")
            elif image.width * image.height > 100_000:
                assert np.array_equal(read(file), pillow_pixels(file))
            else:
                assert_equals_pillow(file)


@pytest.mark.parametrize("folder", FOLDERS)
def test_public_images(data, folder, capfd):
    paths = [path for path in (data / folder).rglob("*") if path.suffix.lower() in SUFFIXES]
    assert len(paths) == FOLDERS[folder]
    for path in sorted(paths):
        name = path.relative_to(data).as_posix()
        cause = next((cause for kind, cause in REFUSALS.items() if re.search(kind, name)), None)
        if cause:
            with pytest.raises(stoker.DecodeError, match=f"{re.escape(name)}: .*({cause})"):
                stoker.read_image(path)
            continue
        try:
            check_decodes(path)
        except (AssertionError, stoker.Error) as error:
            pytest.fail(f"{name}: {error}")
    assert capfd.readouterr().err == ""
