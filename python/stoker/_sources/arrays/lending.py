"""Tells the engine where an array's memory is, as src/source/array/array_view.h describes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import ArgumentError, ArgumentTypeError, ShapeError
from stoker._values import as_array, composed

_MOST_AXES = 7  # a batch of windows adds one


def to_numpy(value: Any) -> NDArray[Any]:
    """Converts an array, a list or any framework's tensor to NumPy, without a copy if possible.

    Unlike `np.asarray`, it takes PyTorch tensors that are on a GPU, in bfloat16 or part of a graph.
    """
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ArgumentError("a masked array's mask would be lost; pass its .filled(value).")
    return as_array(value)


def describe_layout(array: NDArray[Any], name: str) -> dict[str, Any]:
    """Returns all that the engine needs to read the array, except its address."""
    dtype = array.dtype
    if not (dtype.name == "bfloat16" or (dtype.kind in "biufc" and dtype.char not in "gG")):
        raise ArgumentTypeError(f"{name} holds {dtype}; convert it to integers or real numbers.")
    if array.ndim > _MOST_AXES:
        raise ShapeError(f"{name} has {array.ndim} axes; the limit is {_MOST_AXES}.")
    return {
        "dtype": dtype.name,
        "shape": array.shape,
        "strides": array.strides,
        "swapped": not dtype.isnative,
    }


def address_of(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _file_behind(array: Any) -> str | None:
    """The file of a memory map, or of a view of one."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and array.filename:
            return str(array.filename)
        array = array.base
    return None


class Lender:
    """Keeps an array, or a list of arrays or strings, alive for the engine."""

    def __init__(self, value: Any, name: str, classes: Sequence[str] | None = None) -> None:
        self._name = name
        self._classes = classes
        self._values = _array_or_list(value, name)
        self._lent: list[Any] = []  # what the engine points into

    def __call__(self, text_is_classes: bool) -> dict[str, Any]:
        values = self._values
        if isinstance(values, np.ndarray):
            return self._lend(values)
        if not isinstance(values[0], (str, bytes)):
            return self._lend_items(values)
        if text_is_classes:
            classes, labels = self._number_classes(values)
            return {**self._lend(labels), "classes": classes}
        return self._lend_strings(values)

    def _lend(self, array: NDArray[Any]) -> dict[str, Any]:
        self._lent.append(array)
        place = {"address": address_of(array), "mapped": _file_behind(array)}
        return describe_layout(array, self._name) | place

    def _lend_items(self, items: list[NDArray[Any]]) -> dict[str, Any]:
        types = {item.dtype for item in items if item.size} or {items[0].dtype}
        dtype = np.result_type(*types).newbyteorder("=")
        dense = [np.require(item, dtype, ("C", "A")) for item in items]
        self._lent.append(dense)
        table = np.array([(address_of(item), *item.shape) for item in dense], np.int64)
        return {"dtype": describe_layout(dense[0], self._name)["dtype"], "items": table}

    def _lend_strings(self, strings: list[Any]) -> dict[str, Any]:
        is_text = isinstance(strings[0], str)
        encoded = (
            [text.encode(errors="surrogateescape") for text in strings] if is_text else strings
        )
        items = [np.frombuffer(string, np.uint8) for string in encoded]
        return {**self._lend_items(items), "content": "text" if is_text else "bytes"}

    def _number_classes(self, strings: list[Any]) -> tuple[list[str], NDArray[np.int64]]:
        if isinstance(strings[0], bytes):
            strings = [string.decode(errors="surrogateescape") for string in strings]
        names = {string: composed(string) for string in set(strings)}
        classes = sorted(set(names.values())) if self._classes is None else list(self._classes)
        known = {composed(name): number for number, name in enumerate(classes)}
        numbers = {string: known[name] for string, name in names.items() if name in known}
        try:
            return classes, np.fromiter(map(numbers.__getitem__, strings), np.int64, len(strings))
        except KeyError as error:
            raise ArgumentError(
                f"{self._name}: sample {strings.index(error.args[0]):,} is {error.args[0]!r}, "
                f"which is not among the {len(classes):,} classes."
            ) from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lender) and _are_equal(self._values, other._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Lender, (self._values, self._name, self._classes)

    def __repr__(self) -> str:
        if isinstance(self._values, list):
            return f"<list of {len(self._values):,}>"
        return f"<{self._values.dtype} array {self._values.shape}>"


def _are_equal(first: Any, second: Any) -> bool:
    if type(first) is not type(second):
        return False
    if isinstance(first, list):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    if not isinstance(first, np.ndarray):
        return bool(first == second)
    if first.__array_interface__ == second.__array_interface__:
        return True
    return first.dtype == second.dtype and np.array_equal(first, second, equal_nan=True)


def _array_or_list(value: Any, name: str) -> NDArray[Any] | list[Any]:
    """An array of numbers, or a list whose items are all str, all bytes or all arrays."""
    if not isinstance(value, (list, tuple)):
        array = to_numpy(value)
        if array.dtype.kind not in "OUST":
            return array.view()  # Later changes to the shape of the user's array do not affect it.
        if array.ndim == 0:
            raise ArgumentTypeError(f"{name} must be an array or a list; got {value!r:.80}.")
        value = array.tolist()
    if len(value) == 0:
        return np.empty(0)
    for kind in (str, bytes):
        if any(issubclass(found, kind) for found in set(map(type, value))):
            _check_all(value, name, [isinstance(item, kind) for item in value], kind.__name__)
            return list(value)
    if np.ndim(value[0]) == 0 or isinstance(value[0], (list, tuple)):
        try:
            stacked = np.asarray(value)
        except ValueError:  # the lists differ in length
            pass
        else:
            if stacked.dtype.kind not in "OUS":
                return stacked
    items = [to_numpy(item) for item in value]
    _check_all(value, name, [item.dtype.kind not in "OUS" for item in items], "numbers")
    axes = items[0].ndim
    _check_all(value, name, [item.ndim == axes for item in items], f"{axes} axes, like the first")
    return items


def _check_all(values: Sequence[Any], name: str, fits: list[bool], expected: str) -> None:
    if not all(fits):
        first = fits.index(False)
        shown = " ".join(repr(values[first]).split())
        raise ArgumentError(
            f"{name}: sample {first:,} is {shown:.60}; expected {expected}. "
            f"{fits.count(False):,} of the {len(fits):,} samples do not fit."
        )
