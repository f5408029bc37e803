"""Labels, names and lengths of samples, for the steps that choose among them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import ArgumentError, ArgumentTypeError
from stoker._pipeline.base import PipelineBase
from stoker._values import as_array, composed

# A list has a JSON form, which an array lacks, but it takes several times the memory.
_LONGEST_LIST = 2_000_000


def column(pipeline: PipelineBase, name: str, owner: str) -> Any:
    """Returns an array or a list with each sample's value, in the source's order."""
    return _core.metadata(pipeline._core, name, owner)


def storable(values: Any) -> Any:
    if isinstance(values, list):
        return values
    array = as_array(values)
    return array.tolist() if array.ndim == 1 and len(array) <= _LONGEST_LIST else array


def per_sample(pipeline: PipelineBase, given: Any, owner: str) -> Any:
    """Converts an argument to a field's name or a value for each sample, as steps take them."""
    if given is None or isinstance(given, str):
        return given
    return storable(_call_on_each(pipeline, given, owner) if callable(given) else given)


def has_length(pipeline: PipelineBase, name: str) -> bool:
    """Whether the field is a sequence, and not one number."""
    if pipeline.fields[name] != "array":
        return pipeline.fields[name] != "label"
    first = pipeline._then("survey")._then("take", count=1)
    return any(np.size(shape) for shape in column(first, f"{name}_shape", "bucketed"))


def flags_of(pipeline: PipelineBase, keep: Any) -> Any:
    if isinstance(keep, str):
        return keep
    if callable(keep):
        return storable(np.array([bool(flag) for flag in _call_on_each(pipeline, keep, "filter")]))
    given = as_array(list(keep) if isinstance(keep, (set, frozenset)) else keep)
    # A 0 or 1 for every sample is read as flags, and not as the indices 0 and 1.
    is_for_each = given.shape in ((pipeline.num_samples,), (pipeline._info.source_size,))
    if given.dtype == bool or (is_for_each and given.size > 2 and np.isin(given, (0, 1)).all()):
        return storable(given.astype(bool))
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise ArgumentTypeError(
            f"filter takes a function, flags or the numbers of samples; got {keep!r:.80}."
        )
    size = pipeline._info.source_size
    if len(outside := given[(given < 0) | (given >= size)]):
        raise ArgumentError(f"filter: index {outside[0]:,} is out of range for {size:,} samples.")
    flags = np.zeros(size, bool)
    flags[given.astype(np.int64)] = True
    return storable(flags)


def is_among(pipeline: PipelineBase, name: str, allowed: Any) -> NDArray[np.bool_]:
    if hasattr(allowed, "tolist"):
        allowed = allowed.tolist()
    if isinstance(allowed, str) or not isinstance(allowed, Collection):
        allowed = [allowed]
    values = column(pipeline, name, "filter")
    allowed = [_normalized(value) for value in allowed]
    if len(values) and not isinstance(values[0], str):
        allowed = _as_labels(pipeline, name, allowed)
    if isinstance(values, np.ndarray):
        return np.isin(values, allowed)
    wanted = set(allowed)
    return np.array(
        [not wanted.isdisjoint(map(_normalized, _as_list(value))) for value in values], bool
    )


def _normalized(value: Any) -> Any:
    return composed(value) if isinstance(value, str) else value


def _as_labels(pipeline: PipelineBase, name: str, allowed: list[Any]) -> list[Any]:
    """Replaces each class name in `allowed` with its label."""
    field = pipeline._field(name)
    classes = [_normalized(each) for each in field.classes] if field else []
    names = {value for value in allowed if isinstance(value, str)}
    if unknown := names - set(classes):
        known = f"its classes are {', '.join(classes):.300}" if classes else "it holds numbers"
        raise ArgumentError(f"filter: {name!r} is never {min(unknown)!r}; {known}.")
    labels = [label for label, each in enumerate(classes) if each in names]
    return labels + [value for value in allowed if not isinstance(value, str)]


def _as_list(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        return list(values.ravel().tolist())
    return values if isinstance(values, list) else [values]


class _Sample:
    """One sample's metadata, by attribute or by key. A column is read when it is first used."""

    def __init__(self, columns: _Columns, member: int) -> None:
        self._columns = columns
        self._member = member

    def __getitem__(self, name: str) -> Any:
        return self._columns[name][self._member]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def __eq__(self, other: object) -> bool:
        # Otherwise `lambda y: y == 3` would quietly be false for every sample.
        raise ArgumentTypeError(
            "name the function's parameter after a field, as in `lambda label: label == 3`."
        )


class _Columns(dict[str, list[Any]]):
    def __init__(self, pipeline: PipelineBase, owner: str) -> None:
        self._pipeline = pipeline
        self._owner = owner

    def __missing__(self, name: str) -> list[Any]:
        return self.setdefault(name, _as_list(column(self._pipeline, name, self._owner)))


def _call_on_each(pipeline: PipelineBase, function: Callable[..., Any], owner: str) -> list[Any]:
    names = [
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
    ]
    if not names:
        raise ArgumentTypeError(f"{owner}: the function must take fields, as in `lambda label:`.")
    columns = _Columns(pipeline, owner)
    known = {"index", "path"}
    known.update(name + end for name in pipeline.fields for end in ("", "_count", "_shape"))
    if len(names) == 1 and names[0] not in known:
        return [function(_Sample(columns, member)) for member in range(len(columns["index"]))]
    return list(map(function, *(columns[name] for name in names)))
