"""Writes a pipeline's samples as shuffled shards.

The shards are written into OUT.partial, each under its name only once it is whole, and that folder
becomes OUT at the end. So a run that is killed leaves no OUT, and the next one goes on from there.
"""

from __future__ import annotations

import fcntl
import functools
import hashlib
import json
import math
import os
import shutil
import tarfile
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from stoker import _core, _progress
from stoker._errors import ArgumentError, DecodeError, NotFoundError, ReadError
from stoker._packed_fields import PackedFields
from stoker._pipeline import Pipeline
from stoker._ray.cluster import Cluster
from stoker._shards import MANIFEST_NAME, write_manifest

_Job = tuple[Path, range]  # a shard, and the positions of its samples

_PLAN_NAME = "plan.json"
_SAMPLES_TO_MEASURE = 64


@dataclass
class Packer:
    pipeline: Pipeline
    format: Literal["tfrecord", "tar"]
    shard_bytes: int
    seed: int = 0
    quality: int = 90
    skips_bad: bool = False
    forms: dict[str, Any] = field(default_factory=dict)  # of arrays, as the first samples show them
    _stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self._shuffled = self.pipeline._then("survey").shuffle(self.seed)
        self._renders = bool(self.pipeline._info.ops)
        self._fields = PackedFields(self._shuffled, self.format == "tar", self.quality, self.forms)
        self._measured: dict[int, bytes] = {}

    def pack(
        self, out: Path, threads: int | None, overwrite: bool, cluster: Cluster | None = None
    ) -> dict[str, Any]:
        out = Path(os.path.abspath(out))
        _check_destination(out, overwrite)
        count = len(self._shuffled)
        if count == 0:
            raise ArgumentError("pack: there are no samples.")
        first = dict(self._samples(range(min(count, _SAMPLES_TO_MEASURE)), logs=False))
        self._fields.settle(list(first.values()))
        self._measured = {at: self._fields.encode(at, first.pop(at)) for at in list(first)}
        sizes = [len(each) for each in self._measured.values()]
        shards = min(count, math.ceil(count * np.mean(sizes or [1]) / self.shard_bytes))
        names = [f"shard-{number:05}-of-{shards:05}.{self.format}" for number in range(shards)]
        partial = out.with_name(out.name + ".partial")
        with self._claim(partial, overwrite):
            left = [i for i, name in enumerate(names) if not (partial / name).exists()]
            jobs = [
                (partial / names[i], range(count * i // shards, count * (i + 1) // shards))
                for i in left
            ]
            if cluster is None:
                self._write_on_threads(jobs, shards, threads)
            else:
                options = (self.format, self.shard_bytes, self.seed, self.quality, self.skips_bad)
                write = functools.partial(_write_on_node, (*options, self.forms))
                cluster.map(write, self.pipeline, jobs, "Writing shards")
            for draft in partial.glob("*.draft"):  # of writers that were killed
                draft.unlink()
            write_manifest(
                partial, names, self.format, self._shuffled.classes, self._fields.describe()
            )
            _check_destination(out, overwrite)
            _put_in_place(partial, out)
        size = sum((out / name).stat().st_size for name in names)
        return {"folder": str(out), "shards": shards, "resumed": shards - len(left), "bytes": size}

    def _write_on_threads(self, jobs: list[_Job], shards: int, threads: int | None) -> None:
        with ThreadPoolExecutor(threads or _core.default_thread_count()) as pool:
            try:
                written = pool.map(lambda job: self._write_shard(*job), jobs)
                for done, _ in enumerate(written, shards - len(jobs) + 1):
                    _progress.show("Writing shards", done, shards)
            finally:
                self._stop.set()
                _progress.hide()

    def _claim(self, partial: Path, overwrite: bool) -> Any:
        """The open, locked plan of the partial folder, which is this run's or is made so."""
        with self._shuffled.loader(threads=0) as loader:
            options = [self.format, self.shard_bytes, self.quality, self.skips_bad]
            plan = json.dumps([repr(self._shuffled), loader.state_dict(), options])
        if partial.exists() and any(partial.iterdir()) and not (partial / _PLAN_NAME).exists():
            raise ReadError(f"{partial} is in the way, and was not made by stoker pack.")
        partial.mkdir(parents=True, exist_ok=True)
        file = (partial / _PLAN_NAME).open("a+")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise ReadError(f"{partial} is being written by another stoker pack.") from None
        digest = hashlib.sha256(plan.encode()).hexdigest()
        file.seek(0)
        if file.read() != digest:
            shards = list(partial.glob("shard-*"))
            if shards and not overwrite:
                file.close()
                raise ReadError(
                    f"{partial} holds an unfinished run with other data or options. Pass "
                    "--overwrite to start again."
                )
            for shard in shards:
                shard.unlink()
            file.truncate(0)
            file.write(digest)
            file.flush()
        return file

    def _write_shard(self, path: Path, positions: range) -> None:
        # Named apart, because a cluster may repeat a task whose first try is still writing.
        draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}.draft")
        with draft.open("wb") as file:
            for position, values in self._samples(positions):
                if self._stop.is_set():
                    return
                file.write(
                    self._measured.pop(position, b"") or self._fields.encode(position, values)
                )
            file.write(bytes(2 * tarfile.BLOCKSIZE) if self.format == "tar" else b"")
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)

    def _samples(self, positions: range, logs: bool = True) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each position with its fields, which are left out where it is encoded already."""
        names = self._fields.names
        with self._shuffled.select(*names).loader(threads=0, seek_index=False) as loader:
            for position in positions:
                if position in self._measured:
                    yield position, {}
                    continue
                try:
                    core = self._shuffled._core
                    values = {} if self._renders else _core.read_as_stored(core, position, names)
                    if not values:
                        rendered = loader._next_batch((0, position), moves=False)
                        values = dict(zip(names, rendered, strict=True))
                except (DecodeError, NotFoundError) as error:
                    cause = str(error).partition("\n")[0]
                    if not self.skips_bad:
                        raise type(error)(f"{cause}\nPass --skip-bad to leave such out.") from None
                    if logs:
                        _progress.log_warning(f"left out {cause}")
                    continue
                yield position, values


def _write_on_node(options: tuple[Any, ...], pipeline: Pipeline, job: _Job) -> None:
    folder = job[0].parent
    if not (folder / _PLAN_NAME).exists():
        raise ReadError(f"a Ray node cannot see {folder}. Pack to a file system that all share.")
    Packer(pipeline, *options)._write_shard(*job)


def _check_destination(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    is_packed = (out / MANIFEST_NAME).is_file() and all(
        path.name == MANIFEST_NAME or path.name.startswith(("shard-", "stoker-"))
        for path in out.iterdir()
    )
    if not is_packed:
        raise ReadError(f"{out} exists, and holds what stoker pack did not write. Name a new one.")
    if not overwrite:
        raise ReadError(f"{out} holds shards already. Pass --overwrite to replace them.")


def _put_in_place(partial: Path, out: Path) -> None:
    replaced = out.with_name(f"{out.name}.replaced-{os.getpid()}")
    if out.exists():
        out.rename(replaced)
    partial.rename(out)
    (out / _PLAN_NAME).unlink()
    shutil.rmtree(replaced, ignore_errors=True)
