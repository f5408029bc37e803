"""Small data sets on disk, for the tests of yolo and voc."""

import io

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 40, 20


def jpeg(size=(WIDTH, HEIGHT), orientation=1):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", size).save(file, "JPEG", exif=exif)
    return file.getvalue()


def png(pixels, mode=None):
    file, image = io.BytesIO(), Image.fromarray(np.asarray(pixels, np.uint8))
    if mode == "P":
        image.putpalette(list(range(256)) * 3)
    image.save(file, "PNG")
    return file.getvalue()


def write(folder, files):
    """A value of None stands for an image."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = jpeg() if content is None else content
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def rows(pipe, *fields):
    """Each sample's fields as lists, rounded to a thousandth."""
    return [
        tuple(np.round(np.asarray(value, float), 3).tolist() for value in sample)
        for sample in pipe.select(*fields).loader(threads=0)
    ]


def names(pipe):
    return [sample.path.rpartition("/")[2] for sample in pipe.select("path").loader(threads=0)]
