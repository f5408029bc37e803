"""The user's own function as an op.

`Function` holds what the user wrote. `map()` matches its parameters to the pipeline's fields, which
gives the `_Call` that the engine runs. Inside another op, such as `OneOf`, the fields are not known
until then, so the function waits as `_Unbound`.
"""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from stoker._errors import ArgumentError, ArgumentTypeError, ShapeError, UsageError
from stoker._pipeline import albumentations, torchvision
from stoker._pipeline.draws import sample_seeds, seeds_from
from stoker._pipeline.fields import FieldList, as_field
from stoker._pipeline.schedule import Schedule
from stoker._recording.in_pipelines import RecordedSteps
from stoker._values import as_array, comes_from

# What a function may ask for beside the fields.
_FACTS = ("index", "path", "epoch")
# A parameter with one of these names probably wants a fact, and must not get the label by position.
_NEAR_FACTS = {
    "index": r"(sample_?|im(g|age)_?)?(idx|index|indices|indexes)",
    "path": r"(im(g|age)_?)?(f(ile)?_?(name|path)|path)s?",
    "epoch": r"(cur(rent)?_)?epoch(_?(idx|index|num|number))?",
}


@dataclass(frozen=True)
class Function:
    """Calls a Python function on each sample or, after `batch()`, on each batch.

    `map(function)` is short for `map(Function(function))`. It runs on several threads at once.

    Args:
        function: Takes the fields as arrays, and gives one value, or a tuple or dict of several.
            If it has a parameter `rng`, it gets a NumPy generator that repeats from run to run. A
            transform of torchvision, timm or Albumentations gets the images and annotations in the
            form that it expects, and the engine does its work on the pixels.
        fields: What it takes. By default a parameter that is named after a field, or `index`,
            `path` or `epoch`, gets that. The others get the remaining fields in order.
        outputs: What it gives; by default the fields that it takes. A new name adds a field.
        images: Whether images come as "numpy" arrays, "pil" images or (C, H, W) "torch" tensors.
        p: The chance that it is called on a sample.
        kinds: By name, the kinds of new fields, such as `{"caption": "text"}`.
    """

    function: Callable[..., Any]
    fields: str | Sequence[str] | None = None
    outputs: str | Sequence[str] | None = None
    images: Literal["numpy", "pil", "torch"] = "numpy"
    p: float | Schedule = 1.0
    kinds: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ArgumentTypeError(f"map takes ops and functions; got {self.function!r:.80}.")
        if self.images not in ("numpy", "pil", "torch"):
            raise ArgumentError(
                f"Function: images must be 'numpy', 'pil' or 'torch'; got {self.images!r}."
            )

    def _unbound(self) -> dict[str, Any]:
        """Its description inside another op, until `bind_functions` knows the fields."""
        return {"op": "SampleFunction", "function": _Unbound(self), "fields": [], "outputs": []}

    def _adapter(self, info: FieldList) -> torchvision.Adapter | albumentations.Adapter | None:
        if torchvision.is_transform(self.function):
            return torchvision.Adapter.over(self.function, self.images, self.fields, info)
        if albumentations.is_transform(self.function):
            return albumentations.Adapter.over(self.function, self.fields, info)
        return None

    def _describe(self, info: FieldList, on_batches: bool) -> dict[str, Any]:
        if adapter := self._adapter(info):
            names = [name for name, _ in adapter.fields]
            adapted = replace(self, function=adapter, fields=names, images="numpy")
            facts = {"moves": adapter.moves_sample, "records": not self.outputs}
            return adapted._describe(info, on_batches=False) | facts
        kinds = {field.name: field.kind for field in info.fields}
        parameters = _parameters_of(self.function)
        positional = _names(self.fields) if self.fields else _match_fields(parameters, info)
        keywords = _keyword_inputs(parameters, kinds, len(positional))
        fields = positional + keywords
        outputs = (
            _names(self.outputs)
            if self.outputs
            else [name for name in positional if name in kinds or name not in _FACTS]
        )
        if not outputs:
            raise ArgumentTypeError(
                f"map: the function takes only {', '.join(fields)}, so name the field that it "
                "gives, as in ops.Function(function, outputs='weight')."
            )
        known = {"image": "image", **(self.kinds or {}), **kinds}

        def with_kinds(names: list[str]) -> tuple[tuple[str, str], ...]:
            found = [known.get(name, "array") for name in names]
            if on_batches:
                found = ["strings" if kind in ("text", "bytes") else "array" for kind in found]
            return tuple(zip(names, found, strict=True))

        call = _Call(
            self.function,
            with_kinds(fields),
            with_kinds(outputs),
            self.images,
            takes_rng="rng" in parameters,
            keywords=len(keywords),
            may_give_more=bool(self.outputs),
        )
        description = {"function": call, "fields": fields, "outputs": outputs, "kinds": self.kinds}
        if self.p != 1:
            description["p"] = self.p
        return {"op": "BatchFunction" if on_batches else "SampleFunction", **description}


@dataclass(frozen=True, repr=False)
class _Unbound:
    function: Function

    def __repr__(self) -> str:
        inner = self.function.function
        return str(getattr(inner, "__name__", type(inner).__name__))

    def __call__(self) -> None:
        raise UsageError(f"{self!r} was never given its fields; add its op with Pipeline.map.")


def bind_functions(op: dict[str, Any], info: FieldList) -> dict[str, Any]:
    """An op's description, with the fields of each function inside it chosen."""
    if isinstance(op.get("function"), _Unbound):
        described: dict[str, Any] = op["function"].function._describe(info, on_batches=False)
        info.add(described["outputs"], described["kinds"] or {})
        return described
    if op["op"] not in ("OneOf", "Sequential", "SomeOf", "Views"):
        return op
    chosen = op["fields"] or ([op["field"]] if op["op"] == "Views" else None)
    inner = info.only(chosen) if chosen else info
    return {**op, "ops": [bind_functions(each, inner) for each in op["ops"]]}


@dataclass(frozen=True, repr=False)
class _Call:
    """What the engine calls: a key and the fields in, a list of the outputs out."""

    function: Callable[..., Any]
    fields: tuple[tuple[str, str], ...]
    outputs: tuple[tuple[str, str], ...]
    images: str
    takes_rng: bool
    keywords: int = 0  # how many of the last fields are passed by name
    may_give_more: bool = True  # in a dict, beside the outputs

    def __repr__(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def __call__(self, key: int, *values: Any) -> list[Any]:
        arguments = [
            self._as_given(value, kind)
            for value, (_, kind) in zip(values, self.fields, strict=True)
        ]
        named = {name: arguments.pop() for name, _ in self.fields[::-1][: self.keywords]}
        if self.takes_rng:
            named["rng"] = np.random.default_rng(key)
        token = sample_seeds.set(seeds_from(key))
        try:
            results = self._spread(self.function(*arguments, **named))
        finally:
            sample_seeds.reset(token)
        if self.images == "torch":
            results = list(map(_channels_last, results, self.outputs))
        return [
            _as_output(result, *field) for result, field in zip(results, self.outputs, strict=True)
        ]

    def _as_given(self, value: Any, kind: str) -> Any:
        if kind == "strings":
            return [item if isinstance(item, str) else bytes(item) for item in value]
        return self._as_image(value) if kind == "image" else value

    def _as_image(self, image: Any) -> Any:
        if self.images == "pil":
            from PIL import Image

            return Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
        if self.images == "torch":
            import torch

            return torch.from_numpy(np.atleast_3d(image)).permute(2, 0, 1)
        return image

    def _spread(self, result: Any) -> Sequence[Any]:
        names = [name for name, _ in self.outputs]
        if isinstance(result, Mapping) and all(name in result for name in names):
            if len(result) > len(names) and not self.may_give_more:
                raise ShapeError(
                    f"{self!r} returned {', '.join(map(str, result))}, which is more than it took. "
                    "Name the fields to keep with ops.Function(function, outputs=[...])."
                )
            return [result[name] for name in names]
        if len(names) == 1 and result is not None:
            return [result]
        if isinstance(result, (tuple, list)) and len(result) == len(names):
            return result
        raise ShapeError(f"{self!r} must return {', '.join(names)}; it returned {result!r:.80}.")


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _channels_last(value: Any, field: tuple[str, str]) -> Any:
    is_planar = field[1] == "image" and comes_from(value, "torch") and value.ndim == 3
    return np.moveaxis(as_array(value), 0, -1) if is_planar else value


def _as_output(value: Any, name: str, kind: str) -> Any:
    if isinstance(value, RecordedSteps):
        return value
    if kind == "strings":
        is_array = isinstance(value, np.ndarray)
        if is_array and value.dtype.kind not in "OUS":
            raise ShapeError(
                f"the field {name!r} holds text, but got numbers. Give them a field of their own, "
                "as in ops.Function(function, outputs='tokens')."
            )
        return value.tolist() if is_array else value
    first = value[0] if isinstance(value, list) and value else value
    if isinstance(first, str) and kind != "text":
        raise ShapeError(
            f"the field {name!r} holds numbers, but got {value!r:.80}. Declare a new field of "
            f"text with ops.Function(..., kinds={{{name!r}: 'text'}})."
        )
    return as_field(value, name, kind)


def _parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    # A PyTorch module's own __call__ takes anything, and passes it on.
    if getattr(type(function).__call__, "__module__", None) == "torch.nn.modules.module":
        function = getattr(function, "forward", function)
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # a built-in
        return {}


def _match_fields(parameters: Mapping[str, inspect.Parameter], info: FieldList) -> list[str]:
    """A field or a fact for each parameter that needs one by position."""
    fields = [field.name for field in info.fields]
    needed = [
        name
        for name, parameter in parameters.items()
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        and parameter.default is parameter.empty
        and name != "rng"
    ] or [""]
    in_order = dict.fromkeys([*info.view, *info.selection, *fields])
    left = [name for name in in_order if name in fields and name not in needed]
    unnamed = [name for name in needed if name not in fields and name not in _FACTS]
    for name, (fact, pattern) in itertools.product(unnamed, _NEAR_FACTS.items()):
        if re.fullmatch(pattern, name):
            raise ArgumentTypeError(
                f"map: the samples have no field {name!r}. Name the parameter {fact!r} to get the "
                f"sample's {fact}, or name it after one of the fields: {', '.join(fields)}."
            )
    if len(unnamed) > len(left):
        raise ArgumentTypeError(
            f"map: the function takes {', '.join(needed)}, but the samples have only "
            f"{', '.join(fields)}."
        )
    if info.view and "image" in needed and "image" not in info.view:
        unnamed.append("image")
    if len(unnamed) == 1 and "image" in left and not info.view:
        left = ["image"]
    return [left.pop(0) if name in unnamed else name for name in needed]


def _keyword_inputs(
    parameters: Mapping[str, inspect.Parameter], fields: Collection[str], positional: int
) -> list[str]:
    """The later parameters that name what they want.

    One with a default keeps it, as in `path="log.txt"`, unless that default is a placeholder.
    """

    def wants_input(name: str, default: Any) -> bool:
        if default is inspect.Parameter.empty:
            return name in _FACTS or name in fields
        return name in _FACTS and (default is None or (name != "path" and default in (0, -1)))

    later = [each for each in parameters.values() if each.name != "rng"][positional:]
    return [
        each.name
        for each in later
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        and wants_input(each.name, each.default)
    ]
