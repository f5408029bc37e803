"""Random clips from video files, and the share of stoker's time that is FFmpeg's decoder."""

from __future__ import annotations

import ctypes
import dataclasses
import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.harness.workload import (
    Benchmark,
    Contender,
    Probe,
    Setting,
    batch_sizes,
    empty_cache,
)
from benchmarks.peers.job import SHORTER_SIDE, run_peer
from benchmarks.peers.video_job import FRAMES, STRIDE, Clip, VideoJob

if TYPE_CHECKING:
    from benchmarks.harness.videos import VideoSet

JOB = (
    f"{FRAMES} frames at stride {STRIDE} from a random start, a random resized crop to 224, a flip "
    "and normalising to float32."
)
PROFILED_SECONDS = 1.0


def source(folder: Path) -> Any:
    import stoker

    return stoker.videos(folder, FRAMES, stride=STRIDE)


def loader(job: VideoJob, folder: Path) -> Any:
    from stoker._tools.recipes import apply_recipe

    return apply_recipe(source(folder), "video-clips", job.batch_size).loader(threads=job.threads)


def first_epoch(job: VideoJob) -> Iterator[int]:
    """Each epoch is over new names, which no index in memory or on disk knows."""
    while True:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(job.folder, folder, symlinks=True, dirs_exist_ok=True)
            with loader(job, Path(folder)) as batches:
                yield from (len(batch[0]) for batch in batches)


def later_epochs(job: VideoJob) -> Iterator[int]:
    import stoker

    for path, _ in job.files():
        stoker.video_info(path)  # leaves the index that a first epoch would
    return batch_sizes(loader(job, job.folder))


def packed_epochs(job: VideoJob) -> Iterator[int]:
    list(source(job.folder).select("frame_numbers"))  # indexes each video
    return batch_sizes(loader(job, job.folder))


def packed(videos: VideoSet, job: VideoJob, label: str, *options: str) -> Contender:
    """Packs the distinct files once, and links to their shards for a set of the usual length."""
    from benchmarks.harness.images import made_once
    from benchmarks.harness.videos import FILES

    originals = list(videos.folder.glob("*/*"))

    def pack(folder: Path) -> None:
        command = [sys.executable, "-m", "stoker", "pack", videos.folder, folder, *options]
        subprocess.run(command, check=True, stdout=sys.stderr)

    def link(folder: Path) -> None:
        for copy, shard in itertools.product(range(FILES // len(originals)), shards):
            (folder / f"{copy:03}-{shard.name}").symlink_to(shard)

    folder = made_once(Path(f"{videos.folder}-packed{''.join(options)}"), pack)
    shards = list(folder.glob("*.tar"))
    growth = total_bytes(shards) / total_bytes(originals)
    job = dataclasses.replace(job, folder=made_once(Path(f"{folder}-links"), link))
    note = f"re-encoded with loss by `stoker pack {' '.join(options)}`, {growth:.1f}x the bytes"
    return Contender(label, partial(packed_epochs, job), note=note, subject=True)


def total_bytes(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def clips_of(job: VideoJob) -> tuple[Clip, ...]:
    """What stoker draws in its first epoch."""
    import stoker

    paths = [path for path, _ in job.files()]
    draws = source(job.folder).shuffle(seed=0).select("video", "frame_numbers", "timestamps")
    infos = [stoker.video_info(path) for path in paths]
    return tuple(
        Clip(paths[video], infos[video].width, infos[video].height, frames.tolist(), times.tolist())
        for video, frames, times in draws
    )


def job_on(videos: VideoSet, batch_size: int, setting: Setting) -> VideoJob:
    from benchmarks.harness.images import made_once
    from benchmarks.harness.videos import link_into

    links = made_once(Path(f"{videos.folder}-links"), partial(link_into, videos=videos.folder))
    return VideoJob(links, True, batch_size, setting.threads)


def described(videos: VideoSet) -> str:
    import stoker

    paths = list(videos.folder.glob("*/*"))
    infos = [stoker.video_info(path) for path in paths]
    kilobits = total_bytes(paths) / 125 / sum(i.seconds for i in infos)
    group = sum(info.frames for info in infos) / sum(len(info.keyframes) for info in infos)
    return (
        f"{len(paths)} distinct files, {videos.origin}; {kilobits:,.0f} kbit/s, "
        f"{group:.0f} frames for each keyframe"
    )


def contenders(make: Callable[[], VideoSet], batch_size: int, setting: Setting) -> list[Contender]:
    with empty_cache():
        videos = make()
        job, note = job_on(videos, batch_size, setting), described(videos)
        job = dataclasses.replace(job, clips=clips_of(job))
        packs = [packed(videos, job, "stoker, packed", "--keyframe-interval", "16")]
        if max(min(clip.width, clip.height) for clip in job.clips) > SHORTER_SIDE:
            packs += [packed(videos, job, "stoker, packed smaller", "--resize", str(SHORTER_SIDE))]

    def peer(label: str, library: str, note: str = "", **options: Any) -> Contender:
        run = partial(run_peer, "video_clips", job, library=library, **options)
        return Contender(label, run, "video", note)

    return [
        Contender("stoker, first epoch", partial(first_epoch, job), note=note, subject=True),
        Contender("stoker, later epochs", partial(later_epochs, job), subject=True),
        *packs,
        peer("torchcodec, exact", "torchcodec", seek_mode="exact"),
        peer("torchcodec, approximate", "torchcodec", seek_mode="approximate"),
        peer(
            "torchcodec, approximate, its own crop and resize",
            "torchcodec",
            seek_mode="approximate",
            transforms=True,
        ),
        peer("decord", "decord"),
        peer("PyAV", "pyav", "is told the frames' times"),
        peer(
            "PyAV, skipping frames",
            "pyav",
            "our own loop, which sets skip_frame for each packet as stoker's plan does",
            skips=True,
        ),
    ]


def decoder_shares(jobs: dict[str, VideoJob]) -> dict[str, float]:
    from benchmarks.peers.compiling import compiled

    clock = compiled("decoder_clock.cpp", "libavcodec", ctypes.RTLD_GLOBAL).decoder_seconds
    clock.restype = ctypes.c_double
    figures = {}
    for (name, job), epochs in itertools.product(jobs.items(), (first_epoch, later_epochs)):
        batches = epochs(job)
        next(batches)
        start, decoding = time.process_time(), clock()
        while (spent := time.process_time() - start) < PROFILED_SECONDS:
            next(batches)
        figures[f"{name}, {epochs.__name__.replace('_', ' ')}"] = 100 * (clock() - decoding) / spent
        del batches  # Its threads would go on into the next measurement.
    return figures


def workloads(setting: Setting) -> list[Benchmark | Probe]:
    from benchmarks.harness import videos

    encoded = partial(videos.encoded, setting.data, setting.videos, setting.photos)
    x264 = "Ten-second H.264 files with x264's defaults, at"
    # A turn is at least eight batches, so those of the dearest clips are small.
    sets = [
        ("video-clips", f"{x264} 340x256", partial(encoded, (340, 256), 8), 8),
        ("video-clips-720p", f"{x264} 1280x720", partial(encoded, (1280, 720), 4), 1),
    ]
    if videos.footage(setting.videos):
        files = partial(videos.as_they_are, setting.data, setting.videos)
        sets.append(("video-clips-files", "The real videos, unchanged", files, 4))

    def prepare() -> Callable[[], dict[str, float]]:
        jobs = {name: job_on(make(), batch, setting) for name, _, make, batch in sets}
        return partial(decoder_shares, jobs)

    return [
        *(
            Benchmark(
                name,
                f"{files}: {JOB} On the original files all get the same clips, from the page "
                "cache, in batches of "
                f"{batch}. The peers run on one thread.",
                partial(contenders, make, batch, setting),
                unit="clips",
            )
            for name, files, make, batch in sets
        ),
        Probe(
            "video-decoder-share",
            "The percentage of stoker's CPU time in video-clips that passes inside FFmpeg's "
            "avcodec_send_packet and avcodec_receive_frame.",
            prepare,
        ),
    ]
