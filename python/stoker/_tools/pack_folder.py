"""The folders that `stoker pack` writes into. No other part of the command deletes files.

Shards are written into OUT.partial, each under its name only once it is whole, and go to OUT at
the end. So a run that is killed leaves OUT as it was, and the next one goes on from there.

A file is deleted only if a list of ours names it: the manifest in OUT, or the plan in OUT.partial.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from stoker._errors import ArgumentError, ReadError
from stoker._io.shards import INDEX_NAME, MANIFEST_NAME

PLAN_NAME = "plan.json"

_PLAN_FORMAT = "stoker-pack-plan"
_NOTE_ENDING = ".json"
_DRAFT = re.compile(r"(.+)\.[0-9a-f]{32}\.draft")


class PackFolder:
    """The folder OUT, which may hold earlier shards and the user's own files."""

    def __init__(self, out: Path, overwrite: bool) -> None:
        self._given = Path(os.path.abspath(out))
        self._overwrite = overwrite
        # The work goes on beside a link's target, which is where there is room for it.
        self.path = Path(os.path.realpath(out))
        is_mount = os.path.ismount(self.path)
        self.partial = self.path / ".partial" if is_mount else Path(f"{self.path}.partial")

    def check(self, sources: Iterable[str], ending: str) -> None:
        """Raises unless shards may be written here, before any time is spent on them.

        `sources` are the folders, files and patterns that are being packed.
        """
        above = [self.path, *self.path.parents, *self._given.parents]
        shard = self._given / f"shard-00000-of-00001.{ending}"
        for source in sources:
            if any(_is_same(source, each) for each in above) or (
                not os.path.exists(source) and shard.match(os.path.abspath(source))
            ):
                raise ArgumentError(
                    f"pack: {self._given} is inside the source, {source}, and would be read as "
                    "part of it. Name a folder outside it."
                )
            if not os.path.isdir(source) and _is_same(os.path.dirname(source) or ".", self.path):
                raise ArgumentError(
                    f"pack: {self._given} holds the source, {source}. Name another folder."
                )
        self._replaced_names()

    @contextlib.contextmanager
    def claimed(self, shards: list[str], options: list[Any]) -> Iterator[None]:
        """Locks the partial folder for a run that writes these shards."""
        self._refuse_clashes(self.path, shards, self._replaced_names())
        plan_path = self.partial / PLAN_NAME
        if os.path.lexists(self.partial) and not plan_path.is_file() and _has_content(self.partial):
            raise self._in_the_way()
        self.partial.mkdir(parents=True, exist_ok=True)
        with plan_path.open("a+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ReadError(
                    f"{self.partial} is being written by another stoker pack."
                ) from None
            self._adopt(file, {"format": _PLAN_FORMAT, "options": options, "shards": shards})
            yield

    def publish(self, shards: list[str]) -> None:
        """Puts the finished shards and their manifest in OUT."""
        replaced = self._replaced_names()
        self._refuse_clashes(self.path, shards, replaced)
        _remove(self.partial, _work_files(self.partial, shards))
        finished = [MANIFEST_NAME, INDEX_NAME, *shards]
        is_all_ours = set(os.listdir(self.partial)) == {PLAN_NAME, *finished}
        if is_all_ours and not self.path.exists() and not self.partial.is_symlink():
            self.partial.rename(self.path)
            (self.path / PLAN_NAME).unlink()
            return
        # In this order the manifest in OUT always lists every shard there. After a kill, OUT then
        # fails to open, and never mixes old shards with new ones.
        self.path.mkdir(exist_ok=True)
        _remove(self.path, replaced - {MANIFEST_NAME})
        for name in finished:
            shutil.move(self.partial / name, self.path / name)
        (self.partial / PLAN_NAME).unlink()
        with contextlib.suppress(OSError):  # The user has put something in it.
            self.partial.rmdir()

    def _replaced_names(self) -> set[str]:
        """The files in OUT that an earlier run wrote. Raises if they may not be replaced."""
        try:
            manifest = json.loads((self.path / MANIFEST_NAME).read_bytes())
            names = [shard["name"] for shard in manifest["shards"]]
            is_packed = manifest["format"] == "stoker-shards"
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            is_packed = False
        if not is_packed:
            if _has_content(self.path):
                raise ReadError(
                    f"{self._given} exists, and holds what stoker pack did not write. Name a new "
                    "folder."
                )
            return set()
        if not self._overwrite:
            raise ReadError(
                f"{self._given} holds shards already. Pass --overwrite to replace them."
            )
        return {MANIFEST_NAME, INDEX_NAME, *_plain_names(names)}

    def _adopt(self, file: IO[bytes], plan: dict[str, Any]) -> None:
        """Takes over from an unfinished run. Its shards stay if they have this run's names."""
        file.seek(0)
        try:
            earlier = json.loads(text) if (text := file.read()) else plan | {"shards": []}
            shards = _plain_names(earlier["shards"])
            has_same_options = earlier["options"] == plan["options"]
            is_ours = earlier["format"] == _PLAN_FORMAT
        except (ValueError, LookupError, TypeError, RecursionError):
            is_ours = False
        if not is_ours or (not text and _has_content(self.partial, but=PLAN_NAME)):
            raise self._in_the_way()
        if earlier == plan:
            return
        has_shards = any((self.partial / name).exists() for name in shards)
        if has_shards and not has_same_options and not self._overwrite:
            raise ReadError(
                f"{self.partial} holds an unfinished run with other data or options. Pass "
                "--overwrite to start again."
            )
        ours = {MANIFEST_NAME, INDEX_NAME, *shards, *_work_files(self.partial, shards)}
        notes = [name + _NOTE_ENDING for name in plan["shards"]]
        self._refuse_clashes(self.partial, plan["shards"] + notes, ours)
        _remove(self.partial, ours)
        file.truncate(0)
        file.write(json.dumps(plan).encode())
        file.flush()

    def _in_the_way(self) -> ReadError:
        return ReadError(
            f"{self.partial} is in the way, and is no unfinished run of this stoker pack. Move it, "
            "or name another folder."
        )

    @staticmethod
    def _refuse_clashes(folder: Path, names: list[str], ours: set[str]) -> None:
        for name in names:
            if (folder / name).is_dir() or (name not in ours and os.path.lexists(folder / name)):
                raise ReadError(f"{folder / name} is in the way, and stoker pack did not write it.")


@contextlib.contextmanager
def writing_shard(path: Path, note: dict[str, Any]) -> Iterator[IO[bytes]]:
    """A file that becomes `path` once it is whole. `note` is then kept beside it."""
    # The name is unique, because a cluster may repeat a task whose first try is still writing.
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            size = file.tell()
        path.unlink(missing_ok=True)  # The new note must never describe an older shard.
        Path(f"{path}{_NOTE_ENDING}").write_text(json.dumps(note | {"bytes": size}))
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def note_of(path: Path) -> dict[str, Any] | None:
    """Returns the note beside a finished shard, or None if the shard is not finished."""
    try:
        note: dict[str, Any] = json.loads(Path(f"{path}{_NOTE_ENDING}").read_bytes())
        return note if note["bytes"] == path.stat().st_size else None
    except (OSError, ValueError):
        return None


def _work_files(folder: Path, shards: Iterable[str]) -> list[str]:
    """The notes of these shards, and the drafts of writers that were killed."""
    names = set(shards)
    drafts = (_DRAFT.fullmatch(name) for name in os.listdir(folder))
    return [name + _NOTE_ENDING for name in names] + [
        draft[0] for draft in drafts if draft and draft[1] in names
    ]


def _plain_names(names: Iterable[Any]) -> list[str]:
    """A list that was edited or copied from elsewhere cannot reach outside its folder."""
    return [name for name in names if isinstance(name, str) and "/" not in name]


def _remove(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if (folder / name).is_file():
            (folder / name).unlink()


def _has_content(path: Path, but: str = "") -> bool:
    """File browsers and file systems leave their own entries in a folder that is empty."""
    if not path.is_dir():
        return os.path.lexists(path)
    return any(name[0] != "." and name not in ("lost+found", but) for name in os.listdir(path))


def _is_same(first: str | Path, second: Path) -> bool:
    try:
        return os.path.samefile(first, second)
    except (OSError, ValueError):
        return False
