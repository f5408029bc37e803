"""Builds the benchmark's two image sets from real photographs.

    python -m benchmarks.harness.images OUTPUT [--photos FOLDER]

Smooth or low-quality JPEGs decode several times faster than real ones, so no photograph is ever
enlarged, and the files are held to the statistics of ImageNet's training set.
"""

from __future__ import annotations

import argparse
import importlib.resources
import io
import os
import random
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from PIL import Image, ImageOps, JpegImagePlugin

T = TypeVar("T")
Size = tuple[int, int]

CLASSES = 8
IMAGENET_FILES = 1024
IMAGENET_PIXELS = 202_000
IMAGENET_BITS_PER_PIXEL = 4.35
IMAGENET_SAMPLING = {"4:4:4": 0.76, "4:2:0": 0.20, "4:2:2": 0.02, "grey": 0.02}
# Most files are 500 pixels on their longer side. A few are far smaller or larger.
IMAGENET_SIZES = {
    (500, 375): 0.34, (375, 500): 0.08, (500, 333): 0.17, (333, 500): 0.06, (500, 400): 0.04,
    (500, 357): 0.04, (500, 500): 0.03, (467, 500): 0.02, (400, 300): 0.04, (320, 240): 0.04,
    (250, 188): 0.03, (150, 200): 0.02, (640, 480): 0.04, (800, 600): 0.026, (1024, 768): 0.013,
    (1280, 960): 0.007, (1600, 1200): 0.004,
}  # fmt: skip
PHONE_FILES = 64
PHONE_SIZE = (4032, 3024)
PHONE_QUALITY = 93

MOST_PHOTOS = 200
LEAST_SIDE = 256
SCIKIT_IMAGE_PHOTOS = (
    "astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg",
)  # fmt: skip


@dataclass(frozen=True)
class Statistics:
    files: int
    mean_bytes: float
    mean_pixels: float
    sampling: dict[str, float]
    progressive: int

    @property
    def bits_per_pixel(self) -> float:
        return 8 * self.mean_bytes / self.mean_pixels

    def __str__(self) -> str:
        sampling = ", ".join(f"{share:.0%} {name}" for name, share in self.sampling.items())
        coding = f"{self.progressive} progressive" if self.progressive else "all baseline"
        return (
            f"{self.files:,} files, mean {self.mean_bytes / 1000:,.0f} KB and "
            f"{self.mean_pixels:,.0f} pixels, {self.bits_per_pixel:.2f} bits a pixel, "
            f"{sampling}, {coding}"
        )


def shipped_photos() -> list[Path]:
    """The free photographs that come inside scikit-image's package."""
    folder = Path(str(importlib.resources.files("skimage")), "data")
    return [folder / name for name in SCIKIT_IMAGE_PHOTOS if (folder / name).exists()]


def photo_paths(folder: Path | None) -> list[Path]:
    """The photographs in `folder`, else in the public test files, else scikit-image's."""
    if folder is None and (data := os.environ.get("STOKER_TEST_DATA")):
        folder = Path(data, "large-photos")
    if folder is None:
        return shipped_photos()
    suffixes = Image.registered_extensions()
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in suffixes)


def load_photos(folder: Path | None = None) -> list[Image.Image]:
    paths = photo_paths(folder)
    random.Random(0).shuffle(paths)
    photos = []
    for path in paths:
        try:
            with Image.open(path) as file:
                photo = ImageOps.exif_transpose(file).convert("RGB")
        except OSError as error:
            print(f"Leaving out {path}: {error}", file=sys.stderr)
            continue
        if min(photo.size) >= LEAST_SIDE:
            photo.thumbnail((2048, 2048), Image.Resampling.LANCZOS)
            photos.append(photo)
        if len(photos) == MOST_PHOTOS:
            break
    if not photos:
        sys.exit(f"{folder} holds no photograph of at least {LEAST_SIDE} pixels a side.")
    return photos


def compose(photos: Sequence[Image.Image], size: Size, rng: random.Random) -> Image.Image:
    """A random crop at a random scale, or a mosaic of them where no photograph is large enough."""
    width, height = size
    fitting = [photo for photo in photos if photo.width >= width and photo.height >= height]
    if 4 * len(fitting) < len(photos):
        return mosaic(photos, size, rng)
    photo = rng.choice(fitting)
    scale = rng.uniform(1, min(photo.width / width, photo.height / height))
    left = rng.uniform(0, max(0, photo.width - scale * width))
    top = rng.uniform(0, max(0, photo.height - scale * height))
    right, bottom = min(left + scale * width, photo.width), min(top + scale * height, photo.height)
    return photo.resize(size, Image.Resampling.BICUBIC, box=(left, top, right, bottom))


def mosaic(photos: Sequence[Image.Image], size: Size, rng: random.Random) -> Image.Image:
    width, height = size
    x, y = (width // 2, 0) if width >= height else (0, height // 2)
    image = Image.new("RGB", size)
    image.paste(compose(photos, (x or width, y or height), rng))
    image.paste(compose(photos, (width - x, height - y), rng), (x, y))
    return image


def deal(shares: dict[T, float], count: int, rng: random.Random) -> list[T]:
    """`count` keys in random order, each as often as its share says."""
    keys = [key for key, share in shares.items() for _ in range(round(share * count))]
    keys = (keys + [next(iter(shares))] * count)[:count]
    rng.shuffle(keys)
    return keys


def encode(image: Image.Image, sampling: str, quality: int, optimize: bool) -> bytes:
    file = io.BytesIO()
    if sampling == "grey":
        image.convert("L").save(file, "JPEG", quality=quality, optimize=optimize)
    else:
        image.save(file, "JPEG", quality=quality, subsampling=sampling, optimize=optimize)
    return file.getvalue()


def store(folder: Path, number: int, content: bytes, suffix: str = ".jpg") -> None:
    path = folder / f"class{number % CLASSES}" / f"{number:05}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def like_imagenet(photos: Sequence[Image.Image], files: int) -> Iterator[bytes]:
    rng = random.Random(1)
    sizes, samplings = deal(IMAGENET_SIZES, files, rng), deal(IMAGENET_SAMPLING, files, rng)
    surplus_bits = 0.0
    for size, sampling in zip(sizes, samplings, strict=True):
        # The quality drifts to wherever these photographs give ImageNet's bits a pixel.
        surplus_files = surplus_bits / (IMAGENET_BITS_PER_PIXEL * IMAGENET_PIXELS)
        usual = 96 if sampling == "4:4:4" else rng.randint(85, 96)
        quality = min(100, max(60, round(usual - surplus_files)))
        # Half the files carry Huffman tables of their own, so a decoder cannot build them once.
        content = encode(compose(photos, size, rng), sampling, quality, rng.random() < 0.5)
        surplus_bits += 8 * len(content) - IMAGENET_BITS_PER_PIXEL * size[0] * size[1]
        yield content


def write_imagenet(folder: Path, photos: Sequence[Image.Image]) -> None:
    for number, content in enumerate(like_imagenet(photos, IMAGENET_FILES)):
        store(folder, number, content)


def write_phone(folder: Path, photos: Sequence[Image.Image]) -> None:
    rng = random.Random(2)
    mosaics = [compose(photos, PHONE_SIZE, rng) for _ in range(8)]
    for number in range(PHONE_FILES):
        image = mosaics[number % len(mosaics)]
        # Rolling a mosaic gives new JPEG blocks for a fraction of the cost of composing one.
        cut = rng.randrange(image.width)
        rolled = Image.new("RGB", PHONE_SIZE)
        rolled.paste(image, (cut, 0))
        rolled.paste(image, (cut - image.width, 0))
        store(folder, number, encode(rolled, "4:2:0", PHONE_QUALITY, optimize=False))


def measure(folder: Path) -> Statistics:
    paths = sorted(folder.glob("*/*.jpg"))
    counts = dict.fromkeys(IMAGENET_SAMPLING, 0)
    pixels = progressive = 0
    for path in paths:
        with Image.open(path) as file:
            pixels += file.width * file.height
            progressive += "progressive" in file.info
            code = JpegImagePlugin.get_sampling(file)
            counts["grey" if file.mode == "L" else ("4:4:4", "4:2:2", "4:2:0")[code]] += 1
    files = len(paths)
    sampling = {name: count / files for name, count in counts.items() if count}
    mean_bytes = sum(path.stat().st_size for path in paths) / files
    return Statistics(files, mean_bytes, pixels / files, sampling, progressive)


def resembles_imagenet(found: Statistics) -> bool:
    return (
        abs(found.mean_pixels / IMAGENET_PIXELS - 1) < 0.03
        and abs(found.bits_per_pixel / IMAGENET_BITS_PER_PIXEL - 1) < 0.03
        and all(abs(found.sampling.get(n, 0) - s) < 0.01 for n, s in IMAGENET_SAMPLING.items())
        and not found.progressive
    )


def made_once(folder: Path, write: Callable[[Path], None]) -> Path:
    """Writes a data set unless it is there. An interrupted run leaves no half-made one."""
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        partial = folder.with_name(folder.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        write(partial)
        partial.rename(folder)
    return folder


def cut_from(
    photos: Path | None, folder: Path, write: Callable[[Path, Sequence[Image.Image]], None]
) -> Path:
    if photos is not None:
        origin = zlib.crc32(os.fsencode(photos.resolve()))
        folder = folder.with_name(f"{folder.name}-{origin:08x}")
    return made_once(folder, lambda partial: write(partial, load_photos(photos)))


def imagenet(root: Path, photos: Path | None = None) -> Path:
    folder = cut_from(photos, root / "imagenet", write_imagenet)
    if not resembles_imagenet(found := measure(folder)):
        sys.exit(f"{folder} is unlike ImageNet: {found}. Name sharper photographs.")
    return folder


def multiplied(folder: Path, files: int) -> Path:
    """A longer data set. Each copy has bytes of its own after its end, and so its own index."""

    def write(copies: Path) -> None:
        paths = sorted(folder.glob("*/*"))
        for number in range(max(files, len(paths))):
            path = paths[number % len(paths)]
            store(copies, number, path.read_bytes() + str(number).encode(), path.suffix)

    return made_once(folder.with_name(f"{folder.name}-{files}"), write)


def phone(root: Path, photos: Path | None = None) -> Path:
    return cut_from(photos, root / "phone", write_phone)


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the benchmark's image sets.")
    parser.add_argument("output", type=Path)
    parser.add_argument("--photos", type=Path, help="a folder of photographs to cut them from")
    arguments = parser.parse_args()
    for make in (imagenet, phone):
        folder = make(arguments.output, arguments.photos)
        print(f"{folder}: {measure(folder)}")


if __name__ == "__main__":
    main()
