"""Whole images equal Pillow's, bit for bit."""

import struct

import numpy as np
import pytest
from image_files import (
    HEIGHT,
    WIDTH,
    assert_equals_pillow,
    assert_reads_as,
    bmp,
    noise,
    packed_rows,
    picture,
    pillow_pixels,
    png,
    png_chunk,
    read,
    saved,
)
from PIL import Image, PngImagePlugin

import stoker

SAVED_BY_PILLOW = [
    *[("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")],
    *[("JPEG", "RGB", {"subsampling": sampling}) for sampling in (0, 1)],
    *[("JPEG", mode, {"progressive": True}) for mode in ("L", "RGB", "CMYK")],
    ("JPEG", "RGB", {"keep_rgb": True}),
    ("JPEG", "RGB", {"restart_marker_blocks": 2, "optimize": True}),
    ("MPO", "RGB", {"save_all": True, "append_images": [picture("L")]}),
    *[("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
    *[("PNG", mode, {"transparency": 1}) for mode in ("1", "L", "P")],
    ("PNG", "P", {"transparency": bytes(range(200))}),
    ("PNG", "RGB", {"transparency": tuple(noise(3)[3, 4].tolist())}),
    ("PNG", "RGB", {"save_all": True, "append_images": [picture("L")]}),
    *[("WEBP", m, {"lossless": exact}) for m in ("RGB", "RGBA") for exact in (False, True)],
    *[("WEBP", m, {"save_all": True, "append_images": [picture("L")]}) for m in ("RGB", "RGBA")],
    *[("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "PA", "RGB", "RGBX", "RGBA", "CMYK")],
    *[("TIFF", "RGB", {"compression": c}) for c in ("tiff_lzw", "tiff_deflate", "packbits")],
    *[("TIFF", mode, {"compression": "jpeg"}) for mode in ("L", "RGB", "YCbCr", "CMYK")],
    *[("TIFF", "1", {"compression": c}) for c in ("group3", "group4")],
    ("TIFF", "YCbCr", {"compression": "tiff_lzw"}),
    ("TIFF", "RGB", {"big_tiff": True}),
    ("TIFF", "RGB", {"save_all": True, "append_images": [picture("L")]}),
    *[("BMP", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")],
    *[("GIF", mode, {"interlace": laced}) for mode in ("1", "L", "P") for laced in (False, True)],
    ("GIF", "P", {"transparency": 7, "comment": "a comment"}),
    ("GIF", "P", {"save_all": True, "append_images": [picture("L")], "loop": 0}),
    *[("PPM", mode, {}) for mode in ("1", "L", "RGB")],
]


@pytest.mark.parametrize(("kind", "mode", "options"), SAVED_BY_PILLOW)
def test_what_pillow_saves(kind, mode, options):
    assert_equals_pillow(saved(picture(mode), kind, **options))


def test_ycck_jpeg():
    file = bytearray(saved(picture("CMYK"), "JPEG"))
    file[file.index(b"Adobe") + 11] = 2
    assert_equals_pillow(bytes(file))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation(kind, orientation):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[0x0112] = orientation
    file = saved(picture("RGB"), kind, exif=exif)
    assert_equals_pillow(file, ["rgb"])
    assert_reads_as(file, pillow_pixels(saved(picture("RGB"), kind)), exif=False)


def oriented_elsewhere():
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    exif = Image.Exif()
    exif[0x0112] = 6
    image = picture("RGB")
    yield saved(image, "JPEG", xmp=xmp)
    yield saved(image, "WEBP", xmp=xmp)
    yield png(noise(3), 8, 2, after=png_chunk(b"eXIf", exif.tobytes()[6:]))
    for compressed in (False, True):
        with_xmp, with_profile = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
        with_xmp.add_itxt("XML:com.adobe.xmp", xmp, zip=compressed)
        profile = f"\nexif\n  32\n{exif.tobytes().hex()}\n"
        with_profile.add_text("Raw profile type exif", profile, zip=compressed)
        yield saved(image, "PNG", pnginfo=with_xmp)
        yield saved(image, "PNG", pnginfo=with_profile)


def test_orientation_in_other_places():
    for file in oriented_elsewhere():
        assert read(file).shape == (WIDTH, HEIGHT, 3)
        assert_equals_pillow(file, ["rgb"])


def test_damaged_exif_counts_as_absent():
    file = saved(picture("RGB"), "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\xff")
    assert_reads_as(file, pillow_pixels(saved(picture("RGB"), "JPEG")))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("bits", "color_type", "channels"),
    [(bits, color_type, 1) for bits in (1, 2, 4, 8) for color_type in (0, 3)]
    + [(bits, *kind) for bits in (8, 16) for kind in ((4, 2), (2, 3), (6, 4))],
)
def test_every_kind_of_png(bits, color_type, channels, interlaced):
    values = noise(channels, top=2**bits, dtype=np.uint16)
    palette = png_chunk(b"PLTE", noise(3).tobytes()[: 3 << bits]) if color_type == 3 else b""
    assert_equals_pillow(png(values, bits, color_type, interlaced=interlaced, before=palette))


def test_png_with_surplus_data_or_no_end_chunk():
    file = png(noise(3), 8, 2)
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", WIDTH, HEIGHT - 2, 8, 2, 0, 0, 0))
    assert_equals_pillow(file[:8] + header + file[33:])
    assert_reads_as(file[:-12], noise(3))
    assert_reads_as(file + b"trailing", noise(3))


def bmp_rows(values, bits):
    rows = packed_rows(values, bits)
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))).tobytes()


@pytest.mark.parametrize("height", [HEIGHT, -HEIGHT])
@pytest.mark.parametrize(
    ("bits", "masks"),
    [
        *[(bits, ()) for bits in (1, 4, 8, 16, 24, 32)],
        (16, (0xF800, 0x7E0, 0x1F)),
        (32, (0xFF0000, 0xFF00, 0xFF, 0xFF000000)),
        (32, (0xFF000000, 0xFF0000, 0xFF00, 0xFF)),
    ],
)
def test_every_kind_of_bmp(bits, masks, height):
    if bits <= 8:
        pixels, table = bmp_rows(noise(top=2**bits), bits), noise(4).tobytes()[: 4 << bits]
    else:
        pixels, table = bmp_rows(noise(bits // 8), 8), struct.pack(f"<{len(masks)}I", *masks)
    header = {"compression": 3 if masks else 0, "header_size": 124 if len(masks) == 4 else 40}
    assert_equals_pillow(bmp(pixels, bits, size=(WIDTH, height), table=table, **header))


@pytest.mark.parametrize(("bits", "literal"), [(8, [1, 2, 3, 4, 5, 6]), (4, [0x12, 0x34, 0x56, 0])])
def test_bmp_with_runs(bits, literal):
    rows = [[3, 0x1F, 0, 6, *literal, 0, 0], [2, 7, 0, 2, 3, 1], [4, 9, 0, 0], [9, 0xAB, 0, 1]]
    pixels = b"".join(map(bytes, rows))
    table = noise(4).tobytes()[: 4 << bits]
    assert_equals_pillow(bmp(pixels, bits, size=(9, 4), compression=8 // bits, table=table))


def test_gif_whose_frame_is_not_its_screen():
    for options in ({}, {"transparency": 7}):
        file = saved(picture("P"), "GIF", **options)
        descriptor = b"," + struct.pack("<4H", 0, 0, WIDTH, HEIGHT)
        moved = file.replace(descriptor, b"\0," + struct.pack("<4H", 3, 2, WIDTH, HEIGHT))
        assert read(moved).shape == (HEIGHT + 2, WIDTH + 3, 3)
        assert_equals_pillow(moved)


def gif_of(indices, code_size):
    """Compresses as far as the dictionary lasts, and goes on without clearing it."""
    clear = 1 << code_size
    known = {(index,): index for index in range(clear)}
    codes, run = [(clear, code_size + 1)], ()
    for index in [*indices.flat, None]:
        if (*run, index) not in known:
            codes.append((known[run], min((len(known) + 1).bit_length(), 12)))
            if len(known) + 2 < 4096:
                known[(*run, index)] = len(known) + 2
            run = ()
        run = (*run, index)
    bits = "".join(f"{code:0{width}b}" for code, width in reversed(codes))
    data = int(bits, 2).to_bytes(len(bits) // 8 + 1, "little")
    blocks = [data[start : start + 255] for start in range(0, len(data), 255)]
    size = struct.pack("<2H", *indices.shape[::-1])
    head = b"GIF87a" + size + b"\x87\0\0" + noise(3).tobytes()[:768] + b",\0\0\0\0" + size
    body = b"".join(bytes([len(block)]) + block for block in blocks)
    return head + bytes([0, code_size]) + body + b"\0;"


@pytest.mark.parametrize("code_size", range(2, 12))
def test_gif_of_every_code_size(code_size):
    indices = np.random.default_rng(0).integers(0, min(1 << code_size, 200), (150, 200))
    indices[:9] = 1  # in a run, each code is used as soon as it is defined
    file = gif_of(indices, code_size)
    assert_reads_as(file, indices, "index")
    assert_equals_pillow(file)


def test_webp_whose_first_frame_is_not_its_canvas():
    frame = Image.new("RGBA", (60, 50))
    frame.paste(picture("RGB"), (6, 4))
    assert_equals_pillow(saved(frame, "WEBP", save_all=True, append_images=[frame.rotate(9)]))


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("channels", "largest"), [(1, 1), (1, 6), (1, 255), (3, 100), (3, 255), (3, 1023), (3, 65535)]
)
def test_every_kind_of_pgm_and_ppm(channels, largest, plain):
    values = noise(channels, top=largest + 1, dtype=">u2" if largest > 255 else "u1")
    kind = (2 if channels == 1 else 3) + (0 if plain else 3)
    body = " ".join(map(str, values.flat)).encode() if plain else values.tobytes()
    assert_equals_pillow(f"P{kind} # note\r\n{WIDTH}\t{HEIGHT}\n#\n{largest}\n".encode() + body)


def test_plain_pbm():
    assert_equals_pillow(b"P1\n3 2\n101\n0 # note\n1 1")


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "GIF"])
@pytest.mark.parametrize("mode", ["1", "L", "P"])
def test_masks_keep_their_values(kind, mode):
    file = saved(picture(mode), kind, optimize=False)
    white = 255 if (kind, mode) == ("GIF", "1") else 1  # Pillow saves this as grey
    expected = np.asarray(picture(mode)) * (white if mode == "1" else 1)
    assert_reads_as(file, expected, "index")
    assert_reads_as(file, expected, "index", depth=16)


def test_a_colour_mask_must_be_grey():
    assert_reads_as(saved(picture("L"), "WEBP", lossless=True), picture("L"), "index")
    with pytest.raises(stoker.DecodeError, match="holds colours such as"):
        read(saved(picture("RGB"), "PNG"), "index")
