"""Opening a COCO annotation file of the size of train2017's."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness.workload import Probe, Setting

IMAGES, OBJECTS, CORNERS = 118_287, 860_001, 28


def make_annotations(folder: Path) -> None:
    import numpy as np
    from PIL import Image

    folder.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (640, 480)).save(folder / "0.jpg")
    images = [{"id": i, "file_name": "0.jpg", "width": 640, "height": 480} for i in range(IMAGES)]
    categories = [{"id": i, "name": f"class {i}"} for i in range(1, 81)]
    walks = 240 + np.random.default_rng(0).normal(0, 12, (1000, CORNERS, 2)).cumsum(1)
    outlines = [json.dumps([walk.round(2).ravel().tolist()]) for walk in walks]
    with (folder / "instances.json").open("w") as file:
        file.write(json.dumps({"images": images, "categories": categories})[:-1])
        for i in range(OBJECTS):
            file.write(
                (", " if i else ', "annotations": [')
                + f'{{"segmentation": {outlines[i % len(outlines)]}, "area": 702.1057, '
                f'"iscrowd": 0, "image_id": {i * 7919 % IMAGES}, "category_id": {i % 80 + 1}, '
                f'"bbox": [473.07, 395.93, 38.65, 28.67], "id": {i}}}'
            )
        file.write("]}")


def open_annotations(folder: Path) -> dict[str, float]:
    import psutil

    import stoker
    from benchmarks.harness.process import peak_resident_bytes

    process = psutil.Process()
    before, start = process.memory_info().rss, time.process_time()
    source = stoker.coco(folder / "instances.json", folder)
    seconds = time.process_time() - start
    kept = process.memory_info().rss - before
    del source
    return {
        "MB in the file": (folder / "instances.json").stat().st_size / 1e6,
        "CPU seconds to open it": seconds,
        "MB kept, with the polygons": kept / 1e6,
        "MB at the peak": (peak_resident_bytes(process) - before) / 1e6,
    }


def workloads(setting: Setting) -> list[Probe]:
    from benchmarks.harness import images

    def prepare() -> Callable[[], dict[str, float]]:
        return partial(open_annotations, images.made_once(setting.data / "coco", make_annotations))

    return [Probe("coco-open", f"{OBJECTS:,} polygons on {IMAGES:,} images.", prepare)]
