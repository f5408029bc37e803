"""Lets the doctor undo what a rerun does to files, above all to the checkpoints of real runs.

Just before the script first overwrites, renames or deletes a path, the path's content is copied to
the trial's folder, with a note of where it came from. `restore` replays those notes backwards. If a
copy fails, as on a full disk, its error stops the script before the original is touched.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import hashlib
import json
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from .wrapping import wrap

# Caches are meant to outlive a run, and the rest are not the user's files.
_LEFT_ALONE = re.compile(
    r"^/(dev|proc|sys)/|\.pyc(\.\d+)?$"
    r"|/(__pycache__|\.cache|\.triton|torchinductor_[^/]*|stoker-doctor-[^/]*)(/|$)"
)
_TF_FILES = "tensorflow.python.lib.io.file_io"
# Python's audit events miss files that native code writes. Each of these functions has the position
# and the name of the argument that is the path.
_NATIVE_WRITERS = {
    "torch:save": (1, "f"),
    "torch:jit.save": (1, "f"),
    "safetensors:serialize_file": (1, "filename"),
    f"{_TF_FILES}:atomic_write_string_to_file": (0, "filename"),
    f"{_TF_FILES}:delete_file_v2": (0, "path"),
    f"{_TF_FILES}:copy_v2": (1, "dst"),
}
_NATIVE_OPENERS = ("h5py:File.__init__", f"{_TF_FILES}:FileIO.__init__")


class _Note(NamedTuple):
    time: float
    path: str
    existed: bool
    during_training: bool


def _is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _copy(source: str, target: str) -> None:
    if os.path.islink(source):
        os.symlink(os.readlink(source), target)
    elif os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
        for name in os.listdir(source):
            _put_back(os.path.join(source, name), os.path.join(target, name))
        shutil.copystat(source, target)
    elif os.path.isfile(source):
        shutil.copy2(source, target)


def _remove(path: str) -> None:
    if _is_real_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def _put_back(copy: str, path: str) -> None:
    if not (_is_real_folder(copy) and _is_real_folder(path)):
        _remove(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    _copy(copy, path)


class Backups:
    def __init__(self, folder: str, has_training_begun: Callable[[], bool]) -> None:
        self._folder, self._has_training_begun = os.path.realpath(folder), has_training_begun
        self._thread = threading.local()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.truncate": lambda path, _: self._keep_file(path),
            "os.remove": self._on_remove_file,
            "os.rmdir": self._on_remove_folder,
            "shutil.rmtree": self._on_remove,
            "os.rename": self._on_rename,
            "os.mkdir": lambda path, _, folder: self._on_create(path, folder),
            "os.symlink": lambda _, path, folder: self._on_create(path, folder),
        }

    def install(self) -> None:
        handlers = self._handlers

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        sys.addaudithook(audit)
        for target, (position, name) in _NATIVE_WRITERS.items():
            wrap(target, functools.partial(self._native_write, position, name))
        wrap(f"{_TF_FILES}:delete_recursively_v2", self._native_remove)
        wrap(f"{_TF_FILES}:rename_v2", self._native_rename)
        for target in _NATIVE_OPENERS:
            wrap(target, self._native_open)
        wrap("tensorflow.python.checkpoint.checkpoint:TrackableSaver.save", self._save_tensorflow)

    def _on_open(self, path: Any, _mode: Any, flags: int) -> None:
        if flags & os.O_TRUNC:
            self._keep_file(path)
        elif flags & os.O_CREAT:
            self._on_create(path, None)

    def _on_create(self, path: Any, folder: int | None) -> None:
        if not isinstance(path, int) and folder in (None, -1) and not os.path.lexists(path):
            self._keep(path, follow=False)

    def _on_remove(self, path: Any, folder: int | None = None) -> None:
        # `rmtree` names its files relative to an open folder, and has had its own event.
        if folder in (None, -1):
            self._keep(path, follow=False)

    def _on_remove_file(self, path: Any, folder: int | None) -> None:
        if not _is_real_folder(path):
            self._on_remove(path, folder)

    def _on_remove_folder(self, path: Any, folder: int | None) -> None:
        if folder in (None, -1) and os.path.isdir(path) and not os.listdir(path):
            self._keep(path, follow=False)

    def _on_rename(self, source: Any, target: Any, *folders: int | None) -> None:
        for path, folder in zip((source, target), folders, strict=True):
            self._on_remove(path, folder)

    def _native_write(self, position: int, name: str, write: Any, /, *args: Any, **kw: Any) -> Any:
        path = args[position] if position < len(args) else kw.get(name)
        self._keep_file(path)
        return write(*args, **kw)

    def _native_remove(self, remove: Any, path: Any) -> Any:
        self._on_remove(path)
        return remove(path)

    def _native_rename(self, rename: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
        self._on_rename(src, dst, None, None)
        return rename(src, dst, *args, **kwargs)

    def _native_open(self, init: Any, file: Any, name: Any, *args: Any, **kwargs: Any) -> Any:
        if "w" in str(args[0] if args else kwargs.get("mode")):
            self._keep_file(name)
        return init(file, name, *args, **kwargs)

    def _save_tensorflow(self, save: Any, saver: Any, file_prefix: Any, *a: Any, **kw: Any) -> Any:
        """One checkpoint is several files, whose names are only known by their prefix."""
        if not isinstance(file_prefix, str | os.PathLike):
            return save(saver, file_prefix, *a, **kw)
        number = a[0] if a else kw.get("checkpoint_number")
        prefix = glob.escape(os.fspath(file_prefix) + ("" if number is None else f"-{number}"))

        def files() -> set[str]:
            return {*glob.glob(f"{prefix}.index"), *glob.glob(f"{prefix}.data-*")}

        for path in (before := files()):
            self._keep(path)
        result = save(saver, file_prefix, *a, **kw)
        for path in files() - before:
            self._keep(path, is_new=True)
        return result

    def _keep_file(self, path: Any) -> None:
        """Opening cannot destroy a folder, though `tempfile` opens its files by a folder's name."""
        if isinstance(path, str | bytes | os.PathLike) and not os.path.isdir(path):
            self._keep(path)

    def _keep(self, path: Any, follow: bool = True, is_new: bool = False) -> None:
        if not isinstance(path, str | bytes | os.PathLike) or getattr(self._thread, "busy", False):
            return
        is_remote = "://" in os.fsdecode(path)
        parent, name = os.path.split(os.path.abspath(os.fsdecode(path)))
        path = os.path.join(os.path.realpath(parent), name)
        path = os.path.realpath(path) if follow else path
        is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
        if is_remote or is_special or _LEFT_ALONE.search(path) or not os.path.isdir(self._folder):
            return
        if self._folder.startswith(os.path.join(path, "")):
            raise PermissionError(f"{path} holds the backups of --prove. Set TMPDIR elsewhere.")
        self._thread.busy = True
        try:
            existed = os.path.lexists(path) and not is_new
            self._write(_Note(time.monotonic(), path, existed, self._has_training_begun()))
        finally:
            self._thread.busy = False

    def _write(self, note: _Note) -> None:
        key = hashlib.sha256(os.fsencode(f"{note.during_training}{note.path}")).hexdigest()
        place = os.path.join(self._folder, key)
        if os.path.exists(f"{place}.note"):
            return
        # Ranks may get here together. Only one link succeeds, and before any of them has written.
        own = f"{place}-{os.getpid()}-{threading.get_ident()}"
        if note.existed:
            _copy(note.path, own)
        with open(f"{own}.draft", "w") as file:
            json.dump([os.path.basename(own), note], file)
        with contextlib.suppress(FileExistsError):
            os.symlink(f"{own}.draft", f"{place}.note")


def restore(folder: str) -> list[str]:
    """Undoes a run's changes, and returns the paths that could not be restored.

    New files from before the first step stay, since they are usually downloads.
    """
    notes = []
    for name in glob.glob(os.path.join(glob.escape(folder), "*.note")):
        with open(name) as file:
            copy, fields = json.load(file)
        notes.append((_Note(*fields), os.path.join(folder, copy)))
    failed = []
    for note, copy in sorted(notes, reverse=True):
        try:
            if note.existed:
                _put_back(copy, note.path)
            elif note.during_training:
                _remove(note.path)
            elif _is_real_folder(note.path) and not os.listdir(note.path):
                os.rmdir(note.path)
        except OSError as error:
            failed.append(f"{note.path} ({error.strerror}; the original is {copy})")
    return failed
