"""Writes a pipeline's samples as shuffled shards."""

from __future__ import annotations

import functools
import hashlib
import math
import os
import tarfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from stoker import _core, _progress
from stoker._errors import ArgumentError, DecodeError, NotFoundError, ReadError
from stoker._pipeline import Pipeline
from stoker._ray.cluster import Cluster
from stoker._shards import write_manifest
from stoker._tools.pack_fields import PackedFields
from stoker._tools.pack_folder import PLAN_NAME, PackFolder, note_of, writing_shard

_Job = tuple[Path, range]  # a shard, and the positions of its samples

_SAMPLES_TO_MEASURE = 64
# The arguments that name folders which a source lists, so that anything put there becomes data.
_LISTED_FOLDERS = {
    "image_folder": ["path"],
    "clips": ["path"],
    "image_pairs": ["images", "masks"],
    "tfrecords": ["pattern"],
    "tar_shards": ["pattern"],
}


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
        folder = PackFolder(out, overwrite)
        folder.check(_places_of(self.pipeline._core.description()["source"]), self.format)
        count = len(self._shuffled)
        if count == 0:
            raise ArgumentError("pack: there are no samples.")
        first = dict(self._samples(range(min(count, _SAMPLES_TO_MEASURE)), logs=False))
        self._fields.settle(list(first.values()))
        self._measured = {at: self._fields.encode(at, first.pop(at)) for at in list(first)}
        sizes = [len(each) for each in self._measured.values()]
        shards = min(count, math.ceil(count * np.mean(sizes or [1]) / self.shard_bytes))
        names = [f"shard-{number:05}-of-{shards:05}.{self.format}" for number in range(shards)]
        jobs = [
            (folder.partial / name, range(count * i // shards, count * (i + 1) // shards))
            for i, name in enumerate(names)
        ]
        options = [self.format, self.shard_bytes, self.seed, self.quality]
        with folder.claimed(names, options):
            if cluster is None:
                kept = self._write_on_threads(jobs, threads)
            else:
                write = functools.partial(_write_on_node, (*options, self.skips_bad, self.forms))
                kept = cluster.map(write, self.pipeline, jobs, "Writing shards")
            write_manifest(
                folder.partial, names, self.format, self._shuffled.classes, self._fields.describe()
            )
            folder.publish(names)
        size = sum((out / name).stat().st_size for name in names)
        path = os.path.abspath(out)
        return {"folder": path, "shards": shards, "resumed": sum(kept), "bytes": size}

    def _write_on_threads(self, jobs: list[_Job], threads: int | None) -> list[bool]:
        kept = []
        with ThreadPoolExecutor(threads or _core.default_thread_count()) as pool:
            try:
                for was_current in pool.map(lambda job: self._update_shard(*job), jobs):
                    kept.append(was_current)
                    _progress.show("Writing shards", len(kept), len(jobs))
            finally:
                self._stop.set()
                _progress.hide()
        return kept

    def _update_shard(self, path: Path, positions: range) -> bool:
        """Whether an earlier run's shard could be kept, since its samples have not changed."""
        note = note_of(path)
        if note is not None and self._is_current(note, positions):
            return True
        self._write_shard(path, positions)
        return False

    def _is_current(self, note: dict[str, Any], positions: range) -> bool:
        # Nothing shows whether a Python function was changed.
        if self.pipeline._info.calls_user_code or (note["left_out"] and not self.skips_bad):
            return False
        return bool(note["digest"] == self._digest(map(self._source_digest, positions)))

    def _source_digest(self, position: int) -> int:
        if self._stop.is_set():
            raise CancelledError
        return _core.sample_digest(self._shuffled._core, position)

    def _digest(self, of_samples: Iterable[int]) -> str:
        """It covers all that decides a shard's bytes."""
        info = self._shuffled._info
        job = [_core.VERSION, info.ops, info.seed, self._fields.describe(), list(of_samples)]
        return hashlib.sha256(repr(job).encode()).hexdigest()

    def _write_shard(self, path: Path, positions: range) -> None:
        note = {"digest": self._digest(map(self._source_digest, positions)), "left_out": 0}
        with writing_shard(path, note) as file:
            written = 0
            for position, values in self._samples(positions):
                if self._stop.is_set():
                    raise CancelledError
                file.write(
                    self._measured.pop(position, b"") or self._fields.encode(position, values)
                )
                written += 1
            file.write(bytes(2 * tarfile.BLOCKSIZE) if self.format == "tar" else b"")
            note["left_out"] = len(positions) - written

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


def _write_on_node(options: tuple[Any, ...], pipeline: Pipeline, job: _Job) -> bool:
    folder = job[0].parent
    if not (folder / PLAN_NAME).exists():
        raise ReadError(f"a Ray node cannot see {folder}. Pack to a file system that all share.")
    return Packer(pipeline, *options)._update_shard(*job)


def _places_of(source: dict[str, Any]) -> list[str]:
    """The folders, files and patterns in which a source finds its samples."""
    if source["source"] == "joined":
        return [place for part in source["parts"] for place in _places_of(part["source"])]
    given = [source[name] or [] for name in _LISTED_FOLDERS.get(source["source"], ())]
    return [place for each in given for place in ([each] if isinstance(each, str) else each)]
