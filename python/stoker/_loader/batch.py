"""The named tuples that loaders deliver, which can also be read as dicts."""

from __future__ import annotations

import collections
import copy
import dataclasses
import functools
import re
from collections.abc import Callable, ItemsView, KeysView, Mapping, Sequence, ValuesView
from typing import Any, NoReturn, cast

from stoker._errors import ArgumentTypeError
from stoker._values import comes_from


class _DictMethods:
    """Copied into each batch class, because PyTorch knows a named tuple by its only base class.

    A batch must not be a Mapping either: libraries would then iterate it for its keys.
    """

    __slots__ = ()
    _keys: tuple[str, ...]
    _positions: dict[str, int]

    def __getitem__(self: Any, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._positions:
                raise KeyError(f"the batch has no field {key!r}; it has {', '.join(self._keys)}.")
            key = self._positions[key]
        return tuple.__getitem__(self, key)

    def __contains__(self: Any, key: object) -> bool:
        return key in self._positions if isinstance(key, str) else tuple.__contains__(self, key)

    def __or__(self: Any, other: Any) -> dict[str, Any]:
        return {**_as_dict(self), **other}

    def __ror__(self: Any, other: Any) -> dict[str, Any]:
        return {**other, **_as_dict(self)}

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return _rebuild, (self._keys, tuple(self))

    def keys(self) -> KeysView[str]:
        return _as_dict(self).keys()

    def values(self) -> ValuesView[Any]:
        return _as_dict(self).values()

    def items(self) -> ItemsView[str, Any]:
        return _as_dict(self).items()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._positions else default

    def copy(self) -> dict[str, Any]:
        """Returns the fields as a dict, which may be changed."""
        return _as_dict(self)

    def to(self, device: Any, non_blocking: bool = False) -> Any:
        """Returns the batch with its PyTorch tensors on `device`, however they are nested."""
        if type(device).__name__ == "dtype":  # It would cast the labels too.
            raise ArgumentTypeError(f"a batch's to() takes a device; got {device}.")
        return to_device(self, device, non_blocking)

    def _refuse_change(self, *arguments: Any, **named: Any) -> NoReturn:
        raise ArgumentTypeError(
            "a batch is a tuple, so its fields cannot be set or removed. Change dict(batch), or "
            "make the loader with as_dict=True."
        )

    __setitem__ = __delitem__ = pop = update = setdefault = _refuse_change


@functools.cache
def batch_class(names: tuple[str, ...]) -> Any:
    """An attribute has underscores where a name is no identifier: "image/height", image_height."""
    identifiers = [re.sub(r"\W", "_", name) for name in names]
    made = cast(Any, collections.namedtuple("Batch", identifiers, rename=True))
    made._keys = names
    made._positions = {name: i for both in (made._fields, names) for i, name in enumerate(both)}
    for name, method in vars(_DictMethods).items():
        if callable(method) and name not in made._fields:  # a field called "values" stays one
            setattr(made, name, method)
    return made


def _rebuild(names: tuple[str, ...], values: Sequence[Any]) -> Any:
    return batch_class(names)._make(values)


def _as_dict(batch: Any) -> dict[str, Any]:
    return dict(zip(batch._keys, batch, strict=True))


def as_dict(batch: Any) -> Any:
    """Returns a loader's batch as a dict, and anything else as it is."""
    return _as_dict(batch) if hasattr(type(batch), "_positions") else batch


def to_device(value: Any, device: Any, non_blocking: bool) -> Any:
    move = functools.partial(to_device, device=device, non_blocking=non_blocking)
    if comes_from(value, "torch") and hasattr(value, "to"):
        return value.to(device, non_blocking=non_blocking)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(move, value))
    if type(value) in (tuple, list):
        return type(value)(map(move, value))
    if isinstance(value, (dict, collections.UserDict)):
        value = copy.copy(value)
        value.update({key: move(entry) for key, entry in value.items()})
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, move(getattr(value, field.name)))
    return value


def packer(names: Sequence[str], nested: Mapping[str, Any] | None) -> Callable[[list[Any]], Any]:
    """Returns a function that makes a batch from the columns called `names`."""
    if nested is None:
        return batch_class(tuple(names))._make  # type: ignore[no-any-return]
    make = batch_class(tuple(nested))._make

    def fill(part: Any, columns: Mapping[str, Any]) -> Any:
        if isinstance(part, dict):
            return {key: fill(entry, columns) for key, entry in part.items()}
        if isinstance(part, list):
            return tuple(fill(item, columns) for item in part)
        if callable(part):  # a part of a data set's item
            return part(columns)
        return None if part is None else columns[part]

    def pack(values: list[Any]) -> Any:
        columns = dict(zip(names, values, strict=True))
        return make(fill(part, columns) for part in nested.values())

    return pack
