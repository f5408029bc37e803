"""A file that cannot be read gets an error with its name and the cause, quickly and quietly."""

import gzip
import struct
import subprocess
import sys
import zlib

import pytest
from image_files import HEIGHT, WIDTH, bmp, picture, png_of_stream, read, saved

import stoker

KINDS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM"]

NOT_IMAGES = {
    "is empty": b"",
    "4,096 bytes of zeros": bytes(4096),
    "web page": b"\xef\xbb\xbf\r\n<!DOCTYPE html><title>404 Not Found</title>",
    "XML document": b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>',
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "HEIC image": b"\0\0\0\x18ftypheic" + bytes(20),
    "AVIF image": b"\0\0\0\x1cftypavif" + bytes(20),
    "JPEG XL image": b"\0\0\0\x0cJXL \r\n\x87\n" + bytes(20),
    "SVG image": b'<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"/>',
    "PDF document": b"%PDF-1.7\n",
    "gzip": gzip.compress(b"pixels"),
    "is text": b"BMW 3 series, seen from the front\n",
    "starts with the bytes 01020304": bytes(range(1, 99)),
}


@pytest.mark.parametrize("cause", NOT_IMAGES)
def test_other_files_are_told_what_they_are(tmp_path, cause):
    path = tmp_path / "cat.jpg"
    path.write_bytes(NOT_IMAGES[cause])
    with pytest.raises(stoker.DecodeError, match=rf"cat\.jpg: .*{cause}"):
        stoker.read_image(path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_file_says_where_it_ends(kind, capfd):
    file = saved(picture("RGB"), kind)[:1100]
    with pytest.raises(stoker.DecodeError, match="ends after 1,100 bytes"):
        read(file)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", KINDS)
def test_max_pixels(kind):
    file = saved(picture("RGB"), kind)
    assert read(file, max_pixels=WIDTH * HEIGHT).shape == (HEIGHT, WIDTH, 3)
    with pytest.raises(stoker.DecodeError, match=f"claims {WIDTH} x {HEIGHT} pixels.*max_pixels"):
        read(file, max_pixels=WIDTH * HEIGHT - 1)


def claiming_a_side_of(side):
    def resized(kind, layout, order=(HEIGHT, WIDTH), **options):
        file = saved(picture("RGB"), kind, **options)
        return file.replace(struct.pack(layout, *order), struct.pack(layout, side, side))

    yield resized("JPEG", ">HH")
    yield resized("JPEG", ">HH", progressive=True)
    yield resized("JPEG", ">HH", progressive=True).replace(b"\xff\xc2", b"\xff\xca")  # arithmetic
    yield resized("WEBP", "<HH", (WIDTH, HEIGHT))
    yield resized("GIF", "<HH", (WIDTH, HEIGHT))
    yield png_of_stream((side, side), 16, 6, zlib.compress(bytes(99)))
    yield bmp(bytes(99), 24, size=(side, side))
    yield bmp(b"\5\0\0\1", 8, size=(side, side), compression=1, table=bytes(1024))
    yield f"P3 {side} {side} 255 1 2 3".encode()
    tiff = saved(picture("RGB"), "TIFF", compression="tiff_lzw")
    for tag, value in ((256, WIDTH), (257, HEIGHT), (278, HEIGHT)):
        tiff = tiff.replace(*(struct.pack("<HHIH", tag, 3, 1, n) for n in (value, side)))
    yield tiff


MEASURE_REFUSALS = """
import pathlib, re, sys, stoker
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
before = peak()
for path in sys.argv[1:]:
    try:
        stoker.read_image(path)
        sys.exit(f"{path} was read")
    except stoker.DecodeError:
        pass
print((peak() - before) // 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_small_file_that_claims_a_large_image_costs_little_memory(tmp_path):
    for i, file in enumerate([*claiming_a_side_of(13_000), *claiming_a_side_of(65_500)]):
        (tmp_path / str(i)).write_bytes(file)
    command = [sys.executable, "-c", MEASURE_REFUSALS, *tmp_path.iterdir()]
    megabytes = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    assert int(megabytes) < 60  # one such image has 500
