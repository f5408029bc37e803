"""imagenet-train on PNG and WebP files with cache(), beside the same images as JPEG files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness.workload import Benchmark, Contender, Setting, batch_sizes

FILES = 512
SAVE_OPTIONS: dict[str, dict[str, Any]] = {"png": {}, "webp": {"quality": 90}}


def convert(photos: Path, folder: Path) -> None:
    from PIL import Image

    for path in sorted(photos.glob("*/*.jpg"), key=lambda path: path.name)[:FILES]:
        for kind in ("jpg", *SAVE_OPTIONS):
            target = (folder / kind / path.relative_to(photos)).with_suffix(f".{kind}")
            target.parent.mkdir(parents=True, exist_ok=True)
            if kind == "jpg":
                target.write_bytes(path.read_bytes())
                continue
            with Image.open(path) as image:
                image.save(target, **SAVE_OPTIONS[kind])


def later_epochs(folder: Path, threads: int, is_cached: bool) -> Iterator[int]:
    import stoker
    from stoker._tools.recipes import apply_recipe

    source = stoker.image_folder(folder)
    pipe = apply_recipe(source.cache() if is_cached else source, "imagenet-train")
    return batch_sizes(pipe.loader(threads=threads))


def contenders(setting: Setting) -> list[Contender]:
    from benchmarks.harness import images

    photos = images.imagenet(setting.data, setting.photos)
    folder = images.made_once(photos.with_name(f"{photos.name}-formats"), partial(convert, photos))

    def contender(label: str, kind: str, is_cached: bool) -> Contender:
        run = partial(later_epochs, folder / kind, setting.threads, is_cached)
        return Contender(label, run, subject=is_cached)

    return [
        contender("PNG with cache()", "png", True),
        contender("WebP with cache()", "webp", True),
        contender("JPEG", "jpg", False),
        contender("PNG", "png", False),
        contender("WebP", "webp", False),
    ]


def workloads(setting: Setting) -> list[Benchmark]:
    return [
        Benchmark(
            "cached-formats",
            "Later epochs of imagenet-train in stoker, on the same images in three formats.",
            partial(contenders, setting),
            warm_up=2 * FILES,
        )
    ]
