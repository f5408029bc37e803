"""Every source refuses and reads the same files as read_image does."""

import json
import tarfile

import numpy as np
import pytest
from image_files import HEIGHT, WIDTH, noise, png, read, saved, tiff
from PIL import Image

import stoker


def pairs(path, **options):
    (masks := path.parent.parent / "masks").mkdir(exist_ok=True)
    Image.new("L", (WIDTH, HEIGHT)).save(masks / "0.png")
    return stoker.image_pairs(path.parent, masks, **options)


def coco(path, **options):
    listed = {"id": 1, "file_name": path.name, "width": WIDTH, "height": HEIGHT}
    content = {"images": [listed], "annotations": [], "categories": [{"id": 1, "name": "cat"}]}
    (annotations := path.parent.with_suffix(".json")).write_text(json.dumps(content))
    return stoker.coco(annotations, path.parent, **options)


def table(path, **options):
    (rows := path.parent.with_suffix(".csv")).write_text(f"image,label\n{path},cat\n")
    return stoker.table(rows, **options)


def tar(path, **options):
    with tarfile.open(shard := path.parent.with_suffix(".tar"), "w") as archive:
        archive.add(path, path.name)
    return stoker.tar_shards(shard, **options)


SOURCES = {
    "image_folder": lambda path, **options: stoker.image_folder(path.parent, **options),
    "clips": lambda path, **options: stoker.clips(path.parent, 1, **options),
    "from_dataset": lambda path, **options: stoker.from_dataset(
        [path.read_bytes()], {"image": "image"}, **options
    ),
    "image_pairs": pairs,
    "coco": coco,
    "table": table,
    "tar_shards": tar,
}
HARD_FILES = {
    "bits=": ("png", png(noise(top=4096, dtype=np.uint16), 16, 0), {"bits": 12}),
    "background=": ("png", png(noise(2) * np.uint8([0, 1]), 8, 4), {"background": "white"}),
    'color="stored"': (
        "tif",
        tiff(noise(6, dtype=np.float32), photometric="minisblack", planarconfig="contig"),
        {"color": "stored"},
    ),
}


def write(tmp_path, ending, file):
    (tmp_path / "photos").mkdir()
    (path := tmp_path / "photos" / f"0.{ending}").write_bytes(file)
    return path


def first_image(pipe):
    return next(iter(pipe.loader()))[0].reshape(HEIGHT, WIDTH, -1)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("named", HARD_FILES)
def test_the_option_that_the_error_names_reads_the_file(tmp_path, source, named):
    ending, file, options = HARD_FILES[named]
    path = write(tmp_path, ending, file)
    with pytest.raises(stoker.DecodeError, match=named):
        first_image(SOURCES[source](path))
    pixels = first_image(SOURCES[source](path, **options))
    np.testing.assert_array_equal(pixels, read(file, **options), strict=True)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("ending", "file", "cause"),
    [
        ("HEIC", b"\0\0\0\x18ftypheic" + bytes(20), "HEIC image"),
        ("avif", b"\0\0\0\x1cftypavif" + bytes(20), "AVIF image"),
        ("jp2", b"\0\0\0\x0cjP  \r\n\x87\n" + bytes(20), "JPEG 2000 image"),
        ("jxl", b"\xff\x0a" + bytes(20), "JPEG XL image"),
        ("qoi", b"qoif" + bytes(20), "QOI image"),
        ("exr", b"\x76\x2f\x31\x01" + bytes(20), "OpenEXR image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_pillow_cannot_read_either_is_a_bad_sample(
    tmp_path, source, ending, file, cause
):
    pipe = SOURCES[source](write(tmp_path, ending, file))
    assert len(pipe) == 1
    with pytest.raises(stoker.DecodeError, match=cause):
        first_image(pipe)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(("ending", "kind"), [("mpo", "MPO"), ("apng", "PNG")])
def test_other_names_of_formats_that_are_read(tmp_path, source, ending, kind):
    image = Image.fromarray(noise(3))
    path = write(
        tmp_path, ending, saved(image, kind, save_all=True, append_images=[image.rotate(9)])
    )
    with Image.open(path) as expected:
        np.testing.assert_array_equal(first_image(SOURCES[source](path)), expected)
