"""`write_image_seeds.py FOLDER` writes the seeds of the image and COCO fuzzers into FOLDER/NAME."""

import itertools
import json
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pycocotools.mask
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/python/formats"))
from image_files import bmp, packed_rows, picture, png, png_chunk, saved, tiff

# Taller than a strip of rows, and with room for each pass of an interlaced image.
HEIGHT, WIDTH = 18, 9
XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
random = np.random.default_rng(0)


def noise(channels: int, bits: int) -> np.ndarray:
    return random.integers(0, 1 << bits, (HEIGHT, WIDTH, channels))


def small(mode: str) -> Image.Image:
    return picture(mode).crop((0, 0, WIDTH, HEIGHT))


def with_plain_rows(file: bytes) -> bytes:
    """The form that png_fuzzer.cpp describes, with one rOWS chunk in place of the IDAT chunks."""
    at = start = file.index(b"IDAT") - 4
    stream = b""
    while file[at + 4 : at + 8] == b"IDAT":
        length = int.from_bytes(file[at : at + 4], "big")
        stream += file[at + 8 : at + 8 + length]
        at += length + 12
    rows = png_chunk(b"rOWS", zlib.decompress(stream))[:-4] + bytes([0, 9, 0, 0])
    return file[:start] + rows + file[at:]


def png_files() -> Iterator[bytes]:
    kinds = [(0, 1, bits) for bits in (1, 2, 4, 8, 16)] + [(3, 1, bits) for bits in (1, 2, 4, 8)]
    kinds += [(*kind, bits) for kind in [(2, 3), (4, 2), (6, 4)] for bits in (8, 16)]
    for (color_type, channels, bits), interlaced in itertools.product(kinds, (False, True)):
        before = png_chunk(b"PLTE", random.bytes(48)) if color_type == 3 else b""
        before += png_chunk(b"tRNS", bytes([0, 1] * 3)) if interlaced else b""
        values = noise(channels, bits)
        yield with_plain_rows(png(values, bits, color_type, interlaced=interlaced, before=before))
    for before in (b"", png_chunk(b"sBIT", b"\x0c")):
        yield with_plain_rows(png(noise(1, 12), 16, 0, before=before))
    yield with_plain_rows(png(noise(2, 8) * [0, 1], 8, 4))

    exif = Image.Exif()
    exif[0x0112] = 6
    as_text = b"\nexif\n32\n" + exif.tobytes().hex().encode()
    for kind, body in [
        (b"eXIf", exif.tobytes()[6:]),
        (b"tEXt", b"Raw profile type exif\0" + as_text),
        (b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(as_text)),
        (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP),
    ]:
        yield with_plain_rows(png(noise(1, 1), 1, 0, before=png_chunk(kind, body)))
    yield saved(small("P"), "PNG")


def bmp_files() -> Iterator[bytes]:
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        yield saved(small(mode), "BMP")
    palette = random.bytes(64)
    for bits, height in itertools.product((2, 4, 16, 32), (3, -3)):
        yield bmp(random.bytes(108), bits, size=(WIDTH, height), table=palette[: 4 << bits])
    for bits, masks in [(16, (0xF800, 0x7E0, 0x1F, 0)), (32, (0xFF, 0xFF00, 0xFF0000, 0xFF << 24))]:
        for compression, header_size in [(3, 40), (6, 40), (3, 124)]:
            layout = {"compression": compression, "header_size": header_size}
            table = struct.pack("<4I", *masks)
            yield bmp(random.bytes(108), bits, size=(WIDTH, 3), table=table, **layout)
    runs = bytes([3, 1, 0, 4, 1, 2, 0, 0, 0, 0, 0, 2, 1, 1, 5, 7, 0, 0]) * 3 + bytes([0, 1])
    for bits, compression in [(8, 1), (4, 2)]:
        yield bmp(runs, bits, size=(WIDTH, 8), compression=compression, table=palette)
    yield b"BM" + struct.pack("<8xIIHHHH", 32, 12, WIDTH, 3, 1, 1) + random.bytes(18)  # OS/2


def pnm_files() -> Iterator[bytes]:
    size = f"\n# a comment\n{WIDTH} {HEIGHT}\n"
    yield f"P1{size}{''.join(map(str, noise(1, 1).flat))}".encode()
    yield saved(small("1"), "PPM")
    for (kind, channels), bits in itertools.product([(2, 1), (3, 3)], (4, 8, 10, 16)):
        values, header = noise(channels, min(bits, 12)), f"{size}{(1 << bits) - 1}\n"
        yield f"P{kind}{header}{' '.join(map(str, values.flat))}\n".encode()
        yield f"P{kind + 3}{header}".encode() + packed_rows(values, 8 if bits < 9 else 16).tobytes()


def tiff_files() -> Iterator[bytes]:
    for mode in ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr", "LAB"):
        yield saved(small(mode), "TIFF")
    for compression in ("tiff_lzw", "packbits", "jpeg"):
        yield saved(small("RGB"), "TIFF", compression=compression)
    yield saved(small("1"), "TIFF", compression="group4")
    yield saved(small("L"), "TIFF", tiffinfo={700: XMP})

    tiled = {"tile": (16, 16), "compression": "zlib"}
    layouts = itertools.cycle([{"rowsperstrip": 5}, {"byteorder": ">"}, tiled, {"bigtiff": True}])
    for dtype in ("u1", "u2", "u4", "i1", "i2", "i4", "i8", "f2", "f4", "f8"):
        values = (noise(5, 7)[:, :3] / (127 if dtype[0] == "f" else 1)).astype(dtype)
        yield tiff(values[..., 0], photometric="miniswhite", **next(layouts))
        yield tiff(values[..., :4], photometric="rgb", extrasamples=[1], **next(layouts))
        planes = values.transpose(2, 0, 1)
        yield tiff(planes[:3], photometric="rgb", planarconfig="separate", **next(layouts))
    deep = noise(5, 12)[:4, :3].astype("u2")
    yield tiff(deep, photometric="minisblack", planarconfig="contig")
    yield tiff(deep, photometric="separated", planarconfig="contig", extrasamples=[2])
    yield tiff(deep[..., :3], photometric="cielab")
    yield tiff(deep[..., 0], extratags=[(281, "H", 1, 4095)])
    yield tiff(deep, photometric="minisblack")
    for axes, options in [("YXC", {}), ("CYX", {"imagej": True}), ("CYX", {"ome": True})]:
        yield tiff(deep[:2], photometric="minisblack", metadata={"axes": axes}, **options)
    eight_bits = struct.pack("<HHIH", 258, 3, 1, 8)
    for bits in (2, 4, 12):
        wide = tiff(noise(1, 8)[..., 0].astype("u1")) + bytes(HEIGHT * WIDTH)
        yield wide.replace(eight_bits, struct.pack("<HHIH", 258, 3, 1, bits))


def gif_files() -> Iterator[bytes]:
    for image in (small("1"), small("P"), small("RGB").quantize(4), picture("1")):
        yield saved(image, "GIF", interlace=False, comment=b"a comment")
        yield saved(image, "GIF", interlace=True, transparency=1)
    # Two by two pixels in 12-bit codes, which Pillow does not write.
    yield (
        b"GIF89a\2\0\2\0\x80\0\0\0\0\0\xff\xff\xff!\xf9\4\1\0\0\0\0,\0\0\0\0\2\0\2\0\0"
        b"\x0b\x09\0\x08\0\1\x10\0\0\x10\x80\0;"
    )


def coco_files() -> Iterator[bytes]:
    runs = pycocotools.mask.encode(np.asfortranarray(random.random((17, 23)) < 0.05, np.uint8))
    segmentations = [
        {"size": [17, 23], "counts": runs["counts"].decode()},
        {"size": [5, 4], "counts": [3, 4, 0, 2, 11]},
        [[2, 1, 20.5, 3, 9.25, 16], [-4, -3, 30, 8, 11, 40, 1e1, float("nan")]],
        [1, 1, 9, 1, "9", 9, None, 2],
        [],
    ]
    for segmentation in segmentations:
        yield json.dumps(segmentation).encode()
        found = {"image_id": "a", "category_id": 2**60, "iscrowd": False, "area": float("inf")}
        file = {
            "images": [{"id": "a", "coco_url": "x/val/\xe9.jpg", "width": 23, "height": 17}],
            "annotations": [
                {**found, "segmentation": segmentation},
                {**found, "bbox": [1, 2, 3, -4], "keypoints": [1, 2, 2], "more": [{"a": "b"}]},
            ],
            "categories": [{"id": 1, "name": "cat", "supercategory": "pet", "keypoints": ["ear"]}],
        }
        yield json.dumps(file).encode("utf-8" if segmentation else "utf-16")


def yolo_files() -> Iterator[bytes]:
    """The first byte chooses the format, as in yolo_fuzzer.cpp."""
    texts = (
        "0 0.5 0.5 0.2 0.2\r\n2.0,.1,1e-1,nan,0.3 # a note\n",
        "\ufeff1\xa00,1 0,1 0,9 0,1 0,5 0,8\n\x1a",
        "0 0.5 0.5 0.2 0.2 0.4 0.4 -1 -1\n",
        "0 0.5 0.5 0.2 0.2 0.4 0.4 2 0 0 0\n",
    )
    for choice, text, encoding in itertools.product((0, 1, 4, 10), texts, ("utf-8", "utf-16")):
        yield bytes([choice]) + text.encode(encoding)


def voc_files() -> Iterator[bytes]:
    box = "<bndbox><xmin>1</xmin><ymin>2,5</ymin><xmax>9</xmax><ymax>1e1</ymax></bndbox>"
    text = (
        "<annotation><filename>a.jpg</filename><source><database>VOC2007</database></source>"
        "<size><width>23</width><height>17</height></size>\n<object><name>\u72d7&amp;</name>"
        f"<difficult>true</difficult><truncated>1</truncated>{box}<part>{box}</part></object>"
        "</annotation>"
    )
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "gbk"):
        yield f'<?xml version="1.0" encoding="{encoding}"?>{text}'.encode(encoding)
    yield f'<!DOCTYPE a [<!ENTITY b "c">]>{text}'.encode()


def with_choices(files: Iterator[bytes]) -> Iterator[bytes]:
    """Each file in each colour mode, followed by the `Choices` of image_check.h."""
    for file, color in itertools.product(files, range(5)):
        depth, background, *crop = random.bytes(6)
        yield file + bytes([color, depth, random.choice([0, 0, 12]), background, *crop])


def main(folder: Path) -> None:
    for name, seeds in {
        "png": with_choices(png_files()),
        "bmp": with_choices(bmp_files()),
        "pnm": with_choices(pnm_files()),
        "tiff": with_choices(tiff_files()),
        "gif": with_choices(gif_files()),
        "coco": coco_files(),
        "yolo": yolo_files(),
        "voc": voc_files(),
    }.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / name / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
