"""Counts what the engine did and what it had to leave to Python, for `explain()`."""

from __future__ import annotations

import collections
import functools
import os
import sys
import sysconfig
from dataclasses import dataclass, field
from types import FrameType
from typing import NamedTuple

# Code that only passes a request for pixels on.
_PLUMBING = {"stoker", "PIL", "numpy", "torch", "copy", "pickle", "contextlib"}
_LIBRARY_FOLDERS = tuple(
    sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")
)


class Site(NamedTuple):
    """Where real pixels were needed."""

    path: str  # of the innermost of the user's own files, or else of a library's
    line: int
    cause: str  # the transform or function that needed them


@dataclass
class Account:
    batches: int = 0
    rested_batches: int = 0  # the others, which ran without hooks
    seconds: float = 0.0  # of CPU time in the data set's code and collate_fn
    files: int = 0  # that were left to the engine's decoder
    other_files: int = 0  # JPEG files that Pillow had to decode
    images: int = 0  # that reached the end as recordings
    steps: collections.Counter[str] = field(default_factory=collections.Counter)
    fallbacks: collections.Counter[Site] = field(default_factory=collections.Counter)
    fallback_seconds: dict[Site, float] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)

    def add(self, other: Account) -> None:
        self.batches += other.batches
        self.rested_batches += other.rested_batches
        self.seconds += other.seconds
        self.files += other.files
        self.other_files += other.other_files
        self.images += other.images
        self.steps.update(other.steps)
        self.fallbacks.update(other.fallbacks)
        for site, seconds in other.fallback_seconds.items():
            self.charge(site, seconds)
        self.notes |= other.notes

    def charge(self, site: Site, seconds: float) -> None:
        self.fallback_seconds[site] = self.fallback_seconds.get(site, 0.0) + seconds


def calling_site() -> Site:
    """Names the code that is asking for pixels now."""
    frame: FrameType | None = sys._getframe(1)
    cause, library_line = "", None
    has_transform = False
    while frame is not None and frame.f_globals.get("__name__") != "stoker.torch._fetcher":
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        code = frame.f_code
        if package not in _PLUMBING and not _is_library(code.co_filename):
            return Site(code.co_filename, frame.f_lineno, cause)
        if package != "stoker" and not has_transform:
            has_transform = package not in _PLUMBING and code.co_name in ("__call__", "forward")
            owner = frame.f_locals.get("self") if has_transform else None
            name = code.co_name if owner is None else type(owner).__name__
            cause = f"{package}'s {name}"
        if package not in _PLUMBING:
            library_line = library_line or (code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return Site(*(library_line or ("", 0)), cause)


@functools.cache
def _is_library(path: str) -> bool:
    return path.startswith(_LIBRARY_FOLDERS) or "-packages" + os.sep in path
