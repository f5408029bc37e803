"""Describes the loaders that the training loop takes its batches from."""

from __future__ import annotations

import itertools
import re
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .journal import Journal

SECRET = re.compile(
    r"(?i)key|token|secret|passw|passphrase|credential|auth|signature|cookie|storage.?options"
    r"|connection.?string|(?<![a-z])(pass|pwd|sas|sig)(?![a-z])"
)
Describe = Callable[[Any], dict[str, Any]]
Shapes = tuple[tuple[Any, ...], ...]
_SEQUENCES = (tuple, list)
_serials = itertools.count()


class Source:
    """One loader. `describe(owner)` gives its `settings`, and `stages` where it times them."""

    def __init__(self, kind: str, owner: Any, describe: Describe) -> None:
        self.kind = kind
        self.serial = next(_serials)
        self.fetches = self.next_description = 0
        self.is_used = False  # it has fed a step
        self.owner = weakref.ref(owner)  # a strong one would keep the loader's workers alive
        self._describe = describe

    def describe(self, journal: Journal) -> None:
        self.next_description = self.fetches * 3 // 2 + 1
        if (owner := self.owner()) is not None:
            with journal.attempt(f"the {self.kind} loader"):
                journal.add("source", (self.serial, {"kind": self.kind, **self._describe(owner)}))


def plain_attributes(owner: object, depth: int = 1) -> dict[str, Any]:
    """An object's public numbers and short strings: the settings that two runs may differ in."""
    found: dict[str, Any] = {}
    for name, value in list(getattr(owner, "__dict__", {}).items())[:80]:
        if name.startswith("_") or SECRET.search(name) or name.endswith(("_index", "_seen")):
            continue
        if isinstance(value, bool | int | float):
            found[name] = value
        elif isinstance(value, str):
            if len(value) <= 40 and not re.search("[/@?]", value):  # It may be an address.
                found[name] = value
        elif depth and not isinstance(value, type):
            inner = plain_attributes(value, depth - 1)
            found.update({f"{name}.{key}": item for key, item in inner.items()})
    return found


def padding_of(batch: Any) -> tuple[int, int] | None:
    """The positions that any sequence of a tokenizer's PyTorch batch uses, and all of them."""
    mask = batch.get("attention_mask") if isinstance(batch, Mapping) else None
    if mask is None or not hasattr(mask, "is_cuda") or mask.ndim != 2:
        return None
    return int(mask.bool().any(0).sum()), mask.shape[1]


def shapes_of(batch: Any, depth: int = 3) -> Shapes:
    """The shapes of a batch's first few arrays."""
    if isinstance(batch, _SEQUENCES):
        parts: Iterable[Any] = batch
    elif hasattr(type(batch), "_shape_tuple"):  # TensorFlow's `shape` takes many times as long
        return (batch._shape_tuple(),)
    elif (shape := getattr(batch, "shape", None)) is not None:
        return (tuple(shape),)
    elif hasattr(batch, "values") and isinstance(batch, Mapping):
        parts = batch.values()
    else:
        return ()
    shapes: Shapes = ()
    for part in itertools.islice(parts, 4 if depth else 0):
        shapes += shapes_of(part, depth - 1)
    return shapes
