"""Wraps frameworks' functions as they are imported, and can undo it."""

from __future__ import annotations

import functools
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

Hook = Callable[[Any], None]


class _NotifyingLoader:
    def __init__(self, loader: Any, hook: Hook) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._hook(module)


class Patches:
    def __init__(self) -> None:
        self._waiting: dict[str, Hook] = {}
        self._undo: list[Callable[[], object]] = []

    def when_imported(self, name: str, hook: Hook) -> None:
        if name in sys.modules:
            hook(sys.modules[name])
            return
        self._waiting[name] = hook
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader is not None:
                    spec.loader = _NotifyingLoader(spec.loader, self._waiting[name])  # type: ignore[assignment]
                return spec
        return None

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        """Makes `owner.name(...)` call `around(original, ...)`."""

        def make(original: Any) -> Any:
            return lambda *args, **kwargs: around(original, *args, **kwargs)

        self.replace(owner, name, make)

    def replace(self, owner: Any, name: str, make: Callable[[Any], Any]) -> None:
        """Sets `owner.name` to `make(original)`. It saves a call, where each step makes one."""
        original = getattr(owner, name)
        wrapper = functools.wraps(original)(make(original))
        if name in vars(owner):
            self.on_undo(lambda: setattr(owner, name, original))
        else:
            self.on_undo(lambda: delattr(owner, name))
        setattr(owner, name, wrapper)

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undo.append(action)

    def undo(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        while self._undo:
            self._undo.pop()()
