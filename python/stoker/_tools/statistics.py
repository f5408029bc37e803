"""The methods of Pipeline that measure arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from stoker._errors import ArgumentError
from stoker._loader import Loadable, Loader
from stoker._pipeline import metadata
from stoker._pipeline.base import PipelineBase

_VALUES_AT_ONCE = 1 << 18


class Statistics(NamedTuple):
    mean: NDArray[np.float64]
    std: NDArray[np.float64]


class ArraySteps(Loadable):
    def statistics(self, field: str | None = None) -> Statistics:
        """Measures the mean and standard deviation of each of a field's columns, in one pass.

        Columns are the last axis, as the ops so far leave it. A row that several windows share
        counts once, unless ops have changed the windows.

        Args:
            field: By default the first.
        """
        name = next(iter(self.fields)) if field is None else field
        count = 0
        mean = squares = origin = np.float64(0)
        for rows in _rows_of(self._then("survey"), name):
            if rows.dtype.kind == "c":
                raise ArgumentError(f"statistics: {name!r} holds complex numbers.")
            if count == 0:
                origin = rows[0].astype(np.float64)  # so that a constant column gives exactly 0
            values = rows - origin
            # Chan's update, which does not lose the variance of values far from zero.
            own_mean = values.mean(0)
            values -= own_mean
            shift, share = own_mean - mean, len(rows) / (count + len(rows))
            squares = squares + np.einsum("ij,ij->j", values, values) + shift**2 * count * share
            mean = mean + shift * share
            count += len(rows)
        if count == 0:
            raise ArgumentError(f"statistics: {name!r} has 0 rows.")
        if len(bad := np.flatnonzero(~np.isfinite(squares))):
            raise ArgumentError(
                f"statistics: {len(bad):,} of the {np.size(mean):,} columns of {name!r} hold NaN "
                f"or infinity, such as column {bad[0]}."
            )
        return Statistics(np.asarray(origin + mean), np.sqrt(squares / count))

    def standardize(self, *fields: str) -> Self:
        """Standardizes `fields` with the mean and standard deviation of the first of them.

        By default that is the first field, and for windows also a target from the same sequences.
        Give a validation set the training set's: `map(ops.Standardize(*train.statistics()))`.
        """
        names = list(fields) or [next(iter(self.fields))]
        info = self._info
        if not fields and info.source == "windows" and info.source_argument("targets") is None:
            names += ["target"] if "target" in self.fields else []
        mean, std = self.statistics(names[0])
        op = {"op": "Standardize", "mean": mean, "std": std, "fields": names}
        return self._then("map", ops=[op])


def _rows_of(pipeline: PipelineBase, name: str) -> Iterator[NDArray[Any]]:
    """The field's values as (rows, columns) arrays, without any padding."""
    has_windows = pipeline._info.source == "windows"
    if has_windows and name == "window" and not pipeline._info.ops:
        pipeline = _covered_rows(pipeline)
    pipeline = pipeline._then("select", fields=[name, f"{name}_shape"])
    field = pipeline._field(name)
    if field is None or field.is_string:
        raise ArgumentError(f"statistics: {name!r} is not a field of numbers.")
    is_raster = field.is_raster
    # An axis of time or of pixels is not one of columns, even where it is the last.
    has_time = field.ragged or (has_windows and field.kind == "array")
    other_axes = 2 if is_raster else int(has_time)
    for first, _ in _batches(pipeline._then("take", count=1), 1, []):
        size = max(1, min(_VALUES_AT_ONCE // max(first.size, 1), 1 << 14))
        for values, shapes in _batches(pipeline, size, [name] if is_raster else []):
            if values.size == 0:
                continue
            columns = values.shape[-1] if values.ndim > 1 + other_axes else 1
            if (shapes == values.shape[1:]).all():
                yield values.reshape(-1, columns)
                continue
            for row, shape in zip(values, shapes, strict=True):
                if shape.all():
                    yield row[tuple(map(slice, shape))].reshape(-1, columns)


def _batches(pipeline: Any, size: int, ragged: list[str]) -> Iterator[Any]:
    with Loader(pipeline._then("batch", size=size, ragged=ragged), {}) as loader:
        yield from loader


def _covered_rows(pipeline: PipelineBase) -> PipelineBase:
    """Returns a pipeline with one sample for each row that lies in any of the windows."""
    argument = pipeline._info.source_argument
    rows = pipeline._open("windows", sequences=argument("sequences"), length=1)
    sequence_of_row = rows._core.column("sequence")
    sequences, starts = (metadata.column(pipeline, n, "statistics") for n in ("sequence", "start"))
    firsts = np.searchsorted(sequence_of_row, sequences) + starts
    # Each window adds 1 at its first row and takes it off after its last, in steps of `dilation`.
    dilation, span = argument("dilation"), argument("length") * argument("dilation")
    changes = np.zeros((len(sequence_of_row) // dilation + 2) * dilation, np.int32)
    changes[firsts] += 1
    changes[firsts + span] -= 1
    is_covered = changes.reshape(-1, dilation).cumsum(0).ravel()[: len(sequence_of_row)] > 0
    return rows._then("filter", keep=is_covered)
