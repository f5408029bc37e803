"""The CPU's share of the GPU path, which sets that path's rate and can be timed without a GPU."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness.workload import Probe, Setting, empty_cache

PROGRAM = "feed_idle_gpu"  # in benchmarks/cpp
FILES = 8192  # 900 MB, so that reads miss the CPU's caches
BATCH_SIZE = 256
LATER_EPOCHS = 5


def build_program() -> Path:
    from benchmarks.harness.environments import ROOT, NotRunError

    build = ROOT / "build" / "release"
    for arguments in (
        ["-S", ROOT, "-B", build, "-DSTOKER_BENCHMARKS=ON"],
        ["--build", build, "--target", PROGRAM],
    ):
        if subprocess.run(["cmake", *map(str, arguments)], stdout=sys.stderr).returncode:
            raise NotRunError(f"{PROGRAM} does not build")
    return build / PROGRAM


def figures(program: Path, folder: Path, threads: int) -> dict[str, float]:
    import stoker
    from stoker._tools.recipes import apply_recipe

    def epochs(source: stoker.Pipeline, recipe: str, **variables: str) -> list[float]:
        pipe = apply_recipe(source, recipe, BATCH_SIZE)
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            Path(file.name).write_text(pipe.to_json())
            command = [str(program), file.name, str(threads), str(1 + LATER_EPOCHS)]
            return list(
                map(float, subprocess.check_output(command, env=os.environ | variables).split())
            )

    files = stoker.image_folder(folder)
    with empty_cache():
        first, *later = epochs(files, "imagenet-train")
        _, *timm = epochs(files, "timm-recipe")
        _, *cached = epochs(files.cache(), "imagenet-train", STOKER_CACHE_LIMIT="0")
    return {
        "CPU microseconds an image, later epochs": statistics.median(later),
        "The same for timm-recipe": statistics.median(timm),
        "The same from a cache() in the process's own memory": statistics.median(cached),
        "CPU microseconds an image, first epoch, skimmed by the CPU": first,
    }


def workloads(setting: Setting) -> list[Probe]:
    from benchmarks.harness import images

    def prepare() -> Callable[[], dict[str, float]]:
        folder = images.multiplied(images.imagenet(setting.data, setting.photos), FILES)
        return partial(figures, build_program(), folder, setting.threads)

    job = "imagenet-train for a GPU that does nothing. 100,000 a second on 4 cores allow 40 µs."
    return [Probe("gpu-cpu-share", job, prepare)]
