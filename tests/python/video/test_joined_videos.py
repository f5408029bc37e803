"""Videos that were edited or joined without encoding them again."""

import struct

import numpy as np
import pytest
from PIL import Image
from records.conftest import offline, server  # noqa: F401
from video_files import Reference, encode, ffmpeg, probe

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


def test_hevc_streams_joined_at_an_open_group(server, tmp_path):  # noqa: F811
    """The end of the first sequence makes FFmpeg drop the frames that lead the next key frame."""
    path = encode(tmp_path / "a.mp4", X265)
    listed = probe(path, "packet=pos,size,flags")["packets"]
    last = [number for number, packet in enumerate(listed) if "K" in packet["flags"]][2] - 1
    content = bytearray(path.read_bytes())
    end_of_sequence = b"\0\0\0\2\x48\1"
    # The sizes of that sample and of its box grow. All samples lie in one chunk, before the table.
    for place in (content.rindex(b"stsz") + 16 + 4 * last, content.index(b"mdat") - 4):
        (size,) = struct.unpack_from(">I", content, place)
        struct.pack_into(">I", content, place, size + len(end_of_sequence))
    end = int(listed[last]["pos"]) + int(listed[last]["size"])
    content[end:end] = end_of_sequence
    (server.folder / "a.mp4").write_bytes(content)
    assert 40 < len(Reference(server.folder / "a.mp4")) < 48
    assert_exact_here_and_remotely(server.folder / "a.mp4", server)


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
