"""Patches that last as long as the process, for modules that may not be imported yet."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from ..patches import Hook, Patches


def on_import(module: str, hook: Hook) -> None:
    Patches().when_imported(module, hook)


def wrap(target: str, around: Callable[..., Any]) -> None:
    """Makes `module:path.to.function` call `around(original, ...)`, if this release has it."""
    module, _, path = target.partition(":")
    *owners, name = path.split(".")

    def patch(imported: Any) -> None:
        with contextlib.suppress(AttributeError):
            Patches().wrap(functools.reduce(getattr, owners, imported), name, around)

    on_import(module, patch)
