"""Opens sessions, with the hooks of each library that is imported and verified."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from stoker import _core
from stoker._recording.account import Account
from stoker._recording.patches import Patch
from stoker._recording.session import Session, threads
from stoker._recording.versions import is_verified, unverified_note, version_text

# Each module of `hooks`, the module that it hooks, and the libraries that must be verified for it.
_HOOKS = (
    ("pillow", "PIL.Image", ("PIL",)),
    ("pillow_ops", "PIL.Image", ("PIL",)),
    ("collation", "torch.utils.data", ("torch",)),
    ("torchvision_images", "torchvision.transforms", ("PIL", "torch", "torchvision")),
    ("torchvision_tensors", "torchvision.transforms", ("torch", "torchvision")),
    ("torchvision_warps", "torchvision.transforms", ("torch", "torchvision")),
    ("torchvision_draws", "torchvision.transforms", ("torch", "torchvision")),
    ("torchvision_io", "torchvision.io", ("torch", "torchvision")),
    ("timm_draws", "timm.data.auto_augment", ("timm",)),
    ("opencv", "cv2", ("cv2",)),
    ("albumentations", "albumentations", ("cv2", "albucore", "albumentations")),
)
_LIBRARIES = sorted({library for _, _, libraries in _HOOKS for library in libraries})
# What is imported decides what is hooked.
_WATCHED = (*{module: None for _, module, _ in _HOOKS}, "torchvision.transforms.v2")


class _Hooks:
    """The hooks for one set of imported modules."""

    def __init__(self) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.notes: set[str] = set()
        self.records_tensors = is_verified("torch")
        for name, hooked, libraries in _HOOKS:
            if hooked not in sys.modules or not all(map(version_text, libraries)):
                continue
            if unverified := [library for library in libraries if not is_verified(library)]:
                self.notes.update(map(unverified_note, unverified))
            else:
                self.modules[name] = importlib.import_module(f"stoker._recording.hooks.{name}")
        self.patches: list[Patch] = [
            patch for each in self.modules.values() for patch in each.patches()
        ]


@functools.lru_cache(maxsize=1)
def _hooks_for(_imported: tuple[Any, ...]) -> _Hooks:
    return _Hooks()


def prepare_hooks() -> _Hooks:
    """Call it before forking, so that each worker need not import and list the hooks again."""
    return _hooks_for((*map(sys.modules.__contains__, _WATCHED), *map(version_text, _LIBRARIES)))


class _Installation:
    """The hooks stay in place while any thread has a session. Other threads pass through them."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.sessions = 0
        self.hooks: _Hooks | None = None

    def enter(self) -> _Hooks:
        with self.lock:
            if self.hooks is None:
                self.hooks = prepare_hooks()
                for patch in self.hooks.patches:
                    patch.install()
            self.sessions += 1
            return self.hooks

    def leave(self) -> None:
        with self.lock:
            self.sessions -= 1
            if self.sessions == 0:
                self._remove()

    def after_fork(self) -> None:
        """Only the forking thread lives on in a child."""
        self.lock = threading.Lock()
        self.sessions = int(threads.session is not None)
        if self.sessions == 0:
            self._remove()

    def _remove(self) -> None:
        for patch in self.hooks.patches if self.hooks else ():
            patch.remove()
        self.hooks = None


_installation = _Installation()
os.register_at_fork(after_in_child=_installation.after_fork)


@functools.lru_cache(maxsize=1)
def _renderer_of(_process: int) -> _core.RecordingRenderer:
    return _core.RecordingRenderer(threads=1)


def lone_renderer() -> _core.RecordingRenderer:
    """Renders on the caller's thread, and keeps no seek indexes."""
    return _renderer_of(os.getpid())


@contextlib.contextmanager
def recording(renderer: _core.RecordingRenderer, account: Account) -> Iterator[Session]:
    """Images record within this block, on this thread. Any that outlive it are made real."""
    hooks = _installation.enter()
    outer, session = threads.session, Session(renderer, account)
    try:
        threads.session = session
        session.hooks = hooks.modules
        session.records_tensors = hooks.records_tensors
        account.notes |= hooks.notes
        yield session
    finally:
        try:
            session.resume()
            for module in hooks.modules.values():
                if hasattr(module, "finish"):
                    module.finish(session)
        finally:
            threads.session = outer
            _installation.leave()
