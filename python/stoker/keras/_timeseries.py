"""Keras's timeseries_dataset_from_array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import ArgumentError, Pipeline, to_numpy, windows
from stoker.keras import _settings
from stoker.keras._dataset import TfLikeDataset


class TimeseriesDataset(TfLikeDataset):
    """The result of `timeseries_dataset_from_array`: batches of NumPy arrays, which `fit` takes.

    Methods of tf.data.Dataset that are not here, such as `map`, act on `as_dataset()`.
    """

    def __init__(
        self, source: Pipeline, order: NDArray[np.int64], batch_size: int | None, seed: int | None
    ) -> None:
        self._source = source
        self._order = order
        self._seed = seed
        listed = source.listed(order)
        super().__init__(listed if seed is None else listed.shuffle(seed), batch_size)

    def _sliced(self, part: slice) -> TimeseriesDataset:
        return self._with(self._order[part], self._seed)

    def _shuffled(self, seed: int, each_epoch: bool) -> TimeseriesDataset:
        order = np.random.default_rng(seed).permutation(self._order)
        return self._with(order, seed if each_epoch else None)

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
    """Converts to an array. As in TensorFlow, lists of Python numbers become 32-bit."""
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
