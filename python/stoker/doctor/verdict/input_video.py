"""Says why a loader that spends its time decoding video is slow."""

from __future__ import annotations

import dataclasses

from stoker._tools.video.groups import LONG_GROUP, MORE_CLIPS, PACKED_GROUP
from stoker.doctor.formatting import percent
from stoker.doctor.record import Videos
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import total
from stoker.doctor.verdict.findings import Remedy
from stoker.doctor.verdict.input_case import Cause, InputCase
from stoker.doctor.verdict.input_samples import loading_span

Diagnosed = tuple[Cause, list[Remedy]]

_LEAST_SHARE = 0.4
_LOSS = "the videos are compressed once more"
_PACK = f"`stoker pack VIDEOS OUT --keyframe-interval {PACKED_GROUP}`"
_RESIZE = "if the frames are larger than the model needs, `stoker pack VIDEOS OUT --resize N`"
# How many times less time the decoding takes, after the benchmark video-clips.
_GAIN_OF_STOKER, _GAIN_OF_PACKING, _GAIN_OF_RESIZING = 1.8, 6.0, 2.0


def refined(case: InputCase, cause: Cause, remedies: list[Remedy]) -> Diagnosed:
    """Replaces a general cause and its fixes, where the time goes to video."""
    videos = case.measures.run.videos
    found: Diagnosed | None
    if videos and videos.decoded_per_frame and cause.kind == "decoding":
        found = _in_pipeline(case, cause, videos)
    elif cause.kind == "storage" or not (found := _in_library(case, videos)):
        return cause, remedies
    workers = [item for item in remedies if item.kind == "workers"]
    return found[0], sorted([*found[1], *workers], key=lambda item: -item.seconds_saved)


def _long_groups(cause: Cause, videos: Videos, *evidence: str) -> Cause:
    explanation = (
        f"long groups of pictures: the videos' keyframes are {videos.keyframe_distance:,.0f} frames"
        f" apart, and {cause.explanation}"
    )
    return dataclasses.replace(
        cause, kind="long_groups", explanation=explanation, evidence=evidence
    )


def _in_pipeline(case: InputCase, stage: Cause, videos: Videos) -> Diagnosed:
    def remedy(advice: str, gain: float, caveat: str) -> Remedy:
        return case.remedy(
            "fix", advice, case.step * (1 - stage.share * (1 - 1 / gain)), caveat=caveat
        )

    explanation = f"video decoding takes {percent(stage.share)} of the loader's time"
    ratio = f"It decodes {videos.decoded_per_frame:,.1f} frames for each that it delivers"
    cause = Cause("decoding", "video decoding", explanation, stage.share, (f"{ratio}.",))
    remedies = []
    if videos.packed_gain >= 1.5:
        remedies.append(remedy(f"{_PACK}, and open OUT instead", videos.packed_gain, _LOSS))
    else:
        remedies.append(remedy(_RESIZE, _GAIN_OF_RESIZING, _LOSS))
    if videos.clips_gain >= 1.3:
        advice = f"{MORE_CLIPS} times as many clips= in stoker.videos, which share their decoding"
        remedies.append(remedy(advice, videos.clips_gain, "a video's clips come one after another"))
    if videos.keyframe_distance >= LONG_GROUP and videos.packed_gain >= 2:
        cause = _long_groups(
            cause, videos, f"{ratio}, as a clip starts from the keyframe before it."
        )
    return cause, remedies


def _in_library(case: InputCase, videos: Videos | None) -> Diagnosed | None:
    decoding = [item for item in case.work.samples if stacks.video_frame(item.stack)]
    if not decoding or (share := total(decoding) / case.work.seconds) < _LEAST_SHARE:
        return None
    stack = max(decoding, key=lambda item: item.seconds).stack
    frame = stacks.video_frame(stack) or stack[-1]
    callers = [each for each in stack if each.is_users]
    explanation = f"video decoding with {frame.video} takes {percent(share)} of the loader's time"
    explanation += f", above all at {callers[-1].where}" if callers else ""
    cause = Cause("decoding", f"video decoding ({frame.video})", explanation, share)
    is_long = videos is not None and videos.keyframe_distance >= LONG_GROUP
    if any(each.never_seeks for each in (frame, *callers[-1:])):
        evidence = "It never seeks, so each video is decoded from its first frame."
        cause = dataclasses.replace(cause, evidence=(evidence,))
    elif videos and is_long:
        cause = _long_groups(
            cause,
            videos,
            f"A seek decodes from the keyframe before it: about {videos.keyframe_distance / 2:,.0f}"
            " frames that are thrown away.",
        )
    elif videos is None:
        evidence = (
            "The files could not be measured. `stoker index VIDEOS` says how they are encoded."
        )
        cause = dataclasses.replace(cause, evidence=(evidence,))

    def remedy(advice: str, gain: float, caveat: str = "") -> Remedy:
        saved = share * loading_span(case) * (1 - 1 / gain)
        return case.remedy("fix", advice, case.step - saved, caveat=caveat)

    read = (
        "stoker.videos(VIDEOS, frames=...), which decodes only what a clip depends on; with "
        "clips=, one decode serves several"
    )
    pack = f"{_PACK if is_long else _RESIZE}, and stoker.videos(OUT, frames=...)"
    gain = _GAIN_OF_PACKING if is_long else _GAIN_OF_RESIZING
    return cause, [remedy(read, _GAIN_OF_STOKER), remedy(pack, gain, _LOSS)]
