"""The named tuples that loaders deliver."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any


@functools.cache
def batch_class(names: tuple[str, ...]) -> Any:
    """A name that is not an identifier gets underscores: "image/height" becomes image_height."""
    identifiers = [re.sub(r"\W", "_", name) for name in names]
    made: Any = collections.namedtuple("Batch", identifiers, rename=True)  # type: ignore[misc]

    def reduce(batch: Any) -> Any:
        return _rebuild, (names, tuple(batch))

    setattr(made, "__reduce__", reduce)  # noqa: B010 - mypy holds it to object's signature
    return made


def _rebuild(names: tuple[str, ...], values: Sequence[Any]) -> Any:
    return batch_class(names)._make(values)


def packer(names: Sequence[str], nested: dict[str, Any] | None) -> Callable[[list[Any]], Any]:
    """Returns a function that makes a batch from the columns called `names`."""
    if nested is None:
        return batch_class(tuple(names))._make  # type: ignore[no-any-return]
    make = batch_class(tuple(nested))._make
    number = {name: i for i, name in enumerate(names)}

    def fill(part: Any, columns: list[Any]) -> Any:
        if isinstance(part, dict):
            return {key: fill(entry, columns) for key, entry in part.items()}
        if isinstance(part, list):
            return tuple(fill(item, columns) for item in part)
        return None if part is None else columns[number[part]]

    return lambda columns: make(fill(part, columns) for part in nested.values())
