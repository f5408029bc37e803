"""The Python side of an op. Its class is made from the engine's declaration of it."""

from __future__ import annotations

import inspect
from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray

from stoker import _core
from stoker._errors import ArgumentTypeError
from stoker._values import as_array

DECLARATIONS: dict[str, dict[str, Any]] = {op["name"]: op for op in _core.describe_ops()}


class Op:
    """One step of work on a sample: an immutable value, checked when it is made."""

    _is_op: ClassVar[bool] = True
    _declaration: ClassVar[dict[str, Any]]
    _description: dict[str, Any]

    def __init__(self, *positional: Any, **named: Any) -> None:
        name = self._declaration["name"]
        parameters = [parameter["name"] for parameter in self._declaration["parameters"]]
        if len(positional) > len(parameters):
            raise ArgumentTypeError(
                f"{name} takes at most {len(parameters)} arguments ({', '.join(parameters)}); "
                f"got {len(positional)}."
            )
        given = dict(zip(parameters, positional, strict=False))
        if twice := given.keys() & named.keys():
            raise ArgumentTypeError(f"{name} got the argument {min(twice)} twice.")
        self.__dict__["_description"] = _core.check_op({"op": name, **given, **named})

    def __call__(self, image: ArrayLike, seed: int = 0) -> NDArray[Any]:
        """Applies the op to one (H, W, C) or (H, W) image."""
        return transform(image, self, seed=seed)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["_description"][name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no argument {name!r}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"an op cannot be changed; make another {type(self).__name__}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Op) and _core.are_equal(self._description, other._description)

    def __hash__(self) -> int:
        return hash(self._description["op"])

    def __repr__(self) -> str:
        return show(self._description)


def transform(image: ArrayLike, *ops: Op, seed: int = 0) -> NDArray[Any]:
    """Applies image ops to one (H, W, C) or (H, W) image, fused as a loader would fuse them."""
    result: NDArray[Any] = _core.transform(as_array(image), ops, seed)
    return result


def show(value: Any) -> str:
    """A description as the Python that makes it, leaving out arguments at their default."""
    if isinstance(value, list):
        shown = [show(item) for item in value[:8]]
        return f"[{', '.join(shown)}{', ...' if len(value) > 8 else ''}]"
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return f"<{value.dtype} array {value.shape}>"
    if not isinstance(value, dict):
        return repr(value)
    if "op" not in value:
        return "{" + ", ".join(f"{name!r}: {show(entry)}" for name, entry in value.items()) + "}"
    if "function" in value and value["op"] not in DECLARATIONS:
        return repr(value["function"])
    declared = DECLARATIONS.get(value["op"], {"parameters": []})["parameters"]
    defaults = {p["name"]: p["default"] for p in declared if not p["required"]}
    return f"{value['op']}({show_arguments(value, 'op', defaults)})"


def show_arguments(description: dict[str, Any], tag: str, defaults: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={show(value)}"
        for name, value in description.items()
        if name != tag and not (name in defaults and _core.are_equal(value, defaults[name]))
    )


def make_class(declaration: dict[str, Any]) -> type[Op]:
    parameters = declaration["parameters"]
    lines = [f"{p['name']}: {p['doc']} ({p['allowed']})" for p in parameters]
    members = {
        "__doc__": "\n".join([declaration["doc"], "", *lines]),
        "__module__": "stoker.ops",
        "__signature__": inspect.Signature([_parameter(p) for p in parameters]),
        "_declaration": declaration,
    }
    members.update({preset["name"]: _preset(preset) for preset in declaration["presets"]})
    return type(declaration["name"], (Op,), members)


def _parameter(declared: dict[str, Any]) -> inspect.Parameter:
    default = inspect.Parameter.empty if declared["required"] else declared["default"]
    return inspect.Parameter(
        declared["name"], inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default
    )


def _preset(preset: dict[str, Any]) -> Any:
    def make(cls: type[Op], /, **changes: Any) -> Op:
        return cls(**{**preset["arguments"], **changes})

    make.__doc__ = preset["doc"]
    return classmethod(make)
