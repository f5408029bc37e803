"""The user's own function as an op."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from stoker._errors import ArgumentError, ArgumentTypeError, ShapeError
from stoker._fields import as_field

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class Function:
    """Calls a Python function on each sample or, after `batch()`, on each batch.

    `map(function)` is short for `map(Function(function))`. It runs on several threads at once.

    function: Takes the fields as arrays, and gives one value, or a tuple or dict of several. If it
        has a parameter `rng`, it gets a NumPy generator that repeats from run to run.
    fields: What it takes. By default its parameters' names where those are fields, and otherwise
        as many of the first fields as it has parameters.
    outputs: What it gives; by default the same fields. A new name adds a field.
    images: Whether images come as "numpy" arrays, "pil" images or (C, H, W) "torch" tensors.
    p: The chance that it is called on a sample.
    """

    function: Callable[..., Any]
    fields: str | Sequence[str] | None = None
    outputs: str | Sequence[str] | None = None
    images: Literal["numpy", "pil", "torch"] = "numpy"
    p: float = 1.0

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ArgumentTypeError(f"map takes ops and functions; got {self.function!r:.80}.")
        if self.images not in ("numpy", "pil", "torch"):
            raise ArgumentError(
                f"Function: images must be 'numpy', 'pil' or 'torch'; got {self.images!r}."
            )

    def _describe(self, kinds: dict[str, str], on_batches: bool) -> dict[str, Any]:
        required, takes_rng = _inspect(self.function)
        fields = _names(self.fields) if self.fields else _guess_fields(required, kinds)
        outputs = _names(self.outputs) if self.outputs else fields

        def with_kinds(names: list[str]) -> tuple[tuple[str, str], ...]:
            known = {} if on_batches else {"image": "image", **kinds}
            return tuple((name, known.get(name, "array")) for name in names)

        call = _Call(self.function, with_kinds(fields), with_kinds(outputs), self.images, takes_rng)
        description = {"function": call, "fields": fields, "outputs": outputs}
        if self.p != 1:
            description["p"] = self.p
        return {"op": "BatchFunction" if on_batches else "SampleFunction", **description}


@dataclass(frozen=True, repr=False)
class _Call:
    """What the engine calls: a key and the fields in, a list of the outputs out."""

    function: Callable[..., Any]
    fields: tuple[tuple[str, str], ...]
    outputs: tuple[tuple[str, str], ...]
    images: str
    takes_rng: bool

    def __repr__(self) -> str:
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def __call__(self, key: int, *values: Any) -> list[Any]:
        arguments = [
            self._as_given(value) if kind == "image" else value
            for value, (_, kind) in zip(values, self.fields, strict=True)
        ]
        extra = {"rng": np.random.default_rng(key)} if self.takes_rng else {}
        results = self._spread(self.function(*arguments, **extra))
        return [
            as_field(result, *field) for result, field in zip(results, self.outputs, strict=True)
        ]

    def _as_given(self, image: Any) -> Any:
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
            return [result[name] for name in names]
        if len(names) == 1 and result is not None:
            return [result]
        if isinstance(result, (tuple, list)) and len(result) == len(names):
            return result
        raise ShapeError(f"{self!r} must return {', '.join(names)}; it returned {result!r:.80}.")


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _inspect(function: Callable[..., Any]) -> tuple[list[str], bool]:
    """The names of the parameters that need a field, and whether there is one called rng."""
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return [], False
    required = [
        name
        for name, parameter in parameters.items()
        if parameter.kind in _POSITIONAL and parameter.default is parameter.empty and name != "rng"
    ]
    return required, "rng" in parameters


def _guess_fields(parameters: list[str], kinds: dict[str, str]) -> list[str]:
    if parameters and all(name in kinds for name in parameters):
        return parameters
    if len(parameters) > len(kinds):
        raise ArgumentTypeError(
            f"map: the function takes {', '.join(parameters)}, but the samples have only "
            f"{', '.join(kinds)}."
        )
    if len(parameters) <= 1 and "image" in kinds:
        return ["image"]
    return list(kinds)[: max(1, len(parameters))]
