"""Keras's timeseries_dataset_from_array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._api import Pipeline
from stoker._errors import ArgumentError
from stoker._sources.arrays import windows
from stoker._sources.arrays.lending import to_numpy
from stoker.keras import _settings
from stoker.keras._dataset import TfLikeDataset


class TimeseriesDataset(TfLikeDataset):
    """What `timeseries_dataset_from_array` gives: batches of NumPy arrays, which `fit` takes.

    Methods of tf.data.Dataset that are not here, such as `map`, act on `as_dataset()`.
    """

    def __init__(
        self, source: Pipeline, order: NDArray[np.int64], batch_size: int | None, seed: int | None
    ) -> None:
        self._source = source
        self._order = order
        self._seed = seed
        listed = source._then("listed", samples=order)
        super().__init__(listed if seed is None else listed.shuffle(seed), batch_size)

    def take(self, count: int) -> TimeseriesDataset:
        """The first batches' windows. It never shares one with `skip(count)`, in any epoch."""
        return self if count < 0 else self._with(self._order[: self._samples_in(count)], self._seed)

    def skip(self, count: int) -> TimeseriesDataset:
        first = self._samples_in(len(self) if count < 0 else count)
        return self._with(self._order[first:], self._seed)

    def shuffle(
        self,
        buffer_size: Any = None,
        seed: int | None = None,
        reshuffle_each_iteration: bool = True,
    ) -> TimeseriesDataset:
        """Shuffles all the windows, whatever the buffer's size."""
        seed = _settings.seed_or_random(seed)
        order = np.random.default_rng(seed).permutation(self._order)
        return self._with(order, seed if reshuffle_each_iteration else None)

    def _with(self, order: NDArray[np.int64], seed: int | None) -> TimeseriesDataset:
        return TimeseriesDataset(self._source, order, self.pipeline.batch_size, seed)

    def _finish(self, batch: Any) -> Any:
        return tuple(batch) if len(batch) > 1 else batch[0]


def timeseries_dataset_from_array(
    data: Any,
    targets: Any,
    sequence_length: int,
    sequence_stride: int = 1,
    sampling_rate: int = 1,
    batch_size: int | None = 128,
    shuffle: bool = False,
    seed: int | None = None,
    start_index: int | None = None,
    end_index: int | None = None,
    format: str = "tf",
) -> TimeseriesDataset:
    """Sliding windows over `data`; `targets[i]` belongs to the one that starts at row i."""
    _settings.one_of("format", format, ("tf", "grain"))
    rows = _as_rows(data)
    start = start_index or 0
    for name, value, least in [
        ("start_index", start, 0),
        ("end_index", end_index, start + 1),
        ("sampling_rate", sampling_rate, 1),
        ("sequence_stride", sequence_stride, 1),
    ]:
        if value is not None and not least <= value < len(rows):
            raise ArgumentError(
                f"`{name}` must be from {least:,} to {len(rows) - 1:,}, for data of length "
                f"{len(rows):,}; got {value:,}."
            )
    rows = rows[start:end_index]
    if targets is not None:
        targets = _as_rows(targets)[start:]
        rows = rows[: len(targets) + (sequence_length - 1) * sampling_rate]
    source = windows(rows, sequence_length, sequence_stride, sampling_rate, targets=targets)
    dataset = TimeseriesDataset(source, np.arange(len(source)), batch_size, None)
    return dataset.shuffle(seed=seed) if shuffle else dataset


def _as_rows(values: Any) -> NDArray[Any]:
    """TensorFlow makes 32-bit numbers of Python's."""
    rows = to_numpy(values)
    if not isinstance(values, (list, tuple, range)) or not rows.size:
        return rows
    first = values[0]
    while isinstance(first, (list, tuple)):
        first = first[0]
    if type(first) not in (int, float):
        return rows
    narrow = rows.astype(np.int32 if rows.dtype.kind == "i" else np.float32)
    return narrow if rows.dtype.kind == "f" or (narrow == rows).all() else rows
