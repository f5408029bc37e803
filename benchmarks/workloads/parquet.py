"""imagenet-train from Hugging Face's Parquet, and what a large data set costs to start."""

from __future__ import annotations

import concurrent.futures
import dataclasses
import itertools
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness.workload import (
    Benchmark,
    Contender,
    Probe,
    Setting,
    batch_sizes,
    empty_cache,
    with_empty_cache,
)
from benchmarks.peers.job import Job
from benchmarks.workloads.imagenet import first_epoch, later_epochs, peer

# The options of pyarrow that give each writer's pages.
WRITERS: dict[str, dict[str, Any]] = {
    "plain": {  # `datasets` 5
        **{"compression": "none", "use_dictionary": False, "write_page_index": True},
        "use_content_defined_chunking": {"min_chunk_size": 256 << 10, "max_chunk_size": 1 << 20},
    },
    "Snappy": {"row_group_size": 100},  # `datasets` 2 and 3
    "zstd": {  # Polars
        **{"compression": "zstd", "compression_level": 3, "use_dictionary": False},
        **{"write_page_index": True, "write_batch_size": 1},
    },
}
LARGE_BYTES = 10 * 10**9
BATCHES_DECODED = 100  # enough to fill the page cache
ROWS_READ = 10_000  # enough to reach every row group
SMALL_ROWS = 50_000
SMALL_FILE_BYTES = 1000


def write_shard(folder: Path, files: list[bytes], labels: list[int], writer: str) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    classes = {"_type": "ClassLabel", "names": [str(n) for n in range(max(labels) + 1)]}
    features = {"image": {"_type": "Image"}, "label": classes}
    features["text"] = {"_type": "Value", "dtype": "string"}
    images = [{"bytes": file, "path": f"{row}.jpg"} for row, file in enumerate(files)]
    texts = [f"A caption of the usual length, for the image in row {n}." for n in range(len(files))]
    table = pa.table(
        {"image": images, "label": labels, "text": texts},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pq.write_table(table, folder / "train.parquet", **WRITERS[writer])


def converted(job: Job, writer: str) -> Job:
    from benchmarks.harness.images import made_once

    def write(folder: Path) -> None:
        paths, labels = zip(*job.files(), strict=True)
        write_shard(folder, [Path(path).read_bytes() for path in paths], list(labels), writer)

    folder = made_once(job.folder.with_name(f"{job.folder.name}-parquet-{writer}"), write)
    return dataclasses.replace(job, folder=folder)


def open_loader(job: Job) -> Any:
    import stoker
    from stoker._tools.recipes import apply_recipe

    pipe = apply_recipe(stoker.huggingface(job.folder), "imagenet-train", job.batch_size)
    return pipe.loader(threads=job.threads)


def from_parquet(job: Job) -> Iterator[int]:
    return batch_sizes(open_loader(job))


def first_from_parquet(job: Job) -> Iterator[int]:
    return with_empty_cache(partial(open_loader, job))


def contenders(job: Job) -> list[Contender]:
    library = partial(peer, environment="datasets", module="datasets_loader")
    plain, note = converted(job, "plain"), "converted first to Arrow"
    return [
        *(
            Contender(f"stoker, {name}", partial(from_parquet, converted(job, name)), subject=True)
            for name in WRITERS
        ),
        Contender("stoker, the folder", partial(later_epochs, job)),
        Contender("stoker, plain, first epoch", partial(first_from_parquet, plain), subject=True),
        Contender("stoker, the folder, first epoch", partial(first_epoch, job)),
        library("datasets with Pillow", job=plain, note=note, pillow=True),
        library("datasets with torchvision's decoder", job=plain, note=note, pillow=False),
    ]


def link_copies(shard: Path, folder: Path, count: int) -> None:
    for number in range(count):
        os.link(shard, folder / f"train-{number:05}-of-{count:05}.parquet")


def read_shuffled(job: Job) -> int:
    """Reads rows from all over the data set, and returns the peak memory. It decodes no image."""
    import psutil

    import stoker
    from benchmarks.harness.process import peak_resident_bytes

    pipe = stoker.huggingface(job.folder, kinds={"image": "bytes"}, columns=["text"])
    with pipe.shuffle().take(ROWS_READ).batch(64).loader(threads=job.threads) as loader:
        assert sum(len(batch[0]) for batch in loader) == ROWS_READ
    return peak_resident_bytes(psutil.Process())


def start_large(job: Job) -> tuple[float, float, int]:
    """Returns the seconds and the CPU-seconds until the first batch, and the peak memory."""
    import psutil

    import stoker  # noqa: F401
    from benchmarks.harness.process import peak_resident_bytes

    start, cpu_start = time.perf_counter(), time.process_time()
    with open_loader(job) as loader:
        batches = iter(loader)
        next(batches)
        seconds = time.perf_counter() - start, time.process_time() - cpu_start
        for _ in itertools.islice(batches, BATCHES_DECODED):
            pass
    return *seconds, peak_resident_bytes(psutil.Process())


def on_copies(job: Job, count: int, measure: Callable[[Job], Any]) -> Any:
    """Measures in a new process, with an empty cache, on hard links to the job's one shard."""
    spawning = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory(dir=job.folder.parent) as folder, empty_cache():
        link_copies(job.folder / "train.parquet", Path(folder), count)
        with concurrent.futures.ProcessPoolExecutor(1, spawning) as process:
            return process.submit(measure, dataclasses.replace(job, folder=Path(folder))).result()


def large(jobs: dict[str, Job], small: Job) -> dict[str, float]:
    figures = {}
    for name, job in jobs.items():
        count = -(-LARGE_BYTES // (job.folder / "train.parquet").stat().st_size)
        seconds, cpu_seconds, peak = on_copies(job, count, start_large)
        figures[f"Seconds from the call to the first batch, {name}"] = seconds
        figures[f"CPU-seconds until then, {name}"] = cpu_seconds
        figures[f"Peak MB of the process, Python and all batches included, {name}"] = peak / 1e6
    few, many = (on_copies(small, count, read_shuffled) for count in (8, 80))
    figures["Bytes of memory for each row, from 400,000 rows to 4 million"] = (many - few) / (
        72 * SMALL_ROWS
    )
    return figures


def workloads(setting: Setting) -> list[Benchmark | Probe]:
    from benchmarks.harness import images

    def job() -> Job:
        return Job(images.imagenet(setting.data, setting.photos), True, 64, setting.threads)

    def write_small(folder: Path) -> None:
        files = [os.urandom(SMALL_FILE_BYTES) for _ in range(SMALL_ROWS)]
        write_shard(folder, files, [row % 1000 for row in range(SMALL_ROWS)], "plain")

    def prepare() -> Callable[[], dict[str, float]]:
        small = images.made_once(setting.data / "small-rows-parquet", write_small)
        jobs = {name: converted(job(), name) for name in WRITERS}
        return partial(large, jobs, dataclasses.replace(job(), folder=small))

    return [
        Benchmark(
            "parquet",
            "imagenet-train from Parquet: plain pages as `datasets` writes them, Snappy dictionary "
            "pages as its older releases did, and zstd pages as Polars does.",
            lambda: contenders(job()),
            warm_up=images.IMAGENET_FILES,
        ),
        Probe(
            "parquet-start",
            "10 GB of Parquet, as links to one shard in the page cache, with an empty disk cache: "
            f"{BATCHES_DECODED} batches of imagenet-train. The bytes a row are for small rows with "
            "captions, left undecoded.",
            prepare,
        ),
    ]
