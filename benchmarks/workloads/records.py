"""TFRecord shards: local and remote training, parsing, many shards, and shuffle quality."""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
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

CLASSES = 1000
RECORDS = 1024  # in a shard of images, which makes it about 100 MB
COPIES = 8
LATENCY = 0.05
SMALL_RECORDS = 200_000
MANY_SHARDS, IN_EACH = 10_000, 1000
SORTED_SHARDS, IN_SORTED_SHARD, MIXED = 1024, 1251, 102_400  # as ImageNet, and its first samples


def shard_in(folder: Path, number: int = 0) -> Path:
    return folder / f"{number:05}.tfrecord"


def write_linked(folder: Path, shards: int, examples: list[dict[str, Any]]) -> None:
    """Links to one shard read like as many shards, and use no more space."""
    from stoker._io.shards import encode_record

    shard_in(folder).write_bytes(b"".join(map(encode_record, examples)))
    for number in range(1, shards):
        os.link(shard_in(folder), shard_in(folder, number))


def write_images(photos: Path, folder: Path) -> None:
    """Squashed to 512x512, and encoded with the defaults of tf.io.encode_jpeg."""
    from PIL import Image

    from benchmarks.harness.images import encode
    from stoker._io.shards import write_manifest

    paths = sorted(photos.glob("*/*.jpg"))
    examples = []
    for number in range(RECORDS):
        with Image.open(paths[number % len(paths)]) as photo:
            file = encode(photo.convert("RGB").resize((512, 512)), "4:2:0", 95, optimize=False)
        examples.append({"image": file, "label": number % CLASSES, "height": 512, "width": 512})
    write_linked(folder, COPIES, examples)
    write_manifest(folder, [shard_in(folder, i).name for i in range(COPIES)], "tfrecord")


def training(pattern: Path | str, threads: int, **source: Any) -> Any:
    import stoker
    from stoker._tools.recipes import apply_recipe

    records = stoker.tfrecords(pattern, classes=CLASSES, **source)
    return apply_recipe(records, "records-randaugment").loader(threads=threads)


def later_epochs(pattern: Path | str, threads: int) -> Iterator[int]:
    return batch_sizes(training(pattern, threads))


def far_away(folder: Path, threads: int) -> Iterator[int]:
    from benchmarks.harness.slow_server import serving

    with serving(folder, LATENCY) as url:
        yield from later_epochs(f"{url}/", threads)


def fetching_cost(folder: Path, threads: int) -> dict[str, float]:
    """The loader's CPU time, apart from the server's, which a bucket would not take."""
    import psutil

    def clocks() -> tuple[float, float]:
        servers = psutil.Process().children()
        return time.process_time(), sum(sum(server.cpu_times()[:2]) for server in servers)

    def costs(batches: Iterator[int]) -> list[float]:
        count = COPIES * RECORDS
        spent = []
        for _ in range(2):  # the first epoch builds the seek index
            before, left = clocks(), count
            while left > 0:
                left -= next(batches)
            spent = [1e6 * (now - then) / count for now, then in zip(clocks(), before, strict=True)]
        return spent

    with empty_cache():
        local, _ = costs(later_epochs(folder, threads))
        remote, server = costs(far_away(folder, threads))
    return {
        "CPU microseconds an image, local": local,
        "CPU microseconds an image, over HTTP": remote,
        "CPU microseconds an image, the server's": server,
    }


def labels_of(shard: Path, batch_size: int) -> Any:
    import stoker

    return stoker.tfrecords(shard).select("label").batch(batch_size).loader(threads=0)


def run_in_peer(module: str, function: str, *arguments: Any) -> Iterator[int]:
    return getattr(importlib.import_module(f"benchmarks.peers.{module}"), function)(*arguments)


tf_data = partial(run_in_peer, "tf_data_records")


def write_tar(shard: Path, folder: Path) -> None:
    command = [sys.executable, "-m", "stoker", "pack", shard, folder, "--format", "tar"]
    subprocess.run(command, check=True, stdout=sys.stderr)


def in_megabytes(batches: Callable[[], Iterator[int]], record_bytes: float) -> Iterator[Any]:
    return (count * record_bytes / 1e6 for count in batches())


def training_contenders(folder: Path, threads: int) -> list[Contender]:
    from benchmarks.harness.images import made_once

    tars = made_once(folder.with_name(f"{folder.name}-tar"), partial(write_tar, shard_in(folder)))
    job = ("training_batches", shard_in(folder), threads, CLASSES)
    peer = partial(tf_data, *job)
    first_epoch = partial(with_empty_cache, partial(training, shard_in(folder), threads))
    return [
        Contender("stoker, first epoch", first_epoch, subject=True),
        Contender(
            "stoker, later epochs", partial(later_epochs, shard_in(folder), threads), subject=True
        ),
        Contender("tf.data", partial(peer, True), "tensorflow"),
        Contender("tf.data, plain bilinear", partial(peer, False), "tensorflow", "not antialiased"),
        Contender(
            "DALI on the CPU", partial(run_in_peer, "dali_records", *job), "dali", "checks no CRC"
        ),
        Contender(
            "WebDataset with torchvision",
            partial(run_in_peer, "webdataset_loader", "training_batches", tars, CLASSES),
            "torchvision",
            "from a tar",
        ),
    ]


def latency_contenders(folder: Path, threads: int) -> list[Contender]:
    def pair(workers: int, note: str) -> list[Contender]:
        far, near = partial(far_away, folder, workers), partial(later_epochs, folder, workers)
        return [
            Contender(f"stoker, over HTTP, {workers} threads", far, note=note, subject=True),
            Contender(f"stoker, local, {workers} threads", near),
        ]

    spare = pair(threads - 1, "a core is left to fetch and serve") if threads > 1 else []
    return [*spare, *pair(threads, "fetching and the server share the workers' cores")]


def parsing_contenders(shard: Path, records: int, batch_size: int) -> list[Contender]:
    def contender(label: str, batches: Callable[[], Iterator[int]], **more: Any) -> Contender:
        return Contender(
            label, partial(in_megabytes, batches, shard.stat().st_size / records), **more
        )

    ours = partial(with_empty_cache, partial(labels_of, shard, batch_size))
    peer = partial(tf_data, "parsed_labels", shard, batch_size)
    return [
        contender("stoker", ours, subject=True, note="scans the shard anew for each pass"),
        contender("tf.data", partial(peer, None), environment="tensorflow"),
        contender("tf.data, 8 MB buffer", partial(peer, 8 << 20), environment="tensorflow"),
    ]


def ten_million(folder: Path) -> dict[str, float]:
    import resource

    import numpy as np
    import psutil

    import stoker
    from benchmarks.harness.process import peak_resident_bytes

    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    seen = np.ones(MANY_SHARDS * IN_EACH, np.uint8)
    process = psutil.Process()
    with empty_cache():
        before, start = process.memory_info().rss, time.perf_counter()
        source = stoker.tfrecords(folder)
        opened = time.perf_counter()
        for label, index in source.shuffle().select("label", "index").batch(4096):
            if not np.array_equal(label, index % IN_EACH):
                raise ValueError("a record has another's label")
            np.add.at(seen, index, 1)
        figures = {
            "Seconds to scan the shards": opened - start,
            "Seconds for a shuffled epoch": time.perf_counter() - opened,
            "Bytes for each record at the peak": (peak_resident_bytes(process) - before)
            / len(seen),
        }
    return figures | {"Records not seen exactly once": int((seen != 2).sum())}


def mixing(folder: Path, tensorflow: Path) -> dict[str, float]:
    import numpy as np

    import stoker

    source = stoker.tfrecords(folder).select("index")

    def ours(**shuffle: Any) -> Any:
        batches = source.shuffle(**shuffle).take(MIXED).batch(1024)
        return np.concatenate([batch.index for batch in batches])

    def theirs(cycle: int, buffer: int) -> Any:
        arguments = map(str, (SORTED_SHARDS, IN_SORTED_SHARD, cycle, buffer, MIXED))
        command = [str(tensorflow), "-m", "benchmarks.peers.tf_data_records", *arguments]
        return np.array(json.loads(subprocess.check_output(command)))

    orders = {
        "stoker, full shuffle": ours(),
        "stoker, 64 lanes of blocks": ours(lanes=64, block=19),  # the default at 110 KB a record
        "stoker, 256 lanes of blocks": ours(lanes=256, block=19),
        "stoker, 64 lanes of shards": ours(block="shard"),
        "tf.data, 16 shards at once, buffer of 10,000": theirs(16, 10_000),
        "tf.data, 64 shards at once, buffer of 10,000": theirs(64, 10_000),
    }
    figures = {}
    for name, order in orders.items():
        classes = order * CLASSES // len(source)
        for samples in (1024, 10_240):
            counts = [len(np.unique(part)) for part in classes.reshape(-1, samples)]
            figures[f"{name}: classes in {samples:,} samples"] = float(np.mean(counts))
    return figures


def workloads(setting: Setting) -> list[Benchmark | Probe]:
    from benchmarks.harness import images
    from benchmarks.harness.environments import python_of

    def pictures() -> Path:
        photos = images.imagenet(setting.data, setting.photos)
        folder = photos.with_name(f"{photos.name}-records")
        return images.made_once(folder, partial(write_images, photos))

    def labels(name: str, shards: int, records: int, **more: Any) -> Path:
        def write(folder: Path) -> None:
            write_linked(folder, shards, [{"label": n, **more} for n in range(records)])

        return images.made_once(setting.data / name, write)

    def small() -> Path:
        return shard_in(labels("small-records", 1, SMALL_RECORDS, values=[0.5] * 16, id=bytes(16)))

    def prepare_mixing() -> Callable[[], dict[str, float]]:
        folder = labels("sorted-records", SORTED_SHARDS, IN_SORTED_SHARD)
        return partial(mixing, folder, python_of("tensorflow", setting.folder))

    return [
        Benchmark(
            "records-randaugment",
            "512x512 JPEG files in TFRecord shards: a random sized crop to 224, RandAugment(2, 5), "
            "one-hot labels, uint8, batches of 128.",
            lambda: training_contenders(pictures(), setting.threads),
            warm_up=RECORDS,
        ),
        Benchmark(
            "records-latency",
            f"records-randaugment from a server that adds {1000 * LATENCY:.0f} ms to each request.",
            lambda: latency_contenders(pictures(), setting.threads),
            warm_up=4 * RECORDS,
            clock="wall",
        ),
        Probe(
            "records-fetching",
            "Where the CPU time of records-latency goes.",
            lambda: partial(fetching_cost, pictures(), setting.threads),
        ),
        Benchmark(
            "records-parsing",
            "Reading those records on one thread, checking their CRCs and parsing out the label.",
            lambda: parsing_contenders(shard_in(pictures()), RECORDS, 128),
            unit="megabytes",
        ),
        Benchmark(
            "records-parsing-small",
            "The same for records of about 150 bytes.",
            lambda: parsing_contenders(small(), SMALL_RECORDS, 4096),
            unit="megabytes",
        ),
        Probe(
            "records-ten-million",
            "Ten million records in ten thousand shards, under a limit of 256 open files.",
            lambda: partial(ten_million, labels("many-records", MANY_SHARDS, IN_EACH)),
        ),
        Probe(
            "records-mixing",
            "How many of 1,000 classes consecutive samples hold, of 1,024 class-sorted shards.",
            prepare_mixing,
        ),
    ]
