"""Makes image files, and reads them as Pillow does."""

import io
import struct
import warnings
import zlib

import numpy as np
import tifffile
from PIL import Image, ImageOps

import stoker

PILLOW_MODES = {"rgb": "RGB", "gray": "L", "rgba": "RGBA"}
HEIGHT, WIDTH = 35, 45


def noise(*channels, top=256, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, top, (HEIGHT, WIDTH, *channels)).astype(dtype)


def picture(mode):
    if mode == "1":
        return Image.fromarray(noise() > 127)
    if mode == "RGBX":  # anything but padding in the fourth byte would be a band
        return picture("RGB").convert(mode)
    image = Image.frombytes(mode, (WIDTH, HEIGHT), noise(Image.getmodebands(mode)).tobytes())
    if mode in ("P", "PA"):
        image.putpalette(noise(3).tobytes()[:768])
    return image


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def pillow_pixels(file, color="rgb"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
        return np.atleast_3d(image.convert(PILLOW_MODES[color]))


def read(file, color="rgb", **options):
    return np.atleast_3d(stoker.read_image(file, color=color, **options))


def assert_reads_as(file, expected, color="rgb", **options):
    np.testing.assert_array_equal(read(file, color, **options), np.atleast_3d(expected))


def assert_equals_pillow(file, colors=tuple(PILLOW_MODES)):
    for color in colors:
        assert_reads_as(file, pillow_pixels(file, color), color)


def packed_rows(values, bits):
    """Rows of samples as bytes, most significant bit first."""
    digits = values.reshape(len(values), -1, 1).astype(np.uint32) >> np.arange(bits)[::-1] & 1
    return np.packbits(digits.reshape(len(values), -1), axis=1)


def png_chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_of_stream(size, bits, color_type, stream, *, interlaced=False, before=b"", after=b""):
    header = struct.pack(">IIBBBBB", *size, bits, color_type, 0, 0, interlaced)
    pieces = b"".join(png_chunk(b"IDAT", stream[i : i + 999]) for i in range(0, len(stream), 999))
    body = png_chunk(b"IHDR", header) + before + pieces + after + png_chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + body


def png(values, bits, color_type, *, interlaced=False, **chunks):
    """A PNG of kinds that Pillow cannot write, with each of the five filters in turn."""
    adam7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4)]
    adam7 += [(0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
    step = max(np.atleast_3d(values).shape[2] * bits // 8, 1)
    filtered = b""
    for x, y, across, down in adam7 if interlaced else [(0, 0, 1, 1)]:
        rows = packed_rows(values[y::down, x::across], bits).astype(int)
        rows = np.pad(rows, ((1, 0), (step, 0)))
        left, up, corner = rows[1:, :-step], rows[:-1, step:], rows[:-1, :-step]
        near = np.stack([left, up, corner])
        paeth = np.choose(abs(left + up - corner - near).argmin(axis=0), near)
        predictions = [0 * up, left, up, (left + up) // 2, paeth]
        for i, row in enumerate(rows[1:, step:]):
            filtered += bytes([i % 5]) + (row - predictions[i % 5][i]).astype(np.uint8).tobytes()
    size = values.shape[1::-1]
    stream = zlib.compress(filtered)
    return png_of_stream(size, bits, color_type, stream, interlaced=interlaced, **chunks)


def bmp(pixels, bits, *, size=(WIDTH, HEIGHT), compression=0, table=b"", header_size=40):
    """`table` follows the usual 40 bytes of header: a palette, or channel masks."""
    info = struct.pack("<IiiHHI20x", header_size, *size, 1, bits, compression) + table
    info = info.ljust(header_size, b"\0")
    return b"BM" + struct.pack("<8xI", 14 + len(info)) + info + pixels
