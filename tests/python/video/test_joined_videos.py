"""Videos that were edited or joined without encoding them again."""

import struct

import numpy as np
import pytest
from PIL import Image
from records.conftest import offline, server  # noqa: F401
from video_files import Reference, encode, ffmpeg

import stoker
from stoker import ops

X264 = "-c:v libx264 -g 12 -bf 3 -sc_threshold 0 -x264-params b-adapt=0"
X265 = "-c:v libx265 -x265-params log-level=0:keyint=12:min-keyint=12:pools=none:b-adapt=0"


def set_edits(path, edits):
    """Each edit is a first frame, or None for a pause, and a length in milliseconds."""
    content = bytearray(path.read_bytes())
    start = content.rindex(b"elst") - 4
    size, first_time = struct.unpack_from(">I16xi", content, start)
    box = struct.pack(">I4sII", 16 + 12 * len(edits), b"elst", 0, len(edits))
    for frame, length in edits:
        time = -1 if frame is None else first_time + 512 * frame
        box += struct.pack(">IiI", length, time, 1 << 16)
    content[start : start + size] = box
    for parent in (b"moov", b"trak", b"edts"):
        place = content.rindex(parent) - 4
        (old,) = struct.unpack_from(">I", content, place)
        struct.pack_into(">I", content, place, old + len(box) - size)
    path.write_bytes(content)


def assert_exact_here_and_remotely(path, web):
    expected = Reference(path).yuv
    for place in (path, f"{web.url}/{path.name}"):
        assert stoker.video_info(place).frames == len(expected)
        for frame in reversed(range(len(expected))):
            pixels = stoker.read_video(place, [frame], color="stored")[0]
            assert np.array_equal(pixels, expected[frame]), (place, frame)


@pytest.mark.parametrize(
    ("options", "edits"),
    [
        (X264, [(None, 300), (27, 600), (2, 700), (5, 250)]),
        (X265, [(None, 300), (27, 600), (2, 700), (5, 250)]),
        (f"{X264}:open-gop=1", [(3, 500), (29, 500)]),
    ],
)
def test_several_edits(options, edits, server):  # noqa: F811
    path = encode(server.folder / "a.mp4", options)
    set_edits(path, edits)
    assert_exact_here_and_remotely(path, server)


def test_late_b_frames_whose_times_are_missing(server):  # noqa: F811
    options = f"{X264} -force_key_frames expr:lt(n,20) -bsf:v setts=pts=DTS -use_editlist 0"
    path = encode(server.folder / "a.mp4", options)
    expected = Reference(path).yuv
    pixels = stoker.read_video(f"{server.url}/a.mp4", [20], color="stored")
    assert np.array_equal(pixels[0], expected[20])


@pytest.mark.parametrize(
    ("ending", "options"),
    [("mp4", X264), ("webm", "-c:v libvpx-vp9 -cpu-used 5"), ("webm", "-c:v libvpx")],
)
def test_frames_of_another_size_get_that_of_the_first(ending, options, tmp_path):
    (tmp_path / "joined").mkdir()
    path = tmp_path / "joined" / f"all.{ending}"
    parts = [
        encode(tmp_path / f"{size}.{ending}", options, frames=6, size=size)
        for size in ("96x64", "64x48", "160x120")
    ]
    (tmp_path / "list.txt").write_text("".join(f"file {part.name}\n" for part in parts))
    ffmpeg("-f concat -i {} -c copy {}", tmp_path / "list.txt", path)
    expected = [
        np.asarray(Image.fromarray(frame).resize((96, 64), Image.Resampling.BILINEAR))
        for part in parts
        for frame in stoker.read_video(part)
    ]
    frames = stoker.read_video(path)
    assert np.abs(frames.astype(int) - expected).max() <= 1
    (cropped,) = stoker.videos(path.parent, 18).map(ops.CenterCrop(32)).select("clip").loader()
    assert np.abs(np.squeeze(cropped).astype(int) - frames[:, 16:48, 32:64]).max() <= 1
    assert stoker.read_video(path, [8], color="gray", depth=16).shape == (1, 64, 96, 1)
    with pytest.raises(stoker.DecodeError, match="frame 8 is 64x48 pixels, but the first is 96x64"):
        stoker.read_video(path, [8], color="stored")
