"""Any object with __len__ and __getitem__ as a source."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from stoker._api import Pipeline
from stoker._errors import ArgumentError, ArgumentTypeError, ShapeError, naming_errors
from stoker._loader.generators import Randomness, borrowed_generators, probe_randomness
from stoker._loader.host_threads import call_seeded
from stoker._pipeline.fields import as_field, as_rgb
from stoker._pipeline.structure import (
    Branch,
    Part,
    Structure,
    flatten,
    keys_of,
    values_of,
)
from stoker._sources.images import DecodeOptions
from stoker._sources.items import infer_fields
from stoker._values import as_array, comes_from

_SAMPLES_TO_TRY = 8


def from_dataset(
    obj: Any,
    fields: Sequence[str] | Mapping[str, str] | None = None,
    *,
    kinds: Mapping[str, str] | None = None,
    processes: bool | None = None,
    **decode: Unpack[DecodeOptions],
) -> Pipeline:
    """The items of an object with `__len__` and `__getitem__`, such as a PyTorch Dataset.

    An item holds arrays, tensors, Pillow images, numbers, text or the bytes of image files. They
    may be nested in tuples, lists, dicts and dataclasses, and a batch is then nested alike. A few
    items are read here, to find their fields and whether they are random.

    Args:
        fields: The names of an item's outermost values, or a dict of names and kinds. By default a
            dict's keys, or `image` and `label`.
        kinds: By field, the kinds that are not to be guessed from the first item, such as
            `{"depth": "mask"}`. The kind "object" takes any value that pickles, and a batch has a
            list of them.
        processes: Whether `__getitem__` runs in worker processes, with its generators seeded for
            each sample, or on several threads at once. By default it gets processes if it draws
            from the global generators of `random`, NumPy or PyTorch.
    """
    if not (hasattr(obj, "__len__") and hasattr(obj, "__getitem__")):
        raise ArgumentTypeError(
            f"from_dataset needs __len__ and __getitem__, which {type(obj).__name__} lacks."
        )
    if len(obj) == 0:
        raise ArgumentError("from_dataset: the dataset is empty.")
    with borrowed_generators():
        first = _first_item(obj)
    keys = keys_of(first)
    if isinstance(first, Mapping) and fields and all(name in first for name in fields):
        keys = tuple(fields)
    entries = values_of(first, keys)
    names = [str(name) for name in fields or keys or ()]
    if names and len(names) != len(entries):
        raise ArgumentError(f"from_dataset: {len(names)} fields, but an item has {len(entries)}.")
    stated = {**(fields if isinstance(fields, Mapping) else {}), **(kinds or {})}
    names, parts, inferred = infer_fields(names, entries, stated)
    is_single = keys is None and not isinstance(first, (tuple, list))
    whole = None if is_single else Branch("item", type(first), keys, tuple(parts))
    structure = Structure(tuple(names), tuple(parts), whole)
    values = list(flatten(parts, entries))
    named_kinds = tuple((name, field["kind"]) for name, field in inferred.items())
    is_rgb = tuple(comes_from(value, "PIL") and value.mode == "RGB" for value in values)
    items = _Items(obj, keys, named_kinds, is_rgb, structure=structure)
    if structure.is_nested:
        _check_nesting(obj, keys, parts)
    items = replace(items, number_types=_find_number_types(items, values))
    is_stored = type(obj) in (list, tuple, np.ndarray)
    randomness = Randomness() if is_stored else probe_randomness(items.read, len(obj))
    if processes is None:
        # The probe misses a draw that only rare items make, so also look at the method's code.
        may_draw = not randomness.varies and _names_random(obj)
        processes = (randomness.uses_global_generators or may_draw) and all(map(_can_fork, values))
    return Pipeline._open(
        "dataset",
        item=replace(items, is_seeded=bool(processes)),
        random=randomness.varies,
        count=len(obj),
        fields=list(inferred),
        kinds=[kind for _, kind in named_kinds],
        guessed=[name for name, field in inferred.items() if field["is_guess"]],
        not_per_object=[name for name, field in inferred.items() if field["per_object"] is False],
        classes=[str(name) for name in getattr(obj, "classes", ())],
        labels=_known_labels(obj),
        **decode,
    )


@dataclass(frozen=True, eq=False, repr=False)
class _Items:
    dataset: Any
    keys: tuple[Any, ...] | None
    fields: tuple[tuple[str, str], ...]
    is_rgb: tuple[bool, ...]  # If the first image is RGB, grey and CMYK ones are converted.
    is_seeded: bool = False
    structure: Structure | None = None
    number_types: tuple[tuple[int, NDArray[Any]], ...] = ()  # an empty array for such a field

    def __call__(self, index: int, epoch: int, position: int) -> Any:
        if not self.is_seeded:
            return self.read(index)
        return call_seeded(self.read, index, epoch, position)

    def read(self, index: int) -> list[Any]:
        values = values_of(self.dataset[index], self.keys)
        count = len(self.structure.parts if self.structure else self.fields)
        if len(values) != count:
            raise ShapeError(f"the item has {len(values)} values; the first has {count}.")
        if self.structure and not self.structure.is_plain:
            leaves = zip(self.structure.leaves, flatten(self.structure.parts, values), strict=True)
            values = [pickle.dumps(v) if leaf.form == "object" else v for leaf, v in leaves]
        fields = [
            as_field(as_rgb(value) if is_rgb and hasattr(value, "mode") else value, *field)
            for value, field, is_rgb in zip(values, self.fields, self.is_rgb, strict=True)
        ]
        for number, empty in self.number_types:
            array = fields[number]
            if np.shape(array) == (0,):
                fields[number] = empty
            elif empty.dtype.kind == "f" and getattr(array, "dtype", None) == np.int64:
                fields[number] = array.astype(empty.dtype)
        return fields

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Items) and self.dataset is other.dataset

    def __repr__(self) -> str:
        return f"<{type(self.dataset).__name__}>"


def _first_item(dataset: Any) -> Any:
    """Skips bad items, so that on_error applies to sample 0 too when the loader reads it."""
    for index in range(min(len(dataset), _SAMPLES_TO_TRY)):
        with contextlib.suppress(Exception):
            return dataset[index]
    return dataset[0]


def _names_random(dataset: Any) -> bool:
    code = getattr(type(dataset).__getitem__, "__code__", None)
    return code is not None and any(name.startswith("rand") for name in code.co_names)


def _can_fork(value: Any) -> bool:
    """TensorFlow, JAX and CUDA hang or fail in a forked process."""
    is_on_gpu = comes_from(value, "torch") and value.device.type != "cpu"
    return not (is_on_gpu or any(comes_from(value, name) for name in ("tensorflow", "jaxlib")))


def _check_nesting(dataset: Any, keys: tuple[Any, ...] | None, parts: list[Part]) -> None:
    """Items that are nested differently are no bad samples, which on_error would replace."""
    with borrowed_generators():
        for index in range(1, min(len(dataset), _SAMPLES_TO_TRY)):
            entries: Sequence[Any] = ()
            with contextlib.suppress(Exception):
                entries = values_of(dataset[index], keys)
            if len(entries) == len(parts):
                with naming_errors(f"from_dataset: item {index}"):
                    list(flatten(parts, entries))


def _find_number_types(items: _Items, first: list[Any]) -> tuple[tuple[int, NDArray[Any]], ...]:
    """Python's numbers have no dtype, so `[]` and `[1, 2]` must take that of `[0.5, 2]`."""
    examples = {
        number: np.asarray(value)
        for number, value in enumerate(first)
        if isinstance(value, (float, list, tuple)) and items.fields[number][1] != "bytes"
    }
    for index in range(1, min(len(items.dataset), _SAMPLES_TO_TRY)):
        if empty := [number for number, example in examples.items() if example.size == 0]:
            with borrowed_generators(), contextlib.suppress(Exception):
                fields = items.read(index)
                examples.update({number: np.asarray(fields[number]) for number in empty})
    return tuple((n, np.empty((0, *each.shape[1:]), each.dtype)) for n, each in examples.items())


def _known_labels(dataset: Any) -> Any:
    """torchvision's datasets list their labels, which lets samplers work without reading."""
    targets = getattr(dataset, "targets", None)
    if targets is None or getattr(dataset, "target_transform", None) is not None:
        return None
    try:
        labels = as_array(targets)
    except ValueError:
        return None
    is_usable = labels.shape == (len(dataset),) and labels.dtype.kind in "iu"
    return labels.astype(np.int64) if is_usable else None
