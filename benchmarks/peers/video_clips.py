"""torchcodec, decord and PyAV, each followed by torchvision's v2 transforms on uint8 tensors.

Each runs on one thread and without workers, which is its best rate for a CPU-second.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torchvision.transforms.v2 import functional

from benchmarks.peers.job import MEAN_255, SIDE, STD_255
from benchmarks.peers.video_job import FRAMES, Clip, VideoJob

Crop = tuple[int, int, int, int]  # left, top, width, height


def resized_crop(frames: torch.Tensor, crop: Crop) -> torch.Tensor:
    left, top, width, height = crop
    return functional.resized_crop(frames, top, left, height, width, [SIDE, SIDE], antialias=True)


def torchcodec(clip: Clip, crop: Crop, seek_mode: str, transforms: bool = False) -> torch.Tensor:
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import RandomCrop, Resize

    own = [RandomCrop((crop[3], crop[2])), Resize((SIDE, SIDE))] if transforms else None
    decoder = VideoDecoder(clip.path, seek_mode=seek_mode, num_ffmpeg_threads=1, transforms=own)
    # Approximate seeking takes the length from the header, which may be a frame short.
    frames = decoder.get_frames_at([min(frame, len(decoder) - 1) for frame in clip.frames]).data
    return frames if transforms else resized_crop(frames, crop)


def decord(clip: Clip, crop: Crop) -> torch.Tensor:
    from decord import VideoReader, bridge

    bridge.set_bridge("torch")
    frames = VideoReader(clip.path, num_threads=1).get_batch(clip.frames)
    return resized_crop(frames.permute(0, 3, 1, 2), crop)


def pyav(clip: Clip, crop: Crop, skips: bool = False) -> torch.Tensor:
    """Seeks to the keyframe, and converts only the wanted frames. It is told their times."""
    import av

    converter, frames = av.video.reformatter.VideoReformatter(), []
    with av.open(clip.path) as container:
        stream = container.streams.best("video")
        stream.thread_count = 1
        wanted = [(stream.start_time or 0) + round(time / stream.time_base) for time in clip.times]
        container.seek(wanted[0], stream=stream)
        for packet in container.demux(stream):
            if skips:
                stream.codec_context.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
            for frame in packet.decode():
                if frame.pts in wanted:
                    pixels = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                    resized = resized_crop(torch.from_numpy(pixels).permute(2, 0, 1), crop)
                    frames += [resized] * wanted.count(frame.pts)
            if len(frames) == FRAMES:
                return torch.stack(frames)
    raise ValueError(f"{clip.path} gave {len(frames)} of {FRAMES} frames")


READERS: dict[str, Callable[..., torch.Tensor]] = {
    reader.__name__: reader for reader in (torchcodec, decord, pyav)
}


def batches(job: VideoJob, library: str, **options: Any) -> Iterator[int]:
    torch.set_num_threads(1)
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (MEAN_255, STD_255))
    batch = torch.empty(job.batch_size, FRAMES, 3, SIDE, SIDE)
    clips = itertools.cycle(job.clips)
    while True:
        for row, clip in zip(batch, clips, strict=False):
            frames = READERS[library](clip, job.crop(clip.width, clip.height), **options)
            if frames.shape != row.shape:
                raise ValueError(f"the clip is {tuple(frames.shape)}")
            row.copy_(functional.horizontal_flip(frames) if torch.rand(()) < 0.5 else frames)
            row.sub_(mean).div_(std)
        yield len(batch)
