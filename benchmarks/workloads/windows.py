"""Windows of poses, with a group of columns for each body part and each pair that is joined."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.harness.workload import Benchmark, Contender, Probe, Setting, batch_sizes
from benchmarks.workloads.balanced import median_times

LENGTH = 150
BATCH_SIZE = 64
COLUMNS = 66
ROWS = 200_000
NOISE = 0.1


def poses(rows: int = ROWS, columns: int = COLUMNS) -> Any:
    import numpy as np

    return np.random.default_rng(0).random((rows, columns), np.float32)


def groups(columns: int = COLUMNS) -> dict[str, list[int]]:
    """A joint has three columns, and a part's joints come in pairs, scattered among the others'."""
    names = ["torso", "left_arm", "right_arm", "left_leg", "right_leg"]
    parts = {name: [c for c in range(columns) if c // 6 % 5 == i] for i, name in enumerate(names)}
    return parts | {f"torso_{name}": parts["torso"] + parts[name] for name in names[1:]}


def pipeline(x: Any, noise: float, batch_size: int = BATCH_SIZE) -> Any:
    import stoker
    from stoker import ops

    work = [ops.AddNoise(noise)] if noise else []
    work.append(ops.GatherColumns(groups(x.shape[1])))
    return stoker.windows(x, LENGTH).shuffle().map(work).batch(batch_size)


def stoker_windows(noise: float, threads: int) -> Iterator[int]:
    return batch_sizes(pipeline(poses(), noise).loader(threads=threads))


def every_window(x: Any) -> Any:
    from numpy.lib.stride_tricks import sliding_window_view

    return sliding_window_view(x, LENGTH, axis=0).swapaxes(1, 2)


def numpy_take(noise: float) -> Iterator[int]:
    """The fastest of take, fancy indexing and joining slices, each tried on batches and windows."""
    import numpy as np

    windows = every_window(poses())
    random = np.random.default_rng(0)
    parts = [np.array(columns) for columns in groups().values()]
    batch = [np.empty((BATCH_SIZE, LENGTH, len(part)), np.float32) for part in parts]
    while True:
        chosen = windows[random.integers(0, len(windows), BATCH_SIZE)]
        if noise:
            chosen += noise * random.standard_normal(chosen.shape, np.float32)
        for part, out in zip(parts, batch, strict=True):
            np.take(chosen, part, axis=2, out=out, mode="wrap")
        yield BATCH_SIZE


def numpy_regrouped() -> Iterator[int]:
    import numpy as np

    x = poses()
    parts = [every_window(np.ascontiguousarray(x[:, columns])) for columns in groups().values()]
    random = np.random.default_rng(0)
    while True:
        starts = random.integers(0, len(parts[0]), BATCH_SIZE)
        batch = [part[starts] for part in parts]
        yield len(batch[0])


def keras_windows(noise: float) -> Iterator[int]:
    import keras
    import tensorflow as tf

    def regroup(windows: Any) -> tuple[Any, ...]:
        if noise:
            windows += tf.random.normal(tf.shape(windows), stddev=noise)
        return tuple(tf.gather(windows, columns, axis=2) for columns in groups().values())

    batches = keras.utils.timeseries_dataset_from_array(
        poses(), None, LENGTH, batch_size=BATCH_SIZE, shuffle=True
    )
    return batch_sizes(batches.map(regroup, num_parallel_calls=tf.data.AUTOTUNE))


def contenders(noise: float, threads: int) -> list[Contender]:
    regrouped = Contender(
        "NumPy, regrouped first",
        numpy_regrouped,
        note="gathers no columns: it keeps a copy of the data for each group",
    )
    return [
        Contender("stoker", partial(stoker_windows, noise, threads), subject=True),
        Contender("stoker, one thread", partial(stoker_windows, noise, 0), subject=True),
        Contender("NumPy indexing", partial(numpy_take, noise)),
        *([] if noise else [regrouped]),
        Contender("timeseries_dataset_from_array", partial(keras_windows, noise), "tensorflow"),
    ]


def width() -> dict[str, float]:
    """Batches hold equally many values, so that each width meets the same caches. With no
    threads, none works ahead during another's turn."""
    runs = {}
    for scale in (1, 10, 100):
        pipe = pipeline(poses(ROWS // scale, COLUMNS * scale), 0, 200 // scale)
        runs[COLUMNS * scale] = batch_sizes(pipe.loader(threads=0))
    times = median_times(runs, 10)
    return {
        f"Nanoseconds for each value of a window, {columns:,} columns": 1e9
        * seconds
        / (200 * LENGTH * COLUMNS)
        for columns, seconds in times.items()
    }


def prepare_width() -> Callable[[], dict[str, float]]:
    return width


def workloads(setting: Setting) -> list[Benchmark | Probe]:
    job = f"Batches of {BATCH_SIZE} windows of {LENGTH} x {COLUMNS} float32, in nine column groups"
    return [
        Benchmark("windows", f"{job}.", partial(contenders, 0, setting.threads), unit="windows"),
        Benchmark(
            "windows-noise",
            f"{job}, with Gaussian noise.",
            partial(contenders, NOISE, setting.threads),
            unit="windows",
        ),
        Probe("windows-width", "The same groups over ever more columns.", prepare_width),
    ]
