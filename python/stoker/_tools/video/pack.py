"""Packs each video once and whole: as it is, or re-encoded so that its clips decode quickly."""

from __future__ import annotations

import functools
import hashlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stoker import _core
from stoker._errors import ArgumentError, DecodeError
from stoker._io.shards import PACKED_FROM, PACKED_TIMES
from stoker._progress import log_warning
from stoker._tools.pack import Job, PackedSample, Packer
from stoker._tools.pack_fields import Entry, describe_fields
from stoker._tools.ray.cluster import Cluster
from stoker._tools.video.files import whole_videos
from stoker._tools.video.groups import PACKED_GROUP

QUALITY = 75

_BEST_ENCODER = "libx264"
_VIDEOS_TO_MEASURE, _BYTES_TO_MEASURE = 16, 256 << 20  # They wait in memory.
_NUMBER = {"kind": "array", "dtype": "int64", "shape": []}
_SHARDS_AT_ONCE = 2  # The encoders have the next shard's videos while the last of one are done.


@dataclass
class VideoPacker(Packer):
    """Any of `resize`, `quality` and `keyframe_interval` makes it re-encode."""

    resize: int | None = None
    keyframe_interval: int | None = None
    encoder: str | None = None  # by default the best that FFmpeg has

    def __post_init__(self) -> None:
        videos = whole_videos(self.pipeline)
        if self.pipeline._info.ops:
            raise ArgumentError(
                "pack: videos are stored whole, so a pipeline's ops cannot be run on them. Give it "
                "as it was before map(). --resize makes the frames smaller."
            )
        self._video: str = _core.video_field(videos._core)
        self._settings = self._choose_settings()
        self._threads = 1
        self._encoders: ThreadPoolExecutor | None = None
        self._stop_encoding = _core.StopFlag()
        self._start(videos)

    def _choose_settings(self) -> dict[str, Any] | None:
        if self.resize is None and self.quality is None and self.keyframe_interval is None:
            return None
        argument = self.pipeline._info.source_argument
        if argument("depth") != 8 or argument("color") == "stored":
            raise ArgumentError(
                "pack: re-encoded videos have 8 bits and colours of their own, so they cannot "
                "keep depth=16 or color='stored'. Pack without --resize, --quality and "
                "--keyframe-interval to keep the files as they are."
            )
        encoders = _core.video_encoders()
        if not encoders:
            raise ArgumentError(
                "pack: this FFmpeg cannot write videos, so they can only be copied. Install "
                "Debian's or conda-forge's FFmpeg, and build stoker against it."
            )
        return {
            "shorter_side": self.resize,
            "keyframe_interval": self.keyframe_interval or PACKED_GROUP,
            "quantizer": 16 + 0.35 * (100 - (self.quality or QUALITY)),
            "encoder": self.encoder or encoders[0],
        }

    def pack(
        self, out: Path, threads: int | None, overwrite: bool, cluster: Cluster | None = None
    ) -> dict[str, Any]:
        if self._settings is not None and self._settings["encoder"] != _BEST_ENCODER:
            log_warning(
                "this FFmpeg has no x264, so the videos become MPEG-4 part 2, which is larger and "
                "slower to read. Debian's FFmpeg has x264, and so has conda-forge's GPL build."
            )
        self._warn_of_shared_files()
        self._threads = threads or _core.default_thread_count()
        with ThreadPoolExecutor(self._threads) as self._encoders:
            try:
                figures = super().pack(out, threads, overwrite, cluster)
            finally:
                self._halt()
        return figures | {"reencoded": self._settings}

    @functools.cached_property
    def _file_count(self) -> int:
        rows = range(len(self._shuffled))
        return len({_core.sample_name(self._shuffled._core, row) for row in rows})

    def _warn_of_shared_files(self) -> None:
        if self._file_count < len(self._shuffled):
            log_warning(
                f"the {len(self._shuffled):,} rows name {self._file_count:,} file(s), and each row "
                "gets its own copy of the whole file."
            )

    def _added_values(self, sample: PackedSample) -> dict[str, Any]:
        """What the shards need so that their clips and splits are those of the source."""
        assert sample.values is not None
        added = {name: sample.values[own] for name, own in self._time_fields().items()}
        if PACKED_FROM not in sample.values and (added or self._file_count < len(self._shuffled)):
            name = _core.sample_name(self._shuffled._core, sample.position)
            digest = hashlib.sha256(name.encode(errors="surrogateescape")).digest()
            added[PACKED_FROM] = np.frombuffer(digest, "<i8")[:1].reshape(())
        return added

    def _time_fields(self) -> dict[str, str]:
        given = {name: self.pipeline._info.source_argument(k) for k, name in PACKED_TIMES.items()}
        return {name: own for name, own in given.items() if isinstance(own, str)}

    def account(self, out: Path) -> str:
        """Says what became of the videos, and how to get the same clips from them."""
        given = {
            "start": None,
            "end": None,
            "stream": None,
            "exif": True,
            "color": "rgb",
            "depth": 8,
        }
        done = "Each video is stored as it was."
        if self._settings is not None:
            del given["stream"], given["exif"]
            interval = self._settings["keyframe_interval"]
            done = f"Each video is re-encoded, with a keyframe interval of {interval} and no sound."
        argument = self.pipeline._info.source_argument
        given |= {key: argument(key) for key in PACKED_TIMES if isinstance(argument(key), str)}
        others = [f", {key}={argument(key)!r}" for key in given if argument(key) != given[key]]
        call = f"stoker.videos({str(out)!r}, frames={argument('frames')}{''.join(others)})"
        return f"{done} Open them with {call}."

    def _options(self) -> list[Any]:
        argument = self.pipeline._info.source_argument
        return [*super()._options(), self._settings, argument("stream"), argument("exif")]

    def _describe(self, values: list[dict[str, Any]]) -> list[Entry]:
        is_tar = self.format == "tar"
        entries = {
            e["name"]: e for e in describe_fields(self._shuffled, is_tar, values, self._video)
        }
        added = {name: entries[own] for name, own in self._time_fields().items()}
        if values and PACKED_FROM in values[0] and PACKED_FROM not in entries:
            added[PACKED_FROM] = _NUMBER
        for name, like in added.items():
            ending = "" if not is_tar else ".txt" if like["kind"] == "text" else ".npy"
            entries[name] = like | {"name": name, "selected": False, "key": [name + ending]}
        return list(entries.values())

    def _first_samples(self, positions: range) -> Iterator[PackedSample]:
        size = 0
        for sample in super()._first_samples(positions[:_VIDEOS_TO_MEASURE]):
            yield sample
            size += len((sample.values or {})[self._video])
            if size > _BYTES_TO_MEASURE:
                return

    def _halt(self) -> None:
        super()._halt()
        self._stop_encoding.set()

    def _write_on_threads(self, jobs: list[Job], threads: int | None) -> list[bool]:
        return super()._write_on_threads(jobs, _SHARDS_AT_ONCE if self._settings else threads)

    def _samples(self, positions: range, logs: bool = True) -> Iterator[PackedSample]:
        samples = super()._samples(positions, logs)
        if self._settings is None or self._encoders is None:
            yield from (self._finished(sample, logs) for sample in samples)
            return
        waiting: deque[Future[PackedSample]] = deque()
        for sample in samples:
            waiting.append(self._encoders.submit(self._finished, sample, logs))
            if len(waiting) > self._threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def _finished(self, sample: PackedSample, logs: bool) -> PackedSample:
        if sample.values is not None:
            sample.values |= self._added_values(sample)
        if self._settings is None or sample.values is None:
            return sample
        try:
            sample.values[self._video] = _core.reencode_video(
                self._shuffled._core,
                sample.position,
                sample.values[self._video],
                self._settings,
                self._stop_encoding,
            )
        except DecodeError as error:
            sample.values = None
            self._leave_out(error, logs)
        return sample
