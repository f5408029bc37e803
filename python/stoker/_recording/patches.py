"""Replacements of libraries' functions, which are in place only while a session is open."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from stoker._recording.recording import REFUSALS

_INHERITED = object()


class Patch:
    """One attribute of a class or module, or one entry of a dict."""

    def __init__(self, owner: Any, name: Any, replacement: Any) -> None:
        is_class = isinstance(owner, type)
        self._owner = owner if is_class or isinstance(owner, dict) else vars(owner)
        self._entries = vars(owner) if is_class else self._owner
        self._set = setattr if is_class else operator.setitem
        self._name = name
        self._original = self._entries.get(name, _INHERITED)
        self._replacement = replacement

    # Someone else's patch of the same name is left alone, both ways.
    def install(self) -> None:
        if self._entries.get(self._name, _INHERITED) is self._original:
            self._set(self._owner, self._name, self._replacement)

    def remove(self) -> None:
        if self._entries.get(self._name) is not self._replacement:
            return
        if self._original is _INHERITED:
            delattr(self._owner, self._name)
        else:
            self._set(self._owner, self._name, self._original)


def or_else(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    """Tries the hook first. Wrong arguments go to the original too, which raises its own error."""

    @functools.wraps(original, updated=())
    def replacement(*args: Any, **kwargs: Any) -> Any:
        try:
            return hook(*args, **kwargs)
        except REFUSALS:
            pass
        return original(*args, **kwargs)

    return replacement


def is_libraries_own(function: Any, package: str) -> bool:
    """False if the user has replaced it, in which case their code must run."""
    module = getattr(function, "__globals__", {}).get("__name__") or function.__module__
    return str(module or package).partition(".")[0] == package


def hooks_on(owner: Any, package: str, **hooks: Callable[..., Any]) -> list[Patch]:
    return [
        Patch(owner, name, or_else(hook, getattr(owner, name)))
        for name, hook in hooks.items()
        if is_libraries_own(getattr(owner, name), package)
    ]
