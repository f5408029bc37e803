"""Packs each video once and whole: as it is, or re-encoded so that its clips decode quickly."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stoker import _core
from stoker._errors import ArgumentError, DecodeError
from stoker._progress import log_warning
from stoker._tools.pack import Job, PackedSample, Packer
from stoker._tools.pack_fields import Entry, describe_fields
from stoker._tools.ray.cluster import Cluster
from stoker._tools.video.files import whole_videos
from stoker._tools.video.groups import PACKED_GROUP

QUALITY = 75

_BEST_ENCODER = "libx264"
_VIDEOS_TO_MEASURE, _BYTES_TO_MEASURE = 16, 256 << 20  # They wait in memory.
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

    def _warn_of_shared_files(self) -> None:
        if not any(
            isinstance(self.pipeline._info.source_argument(n), str) for n in ("start", "end")
        ):
            return
        rows = len(self._shuffled)
        files = len({_core.sample_name(self._shuffled._core, row) for row in range(rows)})
        if files < rows:
            log_warning(
                f"the {rows:,} rows take their stretches from {files:,} file(s), and each row gets "
                "its own copy of the whole file."
            )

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
        others = [f", {key}={argument(key)!r}" for key in given if argument(key) != given[key]]
        call = f"stoker.videos({str(out)!r}, frames={argument('frames')}{''.join(others)})"
        return f"{done} Open them with {call}."

    def _options(self) -> list[Any]:
        argument = self.pipeline._info.source_argument
        return [*super()._options(), self._settings, argument("stream"), argument("exif")]

    def _describe(self, values: list[dict[str, Any]]) -> list[Entry]:
        return describe_fields(self._shuffled, self.format == "tar", values, self._video)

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
            yield from (self._reencoded(sample, logs) for sample in samples)
            return
        waiting: deque[Future[PackedSample]] = deque()
        for sample in samples:
            waiting.append(self._encoders.submit(self._reencoded, sample, logs))
            if len(waiting) > self._threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def _reencoded(self, sample: PackedSample, logs: bool) -> PackedSample:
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
