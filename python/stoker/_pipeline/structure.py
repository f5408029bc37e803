"""How a data set's items are nested. The engine sees only their leaves, as flat fields."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from stoker import _core
from stoker._errors import ShapeError

Form: TypeAlias = Literal["plain", "tuple", "numpy", "torch", "pillow", "object", "other"]


@dataclass(frozen=True)
class Leaf:
    """One field, and what the first item held there, so that a `collate_fn` gets the same."""

    name: str
    form: Form  # "plain" is a Python number or list
    ndim: int = 0
    is_planar: bool = False  # a tensor with its channels first, which the engine gets last
    is_scalar: bool = False


@dataclass(frozen=True)
class Branch:
    """A dict, a tuple, a list or a dataclass."""

    name: str
    kind: type
    keys: tuple[Any, ...] | None  # None for a sequence
    parts: tuple[Part, ...]

    def build(self, values: Sequence[Any], sequence: type | None = None) -> Any:
        """Makes such a container. `sequence` replaces the type of a plain tuple or list."""
        if self.keys is None:
            return (sequence or (tuple if issubclass(self.kind, tuple) else list))(values)
        entries = dict(zip(self.keys, values, strict=True))
        if issubclass(self.kind, tuple):
            return self.kind(*values)
        if issubclass(self.kind, Mapping):
            try:
                return self.kind(entries)  # type: ignore[call-arg]
            except TypeError:
                return entries
        made: Any = object.__new__(self.kind)  # __post_init__ has run, and expects one sample
        for name, value in entries.items():
            object.__setattr__(made, name, value)
        return made


Part: TypeAlias = Leaf | Branch | None


@dataclass(frozen=True)
class Structure:
    names: tuple[str, ...]  # of a batch's entries
    parts: tuple[Part, ...]
    item: Branch | None  # None if an item is a single value

    @property
    def is_nested(self) -> bool:
        return not all(isinstance(part, Leaf) for part in self.parts)

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether an item's values are the engine's fields as they are."""
        return not self.is_nested and not self.objects

    @property
    def objects(self) -> list[str]:
        """The fields that pass through the engine as pickles."""
        return [leaf.name for leaf in self.leaves if leaf.form == "object"]

    @functools.cached_property
    def leaves(self) -> list[Leaf]:
        return [leaf for part in self.parts for leaf in leaves_of(part)]

    def nesting(self, columns: Sequence[str], sequence: type) -> dict[str, Any] | None:
        """A function of the columns for each of a batch's entries, or None for a flat batch.

        Fields that ops add come last. If an op replaces one, the structure no longer applies.
        """
        own = {leaf.name for leaf in self.leaves}
        if not self.is_nested or not own <= set(columns):
            return None
        fills = (functools.partial(fill, part, sequence=sequence) for part in self.parts)
        added = {name: name for name in columns if name not in own}
        return dict(zip(self.names, fills, strict=True)) | added


def find_structure(info: _core.PipelineInfo) -> Structure | None:
    """The structure of a pipeline's items, if they come from data sets that share one."""
    if info.source == "dataset":
        return _structure_in({"item": info.source_argument("item")})
    if info.source == "joined" and info.calls_user_code:
        return _structure_in({"parts": info.source_argument("parts")})
    return None


def _structure_in(source: Mapping[str, Any]) -> Structure | None:
    if "parts" not in source:
        return getattr(source.get("item"), "structure", None)
    found = [_structure_in(part["source"]) for part in source["parts"]]
    outlines = {each and (each.names, *map(_outline, each.parts)) for each in found}
    return found[0] if len(outlines) == 1 else None


def _outline(part: Part) -> Any:
    if isinstance(part, Branch):
        return part.keys, *map(_outline, part.parts)
    return part and (part.name, part.form == "object")


def keys_of(value: Any) -> tuple[Any, ...] | None:
    """The keys of a dict, or the fields of a named tuple or a dataclass."""
    if isinstance(value, Mapping):
        return tuple(value)
    if dataclasses.is_dataclass(value):
        return tuple(field.name for field in dataclasses.fields(value))
    return getattr(value, "_fields", None) if isinstance(value, tuple) else None


def values_of(value: Any, keys: tuple[Any, ...] | None) -> Sequence[Any]:
    if keys is None or isinstance(value, tuple):
        return value if isinstance(value, (tuple, list)) else [value]
    if dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        return [getattr(value, key) for key in keys]
    return [value[key] for key in keys]


def leaves_of(part: Part) -> Iterator[Leaf]:
    if isinstance(part, Branch):
        for each in part.parts:
            yield from leaves_of(each)
    elif part:
        yield part


def flatten(parts: Sequence[Part], values: Sequence[Any]) -> Iterator[Any]:
    """Yields the values at the leaves, and raises if they are nested unlike the first item's."""
    for part, value in zip(parts, values, strict=True):
        if isinstance(part, Leaf):
            yield value
        elif part is None:
            if value is not None:
                raise ShapeError(
                    f"the item has {value!r:.60} where the first has None. To get such values as "
                    'a list, give them the kind "object" in kinds=.'
                )
        elif _fits(part, value):
            yield from flatten(part.parts, values_of(value, part.keys))
        else:
            had = f"the keys {list(part.keys)}" if part.keys else f"{len(part.parts)} entries"
            raise ShapeError(
                f"the first item's {part.name!r} has {had}, but this one's is {value!r:.60}. Pass "
                f"kinds={{{part.name!r}: 'object'}} to get a list of each sample's value, which "
                f"ops leave alone, or kinds={{{part.name!r}: 'array'}} to stack its entries."
            )


def _fits(branch: Branch, value: Any) -> bool:
    if branch.keys is None:
        return isinstance(value, (tuple, list)) and len(value) == len(branch.parts)
    return set(keys_of(value) or ()) == set(branch.keys)


def fill(part: Part, fields: Mapping[str, Any], sequence: type | None = None) -> Any:
    """Nests the values of `fields` as `part` is nested."""
    if isinstance(part, Branch):
        return part.build([fill(each, fields, sequence) for each in part.parts], sequence)
    return fields[part.name] if part else None
