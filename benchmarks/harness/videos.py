"""Builds the benchmark's video sets from real footage, with the ffmpeg program.

The files are like Kinetics': ten seconds of H.264 at 30 frames a second, with x264's defaults (a
keyframe at least every 250 frames, and up to three B-frames in a row).
"""

from __future__ import annotations

import itertools
import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.environments import NotRunError
from benchmarks.harness.images import CLASSES, made_once, photo_paths

SECONDS = 10
RATE = 30
FILES = 512  # links to the few that are encoded
PUBLIC_FOOTAGE = ("edge-cases/nasa_13013.mp4", "real", "signs")


@dataclass(frozen=True)
class Shot:
    """A stretch of a video, or a pan across a photograph."""

    path: Path
    height: int
    start: float
    seconds: float
    is_still: bool = False

    def inputs(self) -> list[str]:
        stretch = [] if self.is_still else ["-ss", str(self.start), "-t", str(self.seconds)]
        return [*stretch, "-i", str(self.path)]

    def filters(self, width: int, height: int) -> str:
        def cover(factor: int) -> str:
            size = f"{factor * width}:{factor * height}"
            return f"scale={size}:force_original_aspect_ratio=increase:out_range=tv,crop={size}"

        if not self.is_still:
            return f"fps={RATE},{cover(1)},setsar=1,format=yuv420p"
        frames = round(self.seconds * RATE)
        pan = f"crop={width}:{height}:(iw-ow)*n/{frames}:(ih-oh)*n/{frames}"
        return (
            f"{cover(2)},format=yuv420p,loop={frames - 1}:1,settb=1/{RATE},setpts=N,"
            f"{pan},noise=alls=3:allf=t,setsar=1"
        )


Piece = list[Shot]  # ten seconds in all


def footage(named: Sequence[Path]) -> list[Path]:
    """The videos that the user names, else those among the public test files."""
    from stoker._sources.video.source import VIDEO_EXTENSIONS

    if not named and (data := os.environ.get("STOKER_TEST_DATA")):
        named = [Path(data, "video", name) for name in PUBLIC_FOOTAGE]
    found = (path for root in named for path in (root, *sorted(root.rglob("*"))))
    return [path for path in found if path.suffix.lower() in VIDEO_EXTENSIONS and path.is_file()]


def pieces_of(videos: Sequence[Path]) -> Iterator[Piece]:
    """Cuts long videos and joins short ones, for ever."""
    import stoker

    joined: Piece = []
    for path in itertools.cycle(videos):
        info = stoker.video_info(path)
        for number in range(min(int(info.seconds // SECONDS), 3)):
            yield [Shot(path, info.height, number * SECONDS, SECONDS)]
        if info.seconds < SECONDS:
            joined.append(Shot(path, info.height, 0, info.seconds))
            if sum(shot.seconds for shot in joined) >= SECONDS:
                yield joined
                joined = []


def pans_over(photos: Sequence[Path]) -> Iterator[Piece]:
    return ([Shot(path, 0, 0, SECONDS, is_still=True)] for path in itertools.cycle(photos))


def encode(tiles: Sequence[Piece], width: int, height: int, path: Path) -> None:
    """One piece fills the picture, and four fill a quarter each."""
    across = 2 if len(tiles) == 4 else 1
    inputs, graph, numbers = [], [], itertools.count()
    for tile, piece in enumerate(tiles):
        names = ""
        for shot, number in zip(piece, numbers, strict=False):
            inputs += shot.inputs()
            graph.append(
                f"[{number}:v]{shot.filters(width // across, height // across)}[s{number}]"
            )
            names += f"[s{number}]"
        graph.append(f"{names}concat={len(piece)}[t{tile}]")
    stack = "[t1][t2][t3]xstack=4:layout=0_0|w0_0|0_h0|w0_h0" if across == 2 else "null"
    command = ["ffmpeg", "-v", "error", "-nostdin", *inputs]
    command += ["-filter_complex", ";".join([*graph, f"[t0]{stack}"]), "-an"]
    command += ["-r", str(RATE), "-frames:v", str(SECONDS * RATE), "-c:v", "libx264", str(path)]
    subprocess.run(command, check=True)


def named_after(folder: Path, sources: Sequence[Path]) -> Path:
    origin = zlib.crc32(b"\0".join(os.fsencode(path.resolve()) for path in sources))
    return folder.with_name(f"{folder.name}-{origin:08x}")


@dataclass(frozen=True)
class VideoSet:
    folder: Path  # a folder for each class, with one file for each distinct video
    origin: str


def numbered(folder: Path, number: int, suffix: str = ".mp4") -> Path:
    path = folder / f"class{number % CLASSES}" / f"{number:05}{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def encoded(
    root: Path, named: Sequence[Path], photos: Path | None, size: tuple[int, int], count: int
) -> VideoSet:
    if shutil.which("ffmpeg") is None:
        raise NotRunError("the videos are made with the ffmpeg program, which is not installed")
    width, height = size
    videos = footage(named)
    sources = videos or photo_paths(photos)
    cut: Callable[[Sequence[Path]], Iterator[Piece]] = pieces_of if videos else pans_over
    pieces = list(itertools.islice(cut(sources), 4 * count))
    # Enlarged footage is smooth, and decodes faster than any that was filmed at that size.
    least = min(shot.height for piece in pieces for shot in piece)
    tiles = 4 if height >= 720 and least < height else 1

    def write(folder: Path) -> None:
        for number in range(count):
            encode(pieces[number::count][:tiles], width, height, numbered(folder, number))

    shots = [shot for piece in pieces[: tiles * count] for shot in piece]
    origin = "slow pans over photographs with noise added, not real footage"
    if videos:
        origin = f"cut from {len({shot.path for shot in shots})} real videos"
        origin += ", the short ones joined" * any(shot.seconds < SECONDS for shot in shots)
        origin += ", four side by side in each picture" * (tiles == 4)
        origin += ", some used twice" * (len(set(shots)) < len(shots))
        small = {shot.path for shot in shots if shot.height < height // (2 if tiles == 4 else 1)}
        origin += f", {len(small)} of them enlarged" if small else ", none enlarged"
    return VideoSet(made_once(named_after(root / f"video-{height}", sources), write), origin)


def as_they_are(root: Path, named: Sequence[Path]) -> VideoSet:
    videos = footage(named)[:FILES]

    def write(folder: Path) -> None:
        for number, path in enumerate(videos):
            shutil.copyfile(path, numbered(folder, number, path.suffix))

    return VideoSet(made_once(named_after(root / "video-files", videos), write), "as they are")


def link_into(folder: Path, videos: Path) -> None:
    """A longer data set. Each name has an index of its own."""
    paths = itertools.cycle(sorted(videos.glob("*/*")))
    for number, path in zip(range(FILES), paths, strict=False):
        numbered(folder, number, path.suffix).symlink_to(path.resolve())
