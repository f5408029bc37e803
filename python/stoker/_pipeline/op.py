"""The Python side of an op. Its class is made from the engine's declaration of it."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray

from stoker import _core
from stoker._errors import ArgumentTypeError
from stoker._pipeline._repr import show
from stoker._pipeline.draws import next_seed
from stoker._pipeline.fields import FieldList
from stoker._pipeline.function import Function, bind_functions
from stoker._pipeline.schedule import Schedule
from stoker._values import as_array, whole_number


class Op:
    """An operation on samples. It is immutable, and its arguments are checked when it is made."""

    _is_op: ClassVar[bool] = True
    _declaration: ClassVar[dict[str, Any]]
    _description: dict[str, Any]

    def __init__(self, *positional: Any, **named: Any) -> None:
        name = self._declaration["name"]
        parameters = [parameter["name"] for parameter in self._declaration["parameters"]]
        if _holds_ops(self._declaration):
            positional, named = _gather_ops(name, positional, named)
            parameters.remove("ops")
        if len(positional) > len(parameters):
            raise ArgumentTypeError(
                f"{name} takes at most {len(parameters)} arguments ({', '.join(parameters)}); "
                f"got {len(positional)}."
            )
        given = dict(zip(parameters, positional, strict=False))
        if twice := given.keys() & named.keys():
            raise ArgumentTypeError(f"{name} got the argument {min(twice)} twice.")
        given.update(named)
        if name == "RandAugment" and isinstance(given.get("n"), str):
            raise ArgumentTypeError(f"a policy string goes to ops.TimmAugment({given['n']!r}).")
        for parameter in self._declaration["parameters"]:  # torchvision writes None for "no change"
            if parameter["default"] is not None and given.get(parameter["name"], 0) is None:
                del given[parameter["name"]]
        self.__dict__["_description"] = _core.check_op({"op": name, **given})

    def __call__(self, image: ArrayLike, seed: int | None = None) -> NDArray[Any]:
        """Applies the op to one (H, W, C) or (H, W) image, as `stoker.transform` does."""
        return transform(image, self, seed=seed)

    def __getattr__(self, name: str) -> Any:
        try:
            value = self.__dict__["_description"][name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no argument {name!r}") from None
        if name == "ops" and _holds_ops(self._declaration):
            return [_from_description(each) for each in value]
        return Schedule(value) if isinstance(value, dict) and "schedule" in value else value

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"an op cannot be changed; make another {type(self).__name__}")

    def __getstate__(self) -> dict[str, Any]:
        return {"version": 2, "_description": self._description}

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = state["_description"]
        description = stored if "version" in state else _core.op_from_version_1(stored)
        self.__dict__["_description"] = _core.check_op(description)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Op) and _core.are_equal(self._description, other._description)

    def __hash__(self) -> int:
        return hash(self._description["op"])

    def __repr__(self) -> str:
        return show(self._description)


def transform(image: ArrayLike, *ops: Op | Sequence[Op], seed: int | None = None) -> NDArray[Any]:
    """Applies image ops to one (H, W, C) or (H, W) image, fused as a loader would fuse them.

    Args:
        seed: Fixes the random draws. Without it each call draws anew. The draws then repeat from
            run to run inside a function that a pipeline calls, and elsewhere after `random.seed`.
    """
    chain = [op for each in ops for op in (each if isinstance(each, (list, tuple)) else [each])]
    for op in chain:
        if callable(op) and not isinstance(op, Op):
            raise ArgumentTypeError(f"transform takes stoker's image ops; got {op!r:.80}.")
    seed = next_seed() if seed is None else whole_number(seed, "transform: seed")
    bound = [
        bind_functions(op._description, FieldList.of_image()) if isinstance(op, Op) else op
        for op in chain
    ]
    result: NDArray[Any] = _core.transform(as_array(image), bound, seed)
    return result


def _holds_ops(declaration: dict[str, Any]) -> bool:
    return any(p["annotation"].startswith("Op ") for p in declaration["parameters"])


def _gather_ops(
    owner: str, positional: tuple[Any, ...], named: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Moves inner ops into the argument `ops`. They may be a list or separate arguments."""

    def is_ops(value: Any) -> bool:
        if isinstance(value, (list, tuple)):
            return not value or any(map(is_ops, value))
        return callable(value) or isinstance(value, Function)

    def as_one(member: Any) -> Any:
        if isinstance(member, (list, tuple)):
            return CLASSES["Sequential"](ops=member)
        if isinstance(member, (Op, type)) or not is_ops(member):
            return member
        return (member if isinstance(member, Function) else Function(member))._unbound()

    found = [value for value in positional if is_ops(value)]
    rest = tuple(value for value in positional if not is_ops(value))
    if "ops" in named:
        if found:
            raise ArgumentTypeError(f"{owner} got the argument ops twice.")
        found = [named["ops"]]
    if not found:
        return rest, named
    members = found[0] if len(found) == 1 and isinstance(found[0], (list, tuple)) else found
    return rest, {**named, "ops": [as_one(member) for member in members]}


def _from_description(description: dict[str, Any]) -> Any:
    arguments = dict(description)
    name = arguments.pop("op")
    return CLASSES[name](**arguments) if name in CLASSES else arguments["function"].function


def _make_class(declaration: dict[str, Any]) -> type[Op]:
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

    make.__name__, make.__doc__ = preset["name"], preset["doc"]
    return classmethod(make)


CLASSES = {declaration["name"]: _make_class(declaration) for declaration in _core.describe_ops()}
