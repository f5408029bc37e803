"""Opens sessions, with the hooks of each library that is imported and verified."""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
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
    ("module_generators", "torchvision.transforms", ()),
    ("albumentations_generators", "albumentations", ("albumentations",)),
)
# Each hook takes time to put in place, which a pipeline spends for every sample.
FOR_DATA_SETS = tuple(name for name, _, _ in _HOOKS if not name.endswith("_generators"))
FOR_TORCHVISION = (
    *(name for name in FOR_DATA_SETS if name not in ("torchvision_io", "opencv", "albumentations")),
    "module_generators",
)
FOR_ALBUMENTATIONS = ("collation", "albumentations", "albumentations_generators")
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
        self.patches: dict[str, list[Patch]] = {
            name: module.patches() for name, module in self.modules.items()
        }


@functools.lru_cache(maxsize=1)
def _hooks_for(_imported: tuple[Any, ...]) -> _Hooks:
    return _Hooks()


def prepare_hooks() -> _Hooks:
    """Call it before forking, so that each worker need not import and list the hooks again."""
    return _hooks_for((*map(sys.modules.__contains__, _WATCHED), *map(version_text, _LIBRARIES)))


class _Installation:
    """A hook stays in place while any thread's session wants it. Other threads pass through it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.sessions: collections.Counter[str] = collections.Counter()  # by module of hooks
        self.hooks: _Hooks | None = None

    def enter(self, wanted: Iterable[str]) -> _Hooks:
        with self.lock:
            hooks = self.hooks = self.hooks or prepare_hooks()
            for name in wanted:
                for patch in () if self.sessions[name] else hooks.patches.get(name, ()):
                    patch.install()
                self.sessions[name] += 1
            return hooks

    def leave(self, wanted: Iterable[str]) -> None:
        with self.lock:
            self._keep(self.sessions - collections.Counter(wanted))

    def after_fork(self) -> None:
        """Only the forking thread lives on in a child."""
        self.lock = threading.Lock()
        self._keep(collections.Counter(list(threads.session.hooks if threads.session else ())))

    def _keep(self, sessions: collections.Counter[str]) -> None:
        for name in self.sessions.keys() - sessions.keys():
            for patch in self.hooks.patches.get(name, ()) if self.hooks else ():
                patch.remove()
        self.sessions = sessions
        self.hooks = self.hooks if sessions else None


_installation = _Installation()
os.register_at_fork(after_in_child=_installation.after_fork)


@functools.lru_cache(maxsize=1)
def _renderer_of(_process: int) -> _core.RecordingRenderer:
    return _core.RecordingRenderer(threads=1)


def lone_renderer() -> _core.RecordingRenderer:
    """Renders on the caller's thread, and keeps no seek indexes."""
    return _renderer_of(os.getpid())


@contextlib.contextmanager
def recording(
    renderer: _core.RecordingRenderer, account: Account, wanted: tuple[str, ...] = FOR_DATA_SETS
) -> Iterator[Session]:
    """Images record within this block, on this thread. Any that outlive it are made real."""
    hooks = _installation.enter(wanted)
    modules = {name: hooks.modules[name] for name in wanted if name in hooks.modules}
    outer, session = threads.session, Session(renderer, account)
    try:
        threads.session = session
        session.hooks = modules
        session.records_tensors = hooks.records_tensors
        account.notes |= hooks.notes
        yield session
    finally:
        try:
            session.resume()
            for module in modules.values():
                if hasattr(module, "finish"):
                    module.finish(session)
        finally:
            threads.session = outer
            _installation.leave(wanted)
