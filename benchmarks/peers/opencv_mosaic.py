"""Mosaic loaders on OpenCV, with no framework around them. Labels are parsed once, beforehand."""

import random
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from benchmarks.peers.job import Job

SIDE = 640
ZOOM = (0.5, 1.5)
SHIFT = 0.1
HUE, SATURATION, VALUE = 0.015, 0.7, 0.4
GRAY = 114
LEAST_VISIBLE, LEAST_SIDE = 0.1, 2
CORNERS = ((True, True), (False, True), (True, False), (False, False))  # is left, is above
LEVELS = np.arange(256, dtype=np.float32)

# A path, and rows of a class and a box's corners, as fractions.
Item = tuple[str, np.ndarray]
Loader = Callable[[list[Item], np.ndarray], np.ndarray]


def read_items(job: Job) -> list[Item]:
    items = []
    for image in sorted((job.folder / "images").iterdir()):
        rows = np.loadtxt(job.folder / "labels" / f"{image.stem}.txt", np.float32, ndmin=2)
        centres, sides = rows[:, 1:3], rows[:, 3:]
        items.append(
            (str(image), np.hstack([rows[:, :1], centres - sides / 2, centres + sides / 2]))
        )
    return items


def placed(rows: np.ndarray, x: float, y: float, width: float, height: float) -> np.ndarray:
    return rows * (1, width, height, width, height) + (0, x, y, x, y)


def finish(image: np.ndarray, parts: list[np.ndarray], out: np.ndarray) -> np.ndarray:
    """Writes the image with its HSV jitter and flip, and returns the boxes that are left."""
    hue, saturation, value = (random.uniform(-most, most) for most in (HUE, SATURATION, VALUE))
    tables = [(LEVELS + 180 * hue) % 180, LEVELS * (1 + saturation), LEVELS * (1 + value)]
    table = np.dstack(tables).clip(0, 255).astype(np.uint8)
    cv2.cvtColor(image, cv2.COLOR_RGB2HSV, dst=image)
    cv2.LUT(image, table, dst=image)
    flips = random.random() < 0.5
    cv2.cvtColor(image, cv2.COLOR_HSV2RGB, dst=image if flips else out)
    if flips:
        cv2.flip(image, 1, dst=out)

    rows = np.concatenate(parts)
    areas = (rows[:, 3:] - rows[:, 1:3]).prod(1)
    rows[:, 1:] = rows[:, 1:].clip(0, SIDE)
    sides = rows[:, 3:] - rows[:, 1:3]
    rows = rows[(sides.min(1) >= LEAST_SIDE) & (sides.prod(1) >= LEAST_VISIBLE * areas)]
    if flips:
        rows[:, [1, 3]] = SIDE - rows[:, [3, 1]]
    return rows


def draw_middle() -> tuple[float, float]:
    return SIDE * (0.5 + random.uniform(-SHIFT, SHIFT)), SIDE * (
        0.5 + random.uniform(-SHIFT, SHIFT)
    )


def tuned() -> Loader:
    """Follows stoker's plan: a corner that is out of view is not read, and nothing is warped."""
    frame = np.empty((SIDE, SIDE, 3), np.uint8)

    def load(items: list[Item], out: np.ndarray) -> np.ndarray:
        zoom = random.uniform(*ZOOM)
        x, y = (round(at + zoom * SIDE * random.uniform(-0.5, 0.5)) for at in draw_middle())
        frame.fill(GRAY)
        parts = []
        for (path, rows), (is_left, is_above) in zip(items, CORNERS, strict=True):
            if (x <= 0 if is_left else x >= SIDE) or (y <= 0 if is_above else y >= SIDE):
                continue
            image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
            scale = zoom * SIDE / max(image.shape[:2])
            height, width = (round(side * scale) for side in image.shape[:2])
            left, top = x - width * is_left, y - height * is_above
            parts.append(placed(rows, left, top, width, height))
            shown = np.clip([top, top + height, left, left + width], 0, SIDE)
            source = ((shown - (top, top, left, left)) / scale).round().astype(int)
            crop = image[source[0] : source[1], source[2] : source[3]]
            place = frame[shown[0] : shown[1], shown[2] : shown[3]]
            if crop.size and place.size:
                cv2.resize(crop, place.shape[1::-1], dst=place)
        return finish(frame, parts, out)

    return load


def canvas() -> Loader:
    """The method of YOLOX, with its buffers reused."""
    large = np.empty((2 * SIDE, 2 * SIDE, 3), np.uint8)
    frame = np.empty((SIDE, SIDE, 3), np.uint8)

    def load(items: list[Item], out: np.ndarray) -> np.ndarray:
        x, y = (round(SIDE * random.uniform(0.5, 1.5)) for _ in "xy")
        zoom = random.uniform(*ZOOM)
        shift_x, shift_y = (at - zoom * SIDE for at in draw_middle())
        large.fill(GRAY)
        parts = []
        for (path, rows), (is_left, is_above) in zip(items, CORNERS, strict=True):
            image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
            height, width = (round(side * SIDE / max(image.shape[:2])) for side in image.shape[:2])
            image = cv2.resize(image, (width, height))
            left, top = x - width * is_left, y - height * is_above
            a, b, c, d = np.clip([top, top + height, left, left + width], 0, 2 * SIDE)
            large[a:b, c:d] = image[a - top : b - top, c - left : d - left]
            start = zoom * left + shift_x, zoom * top + shift_y
            parts.append(placed(rows, *start, zoom * width, zoom * height))
        matrix = np.array([[zoom, 0, shift_x], [0, zoom, shift_y]])
        cv2.warpAffine(large, matrix, (SIDE, SIDE), dst=frame, borderValue=(GRAY,) * 3)
        return finish(frame, parts, out)

    return load


def albumentations() -> Loader:
    import albumentations as A

    boxes = A.BboxParams("albumentations", ["labels"], min_visibility=LEAST_VISIBLE, clip=True)
    work = A.Compose(
        [
            A.Mosaic(target_size=(SIDE, SIDE), cell_shape=(SIDE, SIDE), fill=GRAY, p=1),
            A.Affine(
                scale=ZOOM, translate_percent=(-SHIFT, SHIFT), keep_ratio=True, fill=GRAY, p=1
            ),
            A.HueSaturationValue(3, 70, 40, p=1),
            A.HorizontalFlip(),
        ],
        boxes,
    )

    def load(items: list[Item], out: np.ndarray) -> np.ndarray:
        first, *others = (
            {
                "image": cv2.imread(path, cv2.IMREAD_COLOR_RGB),
                "bboxes": rows[:, 1:].clip(0, 1),
                "labels": rows[:, 0],
            }
            for path, rows in items
        )
        result = work(**first, mosaic_metadata=others)
        out[:] = result["image"]
        return np.column_stack([result["labels"], SIDE * np.reshape(result["bboxes"], (-1, 4))])

    return load


def batches(job: Job, method: str) -> Iterator[int]:
    cv2.setNumThreads(0)
    load = {"tuned": tuned, "canvas": canvas, "albumentations": albumentations}[method]()
    items = read_items(job)
    images = np.empty((job.batch_size, SIDE, SIDE, 3), np.uint8)
    while True:
        random.shuffle(items)
        for first in range(0, len(items), job.batch_size):
            own = items[first : first + job.batch_size]
            targets = [
                load(random.sample([item, *random.choices(items, k=3)], 4), out)
                for item, out in zip(own, images, strict=False)
            ]
            yield len(targets)
