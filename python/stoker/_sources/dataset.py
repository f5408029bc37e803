"""Any object with __len__ and __getitem__ as a source."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from typing_extensions import Unpack

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentError, ArgumentTypeError, ShapeError
from stoker._loader.generators import Randomness, borrowed_generators, probe_randomness
from stoker._loader.host_threads import call_seeded
from stoker._pipeline.fields import CHANNEL_COUNTS, as_field, as_rgb, is_planar_tensor
from stoker._sources.images import DecodeOptions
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

    An item is one value, a tuple or a dict, of arrays, tensors, Pillow images, numbers, text or
    the bytes of image files. A few items are read here, to find their fields and whether they
    are random.

    Args:
        fields: The values' names, or a dict of names and kinds. By default a dict's keys, or
            `image` and `label`.
        kinds: By field, the kinds that are not to be guessed from the first item, such as
            `{"depth": "mask"}`.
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
    keys = None
    if isinstance(first, Mapping):
        keys = tuple(fields if fields and all(name in first for name in fields) else first)
    values = _values_of(first, keys)
    names = fields or keys or getattr(first, "_fields", None)
    if names and len(names) != len(values):
        raise ArgumentError(f"from_dataset: {len(names)} fields, but an item has {len(values)}.")
    stated = {**(fields if isinstance(fields, Mapping) else {}), **(kinds or {})}
    inferred = _infer_fields([str(name) for name in names or ()], values, stated)
    named_kinds = tuple((name, field["kind"]) for name, field in inferred.items())
    is_rgb = tuple(comes_from(value, "PIL") and value.mode == "RGB" for value in values)
    items = _Items(obj, keys, named_kinds, is_rgb)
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

    def __call__(self, index: int, epoch: int, position: int) -> Any:
        if not self.is_seeded:
            return self.read(index)
        return call_seeded(self.read, index, epoch, position)

    def read(self, index: int) -> list[Any]:
        values = _values_of(self.dataset[index], self.keys)
        if len(values) != len(self.fields):
            raise ShapeError(
                f"the item has {len(values)} values; the first has {len(self.fields)}."
            )
        return [
            as_field(as_rgb(value) if is_rgb and hasattr(value, "mode") else value, *field)
            for value, field, is_rgb in zip(values, self.fields, self.is_rgb, strict=True)
        ]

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


def _values_of(item: Any, keys: tuple[Any, ...] | None) -> Sequence[Any]:
    if keys is not None:
        return [item[key] for key in keys]
    return item if isinstance(item, (tuple, list)) else [item]


def _infer_fields(
    names: list[str], values: Sequence[Any], kinds: Mapping[str, str]
) -> dict[str, dict[str, Any]]:
    """Has the engine infer the fields from the first item. Unnamed values get default names."""
    are_named = bool(names)
    examples = [_example_of(value, f"number {number}") for number, value in enumerate(values)]
    image = next((n for n, value in enumerate(values) if _is_image_object(value)), None)
    if image is not None:
        examples[image]["content"] = "image"
    if not are_named:
        first = "image" if image == 0 or len(examples[0].get("shape", ())) > 1 else "data"
        second = "mask" if "mask" in kinds else "label"
        names = [first, second, *(f"field{number}" for number in range(2, len(values)))]
    for name, example in zip(names, examples, strict=False):
        example["name"] = name
    if not (are_named or "image" in kinds or _starts_like_an_image(examples[0])):
        examples[0]["name"] = "data"  # A default name must not influence the inference.
    fields = _core.infer_fields(examples, dict(kinds), "from_dataset")
    if not are_named and "label" not in kinds and [f["kind"] for f in fields[1:2]] == ["mask"]:
        names[1] = "mask"
    return dict(zip(names, fields, strict=False))


def _example_of(value: Any, name: str) -> dict[str, Any]:
    if isinstance(value, str):
        return {"content": "text"}
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": value}
    array = as_field(value, name, "array")
    return {"dtype": array.dtype.name, "shape": array.shape}


def _is_image_object(value: Any) -> bool:
    """Whether the value is an image file, a Pillow image or a (C, H, W) tensor."""
    if isinstance(value, (bytes, bytearray)):
        (field,) = _core.infer_fields([{"name": "", "bytes": value}], None, "")
        return bool(field["kind"] == "image")
    return comes_from(value, "PIL") or is_planar_tensor(value)


def _starts_like_an_image(example: dict[str, Any]) -> bool:
    """Whether a tuple's first value keeps the name "image", from which the engine infers."""
    shape = example.get("shape", ())
    has_channels = len(shape) == 3 and shape[2] in CHANNEL_COUNTS
    return has_channels or (len(shape) == 2 and example["dtype"] == "uint8")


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
