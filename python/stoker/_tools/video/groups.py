"""What groups of pictures cost: a clip is decoded from the keyframe before it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._loader import Loadable

LONG_GROUP = 48  # frames; below this, most of what a usual clip decodes lies within it
PACKED_GROUP = 16  # as `stoker pack` re-encodes by default
MORE_CLIPS = 4

_VIDEOS_DRAWN = 16


def keyframe_distance(videos: Iterable[tuple[NDArray[np.int64], int]]) -> float:
    """The mean length of the group that a frame lies in, from each video's keyframes and length."""
    groups = np.concatenate([np.diff([0, *keys, length]) for keys, length in videos])
    return float(np.square(groups).sum() / groups.sum())


@dataclass(frozen=True)
class ClipCost:
    """It is worked out from the indexes of a few videos, without decoding."""

    keyframe_distance: float
    decoded_per_frame: float  # that a clip takes
    packed_gain: float  # how many times fewer frames would be decoded after re-encoding
    clips_gain: float  # the same for each clip, if a video gave MORE_CLIPS times as many

    @property
    def has_long_groups(self) -> bool:
        return self.keyframe_distance >= LONG_GROUP and self.packed_gain >= 2


def clip_cost(pipeline: Loadable) -> ClipCost | None:
    """Returns None unless the pipeline reads one source of videos."""
    drawn = _core.clip_costs(pipeline._core, _VIDEOS_DRAWN, 1)
    more = _core.clip_costs(pipeline._core, _VIDEOS_DRAWN, MORE_CLIPS)
    if not drawn or not more:
        return None
    decoded = sum(each["decoded"] for each in drawn)
    return ClipCost(
        keyframe_distance((each["keyframes"], each["length"]) for each in drawn),
        decoded / sum(len(each["frames"]) for each in drawn),
        decoded / sum(_decoded_when_packed(each["frames"]) for each in drawn),
        _decoded_per_clip(drawn) / _decoded_per_clip(more),
    )


def _decoded_per_clip(costs: Sequence[dict[str, Any]]) -> float:
    return float(sum(each["decoded"] for each in costs) / sum(each["clips"] for each in costs))


def _decoded_when_packed(frames: NDArray[np.int64]) -> int:
    """Each frame needs only the keyframes on either side of it."""
    before, after = frames // PACKED_GROUP, -(-frames // PACKED_GROUP)
    return len({*frames.tolist(), *(PACKED_GROUP * np.concatenate([before, after])).tolist()})
