"""A bad file gives right frames, or an error that names the file and the frame."""

import ctypes
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from video_files import Reference, encode, ffmpeg, packets

import stoker

X264 = "-c:v libx264 -g 12 -bf 3 -sc_threshold 0 -x264-params b-adapt=0"
X265 = "-c:v libx265 -x265-params log-level=0:keyint=12:min-keyint=12:pools=none:b-adapt=0"
KINDS = {
    "h264.mp4": f"{X264} -movflags faststart",
    "h264_fragments.mp4": f"{X264} -movflags frag_keyframe+empty_moov",
    "h264.mkv": f"{X264} -cluster_time_limit 300",
    "h264.avi": X264,
    "hevc.mp4": f"{X265} -movflags faststart",
    "vp9.webm": "-c:v libvpx-vp9 -g 12 -cpu-used 5",
    "av1.mkv": "-c:v libaom-av1 -g 12 -cpu-used 8",
    "mpeg4.avi": "-c:v mpeg4 -g 12 -bf 2",
}


@pytest.fixture(scope="module", params=KINDS)
def whole(request, tmp_path_factory):
    path = encode(tmp_path_factory.mktemp("whole") / request.param, KINDS[request.param])
    return path, Reference(path).yuv


def readable_frames(path, expected, order):
    """Checks each frame by itself, and returns the numbers of those that could be read."""
    good, errors = [], {}
    for frame in order:
        try:
            pixels = stoker.read_video(path, [frame], color="stored")[0]
        except stoker.DecodeError as error:
            errors[frame] = str(error)
        else:
            assert np.array_equal(pixels, expected[frame]), (path.name, frame)
            good.append(frame)
    for frame, error in errors.items():
        assert error.startswith(f"{path}: ")
        assert re.search(rf"frame ({frame}|0)\b|no frame", error), error
    return sorted(good)


def test_cut_files(whole, tmp_path):
    path, expected = whole
    content, places = path.read_bytes(), packets(path)
    rng = np.random.default_rng(1)
    ends = [*rng.integers(1, places[-1][0], 8), *(places[i][0] for i in (1, 13, 14, 30, 47))]
    for end in ends:
        cut = tmp_path / f"{end}{path.suffix}"
        cut.write_bytes(content[:end])
        good = readable_frames(cut, expected, rng.permutation(len(expected)))
        present = sum(offset + size + 16 <= end for offset, size in places)
        assert good == list(range(len(good)))
        assert present - 4 <= len(good) < len(expected)
        with pytest.raises(stoker.DecodeError, match=re.escape(str(cut))):
            stoker.read_video(cut)


def test_an_avi_file_that_is_cut_after_its_first_riff_chunk(tmp_path):
    """OpenDML starts another after each gigabyte, and the first one's table is then whole."""
    path = encode(tmp_path / "a.avi", KINDS["mpeg4.avi"])
    more = struct.pack("<4sI4s4sI4s", b"RIFF", 90_012, b"AVIX", b"LIST", 90_000, b"movi")
    path.write_bytes(path.read_bytes() + more)
    assert stoker.video_info(path).defect == "the file is cut short"


def test_a_packet_of_zeros(whole, tmp_path):
    path, expected = whole
    rng = np.random.default_rng(2)
    for number in (0, 1, 12, 13, 14, 15, 16, 47):
        offset, size = packets(path)[number]
        offset += 4 if path.suffix in (".mkv", ".webm") else 0  # the block's own header
        content = bytearray(path.read_bytes())
        content[offset : offset + size] = bytes(size)
        damaged = tmp_path / f"{number}{path.suffix}"
        damaged.write_bytes(content)
        good = readable_frames(damaged, expected, rng.permutation(len(expected)))
        # AVI has no times that would give the places of the frames after a lost one.
        assert (number - 8 if path.suffix == ".avi" else 24) <= len(good) < len(expected), number


def with_flipped_bits(path, packet, byte, bits):
    content = bytearray(path.read_bytes())
    content[packets(path)[packet][0] + byte] ^= bits
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("options", "packet", "byte", "bits", "least"),
    [
        pytest.param(X264, 7, 6, 0x80, 47, id="h264 B-frame that displaces references"),
        pytest.param(X264, 21, 10, 0x04, 36, id="h264 frame that names a missing reference"),
        pytest.param(X265, 22, 8, 0xFF, 47, id="hevc B-frame that drops references"),
        pytest.param(X265, 26, 4, 0x01, 30, id="hevc reference that is passed over"),
    ],
)
def test_a_flipped_bit_in_a_header(options, packet, byte, bits, least, tmp_path):
    path = encode(tmp_path / "a.mp4", options)
    expected = Reference(path).yuv
    with_flipped_bits(path, packet, byte, bits)
    assert least <= len(readable_frames(path, expected, range(48))) < 48


def test_motion_jpeg_that_fails_in_the_middle_of_a_frame(tmp_path):
    path = encode(tmp_path / "a.avi", "-c:v mjpeg", frames=4)
    expected, (offset, size) = Reference(path).yuv, packets(path)[2]
    content = bytearray(path.read_bytes())
    content[offset + size // 2 : offset + size // 2 + 16] = b"\xff\0" * 8  # no Huffman code
    path.write_bytes(content)
    assert readable_frames(path, expected, range(4)) == [0, 1, 3]


def test_another_package_that_takes_over_ffmpegs_log(tmp_path):
    path = encode(tmp_path / "a.mp4", X264)
    expected = Reference(path).yuv
    stoker.video_info(path)
    maps = Path("/proc/self/maps")
    if not maps.exists():
        pytest.skip("the loaded libraries cannot be listed")
    for name in set(re.findall(r"/\S*/libavutil\.so\S*", maps.read_text())):
        library = ctypes.CDLL(name)
        library.av_log_set_callback(library.av_log_default_callback)
    with_flipped_bits(path, 21, 10, 0x04)
    assert len(readable_frames(path, expected, range(48))) < 48


@pytest.mark.parametrize("name", ["h264.mkv", "h264.avi", "mpeg4.avi", "vp9.webm"])
def test_a_hole_in_the_container_moves_no_frame(name, tmp_path):
    path = encode(tmp_path / name, KINDS[name])
    expected, places = Reference(path).yuv, packets(path)
    content = bytearray(path.read_bytes())
    header = 8 if path.suffix == ".avi" else 2
    start, end = places[20][0] - header, places[23][0] - header
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    good = readable_frames(path, expected, range(len(expected)))
    assert 12 <= len(good) <= 20


@pytest.mark.parametrize("claimed", [3, 4000])
def test_a_wrong_count_in_the_header(claimed, tmp_path):
    path = encode(tmp_path / "a.avi", KINDS["mpeg4.avi"])
    expected = Reference(path).yuv
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"avih") + 24, claimed)
    struct.pack_into("<I", content, content.index(b"strh") + 40, claimed)
    path.write_bytes(content)
    assert np.array_equal(stoker.read_video(path, color="stored"), expected)


def test_every_packet_marked_as_a_key_frame(tmp_path):
    path = encode(tmp_path / "a.mp4", X264)
    expected = Reference(path).yuv
    path.write_bytes(path.read_bytes().replace(b"stss", b"free"))
    assert readable_frames(path, expected, range(48)) == list(range(48))
    assert stoker.video_info(path).keyframes.tolist() == [0, 12, 24, 36]


def test_a_file_that_is_replaced_is_indexed_again(tmp_path):
    path = encode(tmp_path / "a.mp4", X264)
    assert stoker.video_info(path).frames == 48
    encode(path, X264, frames=24)
    assert np.array_equal(stoker.read_video(path, color="stored"), Reference(path).yuv)


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{other}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile other.mp4\n",
    ],
)
def test_a_playlist_opens_nothing(text, tmp_path, monkeypatch):
    other = encode(tmp_path / "other.mp4")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.mp4").write_text(text.format(other=other))
    with pytest.raises(stoker.DecodeError, match=r"list\.mp4: .*(playlist|not that of an MP4)"):
        stoker.read_video("list.mp4")


def test_what_is_no_video(tmp_path, capfd):
    no_header = encode(tmp_path / "whole.mp4").read_bytes()[:5000]
    ffmpeg("-f lavfi -i sine=d=0.1 {}", tmp_path / "sound.mp4")
    encode(tmp_path / "stream.mp4", "-c:v libx264 -f mpegts")
    for name, content in {"empty": b"", "page": b"<html>404</html>", "cut": no_header}.items():
        (tmp_path / f"{name}.mp4").write_bytes(content)
    causes = {
        "empty": "is empty",
        "page": "not that of an MP4",
        "cut": "moov atom not found",
        "sound": "no video stream",
        "stream": "'mpegts'.* -c copy",
    }
    for name, cause in causes.items():
        with pytest.raises(stoker.DecodeError, match=rf"{name}\.mp4: .*{cause}"):
            stoker.read_video(tmp_path / f"{name}.mp4", [0])
    with pytest.raises(stoker.NotFoundError, match="absent"):
        stoker.read_video(tmp_path / "absent.mp4")
    assert capfd.readouterr().err == ""


def test_limits(tmp_path):
    with pytest.raises(stoker.DecodeError, match="max_pixels=1000"):
        stoker.read_video(encode(tmp_path / "a.mp4"), [0], max_pixels=1000)
    with pytest.raises(stoker.ArgumentError, match="more than 16 GiB"):
        stoker.read_video(tmp_path / "a.mp4", [0] * 1_000_000)


def test_on_error_in_a_loader(tmp_path):
    for name in "abc":
        encode(tmp_path / f"{name}.mp4", KINDS["h264.mp4"])
    (tmp_path / "b.mp4").write_bytes((tmp_path / "a.mp4").read_bytes()[:9000])
    for sampling in ("random", "spread", "windows"):
        pipe = stoker.videos(tmp_path, 4, sampling=sampling).select("clip", "video", "valid")
        with pytest.raises(stoker.DecodeError, match=r"b\.mp4: frame \d+ .* cut short"):
            list(pipe.loader())
        assert sum(not valid for *_, valid in pipe.loader(on_error="mask")) == 1
        assert {int(video) for _, video, _ in pipe.loader(on_error="replace")} == {0, 2}
