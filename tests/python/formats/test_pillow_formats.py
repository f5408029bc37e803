"""The formats that stoker leaves to Pillow equal Pillow's pixels, in every source."""

import io
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from image_files import assert_equals_pillow, assert_reads_as, noise, picture, pillow_pixels, saved
from PIL import Image
from storage.mock_services import run_command
from test_options_in_every_source import SOURCES, first_image, write

import stoker
from stoker import ops
from stoker._io.shards import encode_record

KINDS = {
    "AVIF": ["RGB", "RGBA", "L"],
    "HEIF": ["RGB", "RGBA", "L"],
    "JXL": ["RGB", "RGBA", "L", "LA"],
    "JPEG2000": ["RGB", "RGBA", "L", "LA", "CMYK"],
    "TGA": ["RGB", "RGBA", "P", "1"],
    "QOI": ["RGB", "RGBA"],
    "PCX": ["P", "1"],
    "DDS": ["RGBA"],
    "SGI": ["RGB"],
    "ICO": ["RGBA"],
    "XBM": ["1"],
    "DIB": ["P"],
}
ENDINGS = {"AVIF": "avif", "HEIF": "HEIC", "JXL": "jxl", "JPEG2000": "jp2"}


def file_of(kind, image=None, **options):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    if kind == "JXL":
        pytest.importorskip("pillow_jxl")
    if kind == "AVIF":
        options["speed"] = 10
    return saved(image or picture("RGB"), kind, **options)


def in_new_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


@pytest.mark.parametrize(("kind", "mode"), [(k, mode) for k in KINDS for mode in KINDS[k]])
def test_pixels_equal_pillows(kind, mode):
    file = file_of(kind, picture(mode))
    assert_equals_pillow(file, ("rgb", "gray", "rgba"))
    assert_reads_as(file, np.asarray(Image.open(io.BytesIO(file))).astype(np.uint8), "stored")
    assert_reads_as(file, pillow_pixels(file).astype(np.uint16) * 257, depth=16)


def test_public_files():
    folder = Path(os.environ.get("STOKER_TEST_DATA", "")) / "modern-formats"
    if not folder.is_dir():
        pytest.skip("needs STOKER_TEST_DATA")
    pytest.importorskip("pillow_heif").register_heif_opener()
    source = stoker.image_folder(folder, labels=False)
    assert len(source) == sum(path.suffix in (".avif", ".heic") for path in folder.rglob("*"))
    for image, path in source.select("image", "path").loader():
        np.testing.assert_array_equal(image, pillow_pixels(Path(path).read_bytes()), path)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("kind", ENDINGS)
def test_every_source(tmp_path, source, kind):
    file = file_of(kind)
    pipe = SOURCES[source](write(tmp_path, ENDINGS[kind], file))
    np.testing.assert_array_equal(first_image(pipe), pillow_pixels(file))


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_orientation_is_applied_once_and_crops_follow(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = file_of(kind, exif=exif.tobytes())
    upright = pillow_pixels(file)
    assert (upright.shape == noise(3).shape) == (orientation < 5)
    pipe = stoker.image_files([write(tmp_path, "jpg", file)]).map(ops.FixedCrop(3, 5, 10, 10))
    (crop,) = next(iter(pipe.loader()))
    whole = stoker.read_image(file)
    np.testing.assert_array_equal(whole, upright)
    np.testing.assert_array_equal(crop, ops.FixedCrop(3, 5, 10, 10)(upright))
    assert_reads_as(file, np.asarray(Image.open(io.BytesIO(file))), exif=False)


def test_depth_and_alpha_follow_the_rules_of_other_formats():
    deep, dark = (noise(top=top, dtype=np.uint16) for top in (65536, 4096))
    assert_reads_as(file_of("JPEG2000", Image.fromarray(deep)), deep >> 8, "gray")
    file = file_of("JPEG2000", Image.fromarray(dark))
    assert_reads_as(file, dark, "stored")
    assert_reads_as(file, dark, "index", depth=16)
    assert_reads_as(file, np.rint(dark * (65535 / 4095)), "gray", bits=12, depth=16)
    with pytest.raises(stoker.DecodeError, match="nearly black"):
        stoker.read_image(file)

    drawing = noise(4) * np.uint8([0, 0, 0, 1])
    file = file_of("QOI", Image.fromarray(drawing))
    assert_reads_as(file, 255 - drawing[..., 3], "gray", background="white")
    with pytest.raises(stoker.DecodeError, match="background="):
        stoker.read_image(file)
    with pytest.raises(stoker.DecodeError, match="max_pixels"):
        stoker.read_image(file, max_pixels=100)
    assert_reads_as(file_of("TGA", picture("P")), np.asarray(picture("P")), "index")


def test_floats_are_scaled_or_kept():
    values = noise(dtype=np.float32) / 255
    assert_reads_as(file_of("PPM", Image.fromarray(values)), noise(), "gray")
    file = file_of("PPM", Image.fromarray(values - 7))
    assert_reads_as(file, values - 7, "stored")
    with pytest.raises(stoker.DecodeError, match='color="stored"'):
        stoker.read_image(file)


@pytest.mark.parametrize("kind", ENDINGS)
def test_a_cut_file_is_named_and_follows_on_error(tmp_path, capsys, kind):
    file = file_of(kind)
    (tmp_path / "0.avif").write_bytes(file)
    (tmp_path / "1.avif").write_bytes(file[: len(file) * 2 // 3])
    pipe = stoker.image_folder(tmp_path).map(ops.Resize((8, 8))).batch(2)
    with pytest.raises(stoker.DecodeError, match=r"1\.avif: the .* image is damaged"):
        next(iter(pipe.loader()))
    assert next(iter(pipe.loader(on_error="mask")))["valid"].tolist() == [True, False]
    assert "1.avif: the" in run_command(capsys, "check", tmp_path)


@pytest.mark.parametrize("format", ["tfrecord", "tar"])
def test_pack_copies_the_files(tmp_path, capsys, format):
    file = file_of("AVIF")
    folder = write(tmp_path, "avif", file).parent
    run_command(capsys, "pack", folder, tmp_path / "out", "--format", format)
    shard = next((tmp_path / "out").glob("shard-*")).read_bytes()
    assert file in shard
    assert format != "tar" or b"0.avif" in shard
    np.testing.assert_array_equal(first_image(stoker.open(tmp_path / "out")), pillow_pixels(file))


def test_only_a_signature_makes_a_feature_an_image(tmp_path):
    for kind, expected in ("AVIF", "image"), ("TGA", "bytes"):
        (tmp_path / kind).write_bytes(encode_record({"content": file_of(kind)}))
        assert list(stoker.tfrecords(tmp_path / kind).fields.values()) == [expected]


def test_threads_change_nothing_and_only_pythons_own_run_pillow(tmp_path, monkeypatch):
    for number in range(12):
        kind = ["JPEG2000", "PNG", "TGA"][number % 3]
        (tmp_path / f"{number}.png").write_bytes(file_of(kind, picture("RGB").rotate(number)))
    pipe = stoker.image_folder(tmp_path).shuffle().map(ops.RandomResizedCrop(16)).batch(4)
    expected = [images for (images,) in pipe.loader(threads=0)]
    names, real_open = set(), Image.open

    def noting_open(*arguments, **options):
        names.add(threading.current_thread().name)
        return real_open(*arguments, **options)

    monkeypatch.setattr(Image, "open", noting_open)
    np.testing.assert_array_equal([images for (images,) in pipe.loader(threads=3)], expected)
    assert names == {"stoker-pillow"}


READ_EACH = """
import os, sys
import stoker
sys.modules.update(dict.fromkeys(sys.argv[2:]))
def read():
    for name in sorted(os.listdir(sys.argv[1])):
        try:
            print(next(iter(stoker.image_files([name], sys.argv[1]).loader()))[0].shape, flush=True)
        except stoker.DecodeError as error:
            print(str(error).splitlines()[0], flush=True)
read()
if os.fork() == 0:
    read()
    os._exit(0)
os.wait()
"""


def test_plug_ins_need_no_registering_and_missing_ones_are_named(tmp_path):
    (tmp_path / "a.heic").write_bytes(file_of("HEIF"))
    (tmp_path / "b.jxl").write_bytes(file_of("JXL"))
    assert in_new_python(READ_EACH, tmp_path).stdout == f"{noise(3).shape}\n" * 4
    lines = in_new_python(READ_EACH, tmp_path, "pillow_heif", "pillow_jxl").stdout.splitlines()
    assert "a.heic: the HEIC image needs a plug-in" in lines[0]
    assert lines[0].endswith("`pip install pillow-heif`.")
    assert lines[1].endswith("`pip install pillow-jxl-plugin`.")


FORK_WHILE_LOADING = """
import os, signal, sys, threading, time
from PIL import Image
import stoker
loading, real_init = threading.Event(), Image.init
def slow_init():
    Image.init = real_init
    loading.set()
    time.sleep(0.5)
    return real_init()
Image.init = slow_init
threading.Thread(target=stoker.read_image, args=[sys.argv[1]]).start()
loading.wait()
if os.fork() == 0:
    signal.alarm(10)
    print(stoker.read_image(sys.argv[1]).shape, flush=True)
    os._exit(0)
os.wait()
"""


def test_a_child_forked_while_plug_ins_load_can_decode(tmp_path):
    (tmp_path / "a.tga").write_bytes(file_of("TGA"))
    assert in_new_python(FORK_WHILE_LOADING, tmp_path / "a.tga").stdout == f"{noise(3).shape}\n"


def test_postscript_is_never_run():
    with pytest.raises(stoker.DecodeError, match="is text"):
        stoker.read_image(file_of("EPS"))
