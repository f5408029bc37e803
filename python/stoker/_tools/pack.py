"""Writes a pipeline's samples as shuffled shards."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import math
import os
import tarfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from stoker import _core
from stoker._errors import ArgumentError, DecodeError, NotFoundError, ReadError
from stoker._io.shards import write_manifest
from stoker._loader import Loadable
from stoker._progress import log_warning, progress
from stoker._tools.pack_fields import Entry, Pixels, describe_fields, encode_sample
from stoker._tools.pack_folder import PLAN_NAME, PackFolder, note_of, writing_shard
from stoker._tools.ray.cluster import Cluster

Job = tuple[Path, range]  # a shard, and the positions of its samples

_SAMPLES_TO_MEASURE = 64
_QUALITY_OF_RESIZED_JPEGS = 90
# The arguments that name folders which a source lists, so that anything put there becomes data.
_LISTED_FOLDERS = {
    "image_folder": ["path"],
    "clips": ["path"],
    "videos": ["path"],
    "image_pairs": ["images", "masks"],
    "tfrecords": ["pattern"],
    "tar_shards": ["pattern"],
}


@dataclass
class PackedSample:
    position: int
    digest: int | None = None  # of what the source holds, if that can be read
    values: dict[str, Any] | None = None  # until they are encoded
    encoded: bytes = b""  # A bad sample has neither.


@dataclass
class Packer:
    pipeline: Loadable
    format: Literal["tfrecord", "tar"]
    shard_bytes: int
    seed: int = 0
    quality: int | None = None  # Below 100, images that are not copied become JPEGs.
    keeps_jpeg: bool = False  # With no quality, only those that were JPEGs do.
    skips_bad: bool = False
    entries: list[Entry] = field(default_factory=list)  # They follow from the first samples.
    _stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self._start(self.pipeline)

    def _start(self, samples: Loadable) -> None:
        self._shuffled = samples._then("survey").shuffle(self.seed)
        self._source_entries = _core.describe_packed_fields(self._shuffled._core)
        self._measured: dict[int, PackedSample] = {}

    def pack(
        self, out: Path, threads: int | None, overwrite: bool, cluster: Cluster | None = None
    ) -> dict[str, Any]:
        folder = PackFolder(out, overwrite)
        folder.check(_places_of(self.pipeline._core.description()["source"]), self.format)
        count = len(self._shuffled)
        if count == 0:
            raise ArgumentError("pack: there are no samples.")
        sizes = self._measure(range(min(count, _SAMPLES_TO_MEASURE)))
        shards = min(count, math.ceil(count * np.mean(sizes or [1]) / self.shard_bytes))
        names = [f"shard-{number:05}-of-{shards:05}.{self.format}" for number in range(shards)]
        jobs = [
            (folder.partial / name, range(count * i // shards, count * (i + 1) // shards))
            for i, name in enumerate(names)
        ]
        with folder.claimed(names, self._options()):
            if cluster is None:
                kept = self._write_on_threads(jobs, threads)
            else:
                own = {
                    each.name: getattr(self, each.name)
                    for each in dataclasses.fields(self)
                    if each.name not in ("pipeline", "_stop")
                }
                write = functools.partial(_write_on_node, functools.partial(type(self), **own))
                kept = cluster.map(write, self.pipeline, jobs, "Writing shards")
            write_manifest(folder.partial, names, self.format, self._shuffled.classes, self.entries)
            folder.publish(names)
        size = sum((out / name).stat().st_size for name in names)
        path = os.path.abspath(out)
        return {"folder": path, "shards": shards, "resumed": sum(kept), "bytes": size}

    def _options(self) -> list[Any]:
        """An unfinished run is resumed only under the same."""
        return [self.format, self.shard_bytes, self.seed, self.quality, self.keeps_jpeg]

    def _describe(self, values: list[dict[str, Any]]) -> list[Entry]:
        return describe_fields(self._shuffled, self.format == "tar", values)

    def _first_samples(self, positions: range) -> Iterator[PackedSample]:
        return (each for each in self._samples(positions, logs=False) if each.values is not None)

    def _measure(self, positions: range) -> list[int]:
        """Chooses the manifest's entries from these samples, and returns their encoded sizes."""
        first = list(self._first_samples(positions))
        values = [each.values or {} for each in first]
        self.entries = self._describe(values)
        self._measured = {each.position: self._encoded(each) for each in first}
        return [len(each.encoded) for each in first]

    def _encoded(self, sample: PackedSample) -> PackedSample:
        if sample.values is not None:
            is_tar = self.format == "tar"
            sample.encoded = encode_sample(self.entries, is_tar, sample.position, sample.values)
            sample.values = None
        return sample

    def _write_on_threads(self, jobs: list[Job], threads: int | None) -> list[bool]:
        kept = []
        pool = ThreadPoolExecutor(threads or _core.default_thread_count())
        with progress("Writing shards", len(jobs)) as report, pool:
            try:
                for was_current in pool.map(lambda job: self._update_shard(*job), jobs):
                    kept.append(was_current)
                    report(len(kept))
            finally:
                self._halt()
        return kept

    def _halt(self) -> None:
        """Stops the work on the other threads."""
        self._stop.set()

    def _update_shard(self, path: Path, positions: range) -> bool:
        """Writes the shard, unless an earlier run's is up to date. Returns True in that case."""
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

    def _source_digest(self, position: int) -> int | None:
        if self._stop.is_set():
            raise CancelledError
        try:
            return int(_core.read_as_stored(self._shuffled._core, position)["digest"])
        except (DecodeError, NotFoundError):
            return None

    def _digest(self, of_samples: Iterable[int | None]) -> str:
        """Hashes everything that determines a shard's bytes."""
        info = self._shuffled._info
        fields = [self._source_entries, self.entries]
        job = [_core.VERSION, info.ops, info.seed, fields, list(of_samples)]
        return hashlib.sha256(repr(job).encode()).hexdigest()

    def _write_shard(self, path: Path, positions: range) -> None:
        note: dict[str, Any] = {"left_out": 0}
        digests = []
        with writing_shard(path, note) as file:
            for sample in self._samples(positions):
                if self._stop.is_set():
                    raise CancelledError
                digests.append(sample.digest)
                note["left_out"] += file.write(self._encoded(sample).encoded) == 0
            file.write(bytes(2 * tarfile.BLOCKSIZE) if self.format == "tar" else b"")
            note["digest"] = self._digest(digests)

    def _samples(self, positions: range, logs: bool = True) -> Iterator[PackedSample]:
        names = [entry["name"] for entry in self._source_entries]
        copied = self._copied_fields()
        with self._shuffled.select(*names).loader(threads=0, seek_index=False) as loader:
            for position in positions:
                if position in self._measured:
                    yield self._measured.pop(position)
                    continue
                sample = PackedSample(position)
                try:
                    stored = _core.read_as_stored(self._shuffled._core, position)
                    sample.digest = stored["digest"]
                    values = {
                        name: stored["values"][name] for name in copied & stored["values"].keys()
                    }
                    if len(values) < len(names):
                        rendered = loader._next_batch((0, position), moves=False)
                        values = dict(zip(names, rendered, strict=True)) | values
                    sample.values = self._with_quality(values, stored["values"])
                except (DecodeError, NotFoundError) as error:
                    self._leave_out(error, logs)
                yield sample

    def _leave_out(self, error: Exception, logs: bool) -> None:
        """Raises unless bad samples may be left out."""
        cause = str(error).partition("\n")[0]
        if not self.skips_bad:
            raise type(error)(f"{cause}\nPass --skip-bad to leave it out.") from None
        if logs:
            log_warning(f"left out {cause}")

    def _copied_fields(self) -> set[str]:
        """Returns the fields whose files can be copied, because they would decode the same."""
        if self._shuffled._info.ops:
            return set()
        options = {entry["name"]: entry.get("decode") for entry in self._source_entries}
        return {
            entry["name"]
            for entry in self.entries or self._source_entries
            if entry.get("decode") == options.get(entry["name"])
            and "lacks_channel_axis" not in entry
        }

    def _with_quality(self, values: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
        """Marks the images that may become JPEGs."""
        for entry in self._source_entries:
            name, quality = entry["name"], self.quality
            if entry["kind"] not in ("image", "clip") or isinstance(values[name], list):
                continue
            if quality is None and self.keeps_jpeg and _is_jpeg(stored.get(name)):
                quality = _QUALITY_OF_RESIZED_JPEGS
            if quality is not None:
                values[name] = Pixels(values[name], quality)
        return values


def _is_jpeg(stored: Any) -> bool:
    return isinstance(stored, list) and stored[0][:2].tobytes() == b"\xff\xd8"


def _write_on_node(packer_of: Callable[[Loadable], Packer], pipeline: Loadable, job: Job) -> bool:
    folder = job[0].parent
    if not (folder / PLAN_NAME).exists():
        raise ReadError(f"a Ray node cannot see {folder}. Pack to a file system that all share.")
    return packer_of(pipeline)._update_shard(*job)


def _places_of(source: dict[str, Any]) -> list[str]:
    """The folders, files and patterns in which a source finds its samples."""
    if "parts" in source:
        return [place for part in source["parts"] for place in _places_of(part["source"])]
    given = [source[name] or [] for name in _LISTED_FOLDERS.get(source["source"], ())]
    return [place for each in given for place in ([each] if isinstance(each, str) else each)]
