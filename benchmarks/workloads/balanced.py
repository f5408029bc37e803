"""Batches from arrays in memory: large rows, small rows, and ever more of them."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.harness.workload import Benchmark, Contender, Probe, Setting, batch_sizes

CLASSES_PER_BATCH, EXAMPLES_PER_CLASS = 16, 4
BATCH_SIZE = CLASSES_PER_BATCH * EXAMPLES_PER_CLASS
PICTURE = (300, 300, 3)
CLASSES = 32
PICTURES = {"uint8": 1536, "float32": 384}  # 415 MB, which is far beyond the caches
SMALL_ROWS = {"pictures": ((32, 32, 3), "uint8"), "floats": ((64,), "float32")}
SMALL_COUNT = 50_000


def make(count: int, shape: tuple[int, ...], dtype: str, classes: int = CLASSES) -> tuple[Any, Any]:
    import numpy as np

    random = np.random.default_rng(0)
    x = np.empty((count, *shape), dtype)
    x[:] = random.integers(0, 256, shape)
    x.reshape(count, -1)[:, 0] = np.arange(count) % 256
    return x, random.permutation(count) % classes


def pictures(dtype: str) -> tuple[Any, Any]:
    return make(PICTURES[dtype], PICTURE, dtype)


def stoker_balanced(dtype: str, threads: int) -> Iterator[int]:
    import stoker

    x, y = pictures(dtype)
    pipe = stoker.arrays(image=x, label=y).balanced(CLASSES_PER_BATCH, EXAMPLES_PER_CLASS, 1000)
    return batch_sizes(pipe.loader(threads=threads))


def plain_copy(dtype: str) -> Iterator[int]:
    x, _ = pictures(dtype)
    batch = x[:BATCH_SIZE].copy()
    for first in itertools.cycle(range(0, len(x), BATCH_SIZE)):
        batch[:] = x[first : first + BATCH_SIZE]
        yield BATCH_SIZE


def draws(y: Any) -> Iterator[Any]:
    import numpy as np

    random = np.random.default_rng(0)
    members = [np.flatnonzero(y == label) for label in range(CLASSES)]
    while True:
        chosen = random.choice(CLASSES, CLASSES_PER_BATCH, replace=False)
        yield np.concatenate(
            [random.choice(members[label], EXAMPLES_PER_CLASS, replace=False) for label in chosen]
        )


def numpy_indexing(dtype: str) -> Iterator[int]:
    x, y = pictures(dtype)
    return batch_sizes((x[indices], y[indices]) for indices in draws(y))


def tf_data(dtype: str) -> Iterator[int]:
    import tensorflow as tf

    x, y = pictures(dtype)
    signature = tf.TensorSpec([BATCH_SIZE], tf.int64)
    examples, labels = tf.constant(x), tf.constant(y)
    chosen = tf.data.Dataset.from_generator(partial(draws, y), output_signature=signature)
    batches = chosen.map(
        lambda indices: (tf.gather(examples, indices), tf.gather(labels, indices)),
        num_parallel_calls=tf.data.AUTOTUNE,
    )
    return batch_sizes(batches.prefetch(tf.data.AUTOTUNE))


def sampler(dtype: str, is_original: bool) -> Iterator[int]:
    if is_original:
        from tensorflow_similarity.samplers import MultiShotMemorySampler
    else:
        from stoker.similarity import MultiShotMemorySampler

    made = MultiShotMemorySampler(
        *pictures(dtype),
        classes_per_batch=CLASSES_PER_BATCH,
        examples_per_class_per_batch=EXAMPLES_PER_CLASS,
    )
    return batch_sizes(made)


def large_rows(dtype: str, threads: int) -> list[Contender]:
    return [
        Contender("stoker", partial(stoker_balanced, dtype, threads), subject=True),
        Contender("stoker.similarity", partial(sampler, dtype, False)),
        Contender(
            "Plain copy",
            partial(plain_copy, dtype),
            note="one memcpy of adjacent rows, always into the same buffer",
        ),
        Contender("NumPy indexing", partial(numpy_indexing, dtype)),
        Contender("tf.data", partial(tf_data, dtype), "tensorflow"),
        Contender("TensorFlow Similarity", partial(sampler, dtype, True), "similarity"),
    ]


def stoker_small(rows: str) -> Iterator[int]:
    import stoker

    x, y = make(SMALL_COUNT, *SMALL_ROWS[rows])
    return batch_sizes(stoker.arrays(x=x, label=y).shuffle().batch(BATCH_SIZE).loader("torch"))


def data_loader(rows: str, indexes_batches: bool) -> Iterator[int]:
    import torch
    from torch.utils import data

    torch.set_num_threads(1)
    x, y = map(torch.from_numpy, make(SMALL_COUNT, *SMALL_ROWS[rows]))
    samples = data.TensorDataset(x.movedim(-1, 1).contiguous(), y)
    if not indexes_batches:
        return batch_sizes(data.DataLoader(samples, BATCH_SIZE, shuffle=True))
    lists = data.BatchSampler(data.RandomSampler(samples), BATCH_SIZE, drop_last=False)
    return batch_sizes(data.DataLoader(samples, None, sampler=lists))


def small_rows(rows: str) -> list[Contender]:
    return [
        Contender("stoker", partial(stoker_small, rows), subject=True),
        Contender("DataLoader", partial(data_loader, rows, False), "torchvision"),
        Contender(
            "DataLoader, BatchSampler",
            partial(data_loader, rows, True),
            "torchvision",
            note="indexes the tensors once a batch",
        ),
    ]


def median_times(
    runs: dict[Any, Iterator[int]], batches: int, rounds: int = 15
) -> dict[Any, float]:
    """CPU seconds a batch. The runs take turns, so that a slow moment falls on them all."""
    times: dict[Any, list[float]] = {key: [] for key in runs}
    for _ in range(rounds):
        for key, run in runs.items():
            start = time.process_time()
            for _ in itertools.islice(run, batches):
                pass
            times[key].append((time.process_time() - start) / batches)
    return {key: statistics.median(found) for key, found in times.items()}


def growth() -> dict[str, float]:
    import stoker

    x, y = make(10_000_000, (64,), "uint8", 1_000_000)
    sizes = [(1_000_000, 1000), (10_000_000, 1000), (10_000_000, 1_000_000)]
    runs = {}
    for count, classes in sizes:
        pipe = stoker.arrays(x=x[:count], label=y[:count] % classes)
        pipe = pipe.balanced(CLASSES_PER_BATCH, EXAMPLES_PER_CLASS)
        runs[f"{count:,} examples in {classes:,} classes"] = batch_sizes(pipe.loader())
    times = median_times(runs, 5000)
    few, many, most = times.values()
    return {f"Microseconds a batch, {key}": 1e6 * seconds for key, seconds in times.items()} | {
        "Growth with ten times the examples": many / few,
        "Growth with a thousand times the classes": most / many,
    }


def prepare_growth() -> Callable[[], dict[str, float]]:
    return growth


def workloads(setting: Setting) -> list[Benchmark | Probe]:
    form = f"{CLASSES_PER_BATCH} classes x {EXAMPLES_PER_CLASS} examples"
    large = [
        Benchmark(
            f"balanced-{dtype}",
            f"Batches of {form} of 300x300x3 {dtype}, from 415 MB in memory.",
            partial(large_rows, dtype, setting.threads),
            warm_up=8 * BATCH_SIZE,
        )
        for dtype in PICTURES
    ]
    small = [
        Benchmark(
            f"small-{rows}",
            f"Shuffled batches of {BATCH_SIZE} rows of {shape} {dtype}, as PyTorch tensors.",
            partial(small_rows, rows),
            unit="samples",
        )
        for rows, (shape, dtype) in SMALL_ROWS.items()
    ]
    return [*large, *small, Probe("balanced-growth", f"{form} of 64 bytes.", prepare_growth)]
