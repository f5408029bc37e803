"""What it costs to open a large table."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness.workload import Probe, Setting

ROWS = 1_000_000
CLASSES = 1000


def make_table(folder: Path) -> None:
    """Writes a table of ImageNet-like names. Opening it reads no image, so none is written."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "labels.csv", "w") as file:
        file.write("image,label\n")
        for row in range(ROWS):
            name = f"n{row % CLASSES:08}"
            file.write(f"train/{name}/{name}_{row}.JPEG,{name}\n")


def open_and_split(path: Path) -> dict[str, float]:
    import stoker

    start = time.process_time()
    pipe = stoker.table(path)
    opened = time.process_time()
    parts = pipe.split(0.8, stratify=True)
    end = time.process_time()
    assert [part.num_samples for part in parts] == [ROWS * 4 // 5, ROWS // 5]
    return {
        "CPU-seconds to open it, with the import of pyarrow": opened - start,
        "CPU-seconds for a stratified split": end - opened,
        "CPU-seconds for both": end - start,
    }


def workloads(setting: Setting) -> list[Probe]:
    from benchmarks.harness import images

    def prepare() -> Callable[[], dict[str, float]]:
        folder = images.made_once(setting.data / "million-rows", make_table)
        return partial(open_and_split, folder / "labels.csv")

    return [Probe("table", "A CSV of a million paths in 1,000 classes.", prepare)]
