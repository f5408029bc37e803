"""The video job, as every contender is given it."""

from __future__ import annotations

from dataclasses import dataclass

from benchmarks.peers.job import Job

FRAMES = 8
STRIDE = 4


@dataclass(frozen=True)
class Clip:
    path: str
    width: int
    height: int
    frames: list[int]
    times: list[float]


@dataclass(frozen=True)
class VideoJob(Job):
    # A clip's cost depends on how far it lies from a keyframe, so the peers get stoker's draws.
    clips: tuple[Clip, ...] = ()
