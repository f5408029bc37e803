"""Finds the user's lines that are part of a PyTorch model, by what their operations do."""

from __future__ import annotations

from types import FrameType
from typing import Any

from ..origins import USER, is_comprehension, origin

Line = tuple[str, int]
_IN_PLACE_OPERATORS = {"__isub__", "__iadd__", "__imul__", "__itruediv__", "__setitem__"}


def users_lines(frame: FrameType | None) -> tuple[Line, ...]:
    """The user's lines on a stack, innermost first."""
    lines = []
    while frame is not None:
        package, file = origin(frame.f_code.co_filename)
        if package == USER and not is_comprehension(frame.f_code.co_name):
            lines.append((file, frame.f_lineno))
        frame = frame.f_back
    return tuple(lines)


class ModelLines:
    """They run inside a module, or the backward pass reaches them, or they update the weights.

    An update by hand is the chain of operations from a `.grad` to a write into a weight.
    """

    def __init__(self) -> None:
        self.found: set[Line] = set()
        self.differentiable: set[Line] = set()  # with the lines that called them
        self._differentiated: set[Line] = set()
        self._weights: set[int] = set()
        self._from_gradients: dict[int, frozenset[Line]] = {}

    @property
    def unused(self) -> set[Line]:
        """The lines that built a graph which no backward pass used."""
        return self.differentiable - self._differentiated

    def reached_by_backward(self, lines: tuple[Line, ...]) -> None:
        self.found.update(lines[:1])
        self._differentiated.update(lines)

    def _address(self, tensor: Any) -> int:
        try:
            return int(tensor.data_ptr())
        except RuntimeError:  # it has no storage of its own, as a sparse tensor has none
            return id(tensor)

    def operation(self, function: Any, inputs: list[Any], outputs: list[Any], line: Line) -> None:
        name = getattr(function, "__name__", "")
        self._weights.update(self._address(t) for t in inputs if t.requires_grad and t.is_leaf)
        addresses = [self._address(tensor) for tensor in inputs]
        chains = [self._from_gradients[a] for a in addresses if a in self._from_gradients]
        attribute = getattr(getattr(function, "__self__", None), "__name__", "")
        is_gradient = (name, attribute) == ("__get__", "grad")
        chain = frozenset([line]).union(*chains) if chains or is_gradient else None
        writes = name in _IN_PLACE_OPERATORS or (name.endswith("_") and not name.endswith("__"))
        writes |= (name, attribute) == ("__set__", "data")
        if chain and writes and (addresses[0] in self._weights or name == "zero_"):
            self.found |= chain
            chain = None  # what is computed from the new weights is no part of the update
        for address in map(self._address, outputs):
            if chain:
                self._from_gradients[address] = chain
            else:
                self._from_gradients.pop(address, None)
