"""The places in a PyTorch step that time is charged to."""

from __future__ import annotations

from collections import defaultdict
from types import CodeType, FrameType
from typing import Any

from ..origins import USER, function_name, is_comprehension, origin
from .costs import Speeds
from .meters import Account

_MAX_OVERHEAD_PER_OPERATION = 60e-6  # to launch it, forward and backward
_TINY_OPERATION = 3e-6  # with less work than this, even a far longer time is only overhead
_MAX_OVERHEAD_PER_TINY_OPERATION = 300e-6
_MAX_PYTHON_PER_OPERATION = 300e-6  # between two operations; any more is work of another kind


class Site:
    """A library's layer class, one of the user's functions, or the optimizer."""

    def __init__(self, name: str, kind: str, file: str = "") -> None:
        self.name, self.kind, self.file = name, kind, file
        self.between, self.forward, self.backward = [0.0], [0.0], [0.0]
        self.lines: defaultdict[int, list[Account]] = defaultdict(list)  # their operations' times
        self.members: dict[str, None] = {}
        self.calls = self.operations = self.interceptions = 0
        self.flops = self.bytes = self.gradient_bytes = 0.0
        self.is_pinned = False
        self.activation: object = None  # the running call, to count each call once

    def summary(self, steps: int, speeds: Speeds, interception: float) -> dict[str, Any]:
        """Returns the fields of a `record.Site`. `interception` is the cost of timing one call."""
        between, backward = self.between[0] - self.interceptions * interception, self.backward[0]
        between, forward = max(0.0, between), max(0.0, self.forward[0] + min(0.0, between))
        if self.kind == "code":  # stack samples give any more to the line that spent it
            between = min(between, max(self.operations, self.calls) * _MAX_PYTHON_PER_OPERATION)
        passes = 3 if backward else 1
        least = speeds.least_seconds(passes * self.flops, passes * self.bytes)
        # Small operations reach about half of the machine's best speed.
        growing = 2 * least + speeds.least_seconds(0.0, self.gradient_bytes)
        is_tiny = growing < self.operations * _TINY_OPERATION
        most = _MAX_OVERHEAD_PER_TINY_OPERATION if is_tiny else _MAX_OVERHEAD_PER_OPERATION
        overhead = min(max(0.0, forward + backward - growing), self.operations * most)
        fixed = overhead + min(
            between, max(self.operations, self.calls) * _MAX_PYTHON_PER_OPERATION
        )
        if self.kind == "optimizer":
            fixed = between + forward
        hottest = max(self.lines, key=lambda line: sum(t for (t,) in self.lines[line]), default=0)
        totals = {
            "calls": self.calls,
            "operations": self.operations,
            "forward": between + forward,
            "backward": backward,
            "flops": passes * self.flops,
            "bytes": self.bytes,
            "least": least,
            "fixed": fixed,
        }
        return {
            "name": self.name,
            "kind": self.kind,
            "where": f"{self.file}:{hottest}" if self.lines else "",
            "members": list(self.members)[:200],
            "is_pinned": self.is_pinned,
            **{name: total / steps for name, total in totals.items()},
        }


class Sites:
    def __init__(self, module_call: CodeType) -> None:
        self.by_key: dict[tuple[Any, ...], Site] = {}
        self.modules: list[Any] = []  # those being called
        self._module_call = module_call

    def at(self, frame: FrameType | None, kind: str = "") -> tuple[Site, FrameType | None]:
        """The site of an operation called from `frame`, and the user's frame if that decides it."""
        while frame is not None:
            code = frame.f_code
            package, file = origin(code.co_filename)
            if package == USER and not is_comprehension(code.co_name):
                return self._of_function(code, kind), frame
            if code is self._module_call and self.modules and kind in ("", "arithmetic"):
                return self.of_module(self.modules[-1]), None
            if file.startswith("torch/optim/") or "/optimizers/" in file:
                return self._site(("optimizer",), "the optimizer", "optimizer"), None
            frame = frame.f_back
        return self._site(("framework", kind), "the framework", kind or "code"), None

    def of_module(self, module: Any) -> Site:
        cls = type(module)
        code = getattr(getattr(cls, "call", cls.forward), "__code__", None)
        if code is not None and origin(code.co_filename)[0] == USER:
            return self._of_function(code, "")
        return self._site((cls,), cls.__name__, "layer")

    def _of_function(self, code: CodeType, kind: str) -> Site:
        if (site := self.by_key.get((id(code), kind))) is None:
            name = "the script" if code.co_name == "<module>" else f"{function_name(code)}()"
            site = self._site((id(code), kind), name, kind or "code")
            site.file = origin(code.co_filename)[1]
            site.lines[code.co_firstlineno] = []
        return site

    def _site(self, key: tuple[Any, ...], name: str, kind: str) -> Site:
        if key not in self.by_key:
            self.by_key[key] = Site(name, "code" if kind == "arithmetic" else kind)
        return self.by_key[key]

    def forget_activations(self) -> None:
        for site in self.by_key.values():
            site.activation = None
