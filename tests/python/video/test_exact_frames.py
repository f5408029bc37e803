"""Frame i is the ith of FFmpeg's sequential decode, however it is reached."""

import numpy as np
import pytest
from video_files import Reference, encode, ffmpeg, probe

import stoker

X264 = "-c:v libx264 -g 12 -bf 3 -sc_threshold 0"
X265 = "-c:v libx265 -x265-params log-level=0:keyint=12:min-keyint=12:pools=none"
VP9 = "-c:v libvpx-vp9 -g 12 -cpu-used 5"
AV1 = "-c:v libaom-av1 -g 12 -cpu-used 8"
EVERY_KIND_OF_B = "b-adapt=0:b-pyramid=normal"
UNEVEN_TIMES = "-vf setpts=PTS+floor(N/5)*floor(N/5)/24/TB -fps_mode vfr"

# Their headers are enough to index them.
REGULAR = {
    "h264.mp4": f"{X264} -x264-params {EVERY_KIND_OF_B}",
    "h264.mov": X264,
    "h264.mkv": X264,
    "h264_one_group.mp4": "-c:v libx264",
    "h264_open_groups.mp4": f"{X264} -x264-params open-gop=1:{EVERY_KIND_OF_B}",
    "h264_open_groups.mkv": f"{X264} -x264-params open-gop=1:{EVERY_KIND_OF_B}:keyint=11",
    "h264_many_b.mp4": "-c:v libx264 -g 40 -bf 16 -refs 8 -x264-params b-adapt=0",
    "h264_slices.mp4": f"{X264} -x264-params slices=3:repeat-headers=1:aud=1",
    "h264_intra_refresh.mp4": "-c:v libx264 -g 12 -x264-params intra-refresh=1",
    "h264_interlaced.mp4": f"{X264} -flags +ildct+ilme",
    "h264_fragments.mp4": f"{X264} -movflags frag_keyframe+empty_moov",
    "h264_dash.mp4": f"{X264} -movflags dash+global_sidx",
    "h264_negative_offsets.mp4": f"{X264} -movflags negative_cts_offsets",
    "h264_uneven.mp4": f"{UNEVEN_TIMES} {X264}",
    "h264_uneven.mkv": f"{UNEVEN_TIMES} {X264}",
    "h264_late_start.mkv": f"{X264} -output_ts_offset 7.5",
    "h264_no_b.avi": f"{X264} -bf 0",
    "h264_10_bits.mp4": f"{X264} -pix_fmt yuv420p10le",
    "h264_422.mp4": f"{X264} -pix_fmt yuv422p -colorspace bt709",
    "h264_444_full.mkv": f"{X264} -pix_fmt yuv444p10le -color_range pc -colorspace bt709",
    "h264_cropped.mp4": f"{X264} -x264-params crop-rect=6,2,4,8",
    "hevc_open_groups.mp4": f"{X265}:b-adapt=0",
    "hevc_closed.mkv": f"{X265}:open-gop=0:radl=2:b-adapt=0:scenecut=0",
    "hevc_layers.mov": f"{X265}:temporal-layers=1:b-adapt=0 -tag:v hvc1",
    "hevc_10_bits.mp4": f"{X265} -pix_fmt yuv420p10le -colorspace bt2020nc",
    "hevc_12_bits.mkv": f"{X265} -pix_fmt yuv444p12le",
    "vp9.webm": VP9,
    "vp9_10_bits.mp4": f"{VP9} -pix_fmt yuv420p10le -color_range pc",
    "vp9_uneven.mkv": f"{UNEVEN_TIMES} {VP9}",
    "av1.mp4": AV1,
    "av1_grain.webm": f"{AV1} -denoise-noise-level 20 -pix_fmt yuv420p10le",
    "mjpeg.avi": "-c:v mjpeg",
    "prores.mov": "-c:v prores_ks",
}
SURVEYED = {
    "h264.avi": f"{X264} -x264-params {EVERY_KIND_OF_B}",
    "h264_open_groups.avi": f"{X264} -x264-params open-gop=1:{EVERY_KIND_OF_B}",
    "h264_without_offsets.mp4": f"{X264} -x264-params b-adapt=0 -bsf:v setts=pts=DTS",
    "mpeg4.mp4": "-c:v mpeg4 -g 12 -bf 2",
    "mpeg4.avi": "-c:v mpeg4 -g 12 -bf 2",
    "mpeg4_dropped_frames.avi": f"{UNEVEN_TIMES} -c:v mpeg4 -g 12",
    "xvid_packed.avi": "-c:v libxvid -g 12 -bf 2",
    "mpeg2.mkv": "-c:v mpeg2video -g 12 -bf 2",
    "vp8.webm": "-c:v libvpx -g 12",
}


def yuv(path, frames=None, **options):
    return stoker.read_video(path, frames, color="stored", exif=False, **options)


def assert_exact(path, singles=None, stream=0):
    reference = Reference(path, stream)
    count = len(reference)
    rng = np.random.default_rng(0)
    for frame in rng.permutation(count)[:singles]:
        assert np.array_equal(yuv(path, [frame], stream=stream)[0], reference.yuv[frame]), frame
    for size in (2, 5, 9):
        frames = rng.integers(count, size=size)
        assert np.array_equal(yuv(path, frames, stream=stream), reference.yuv[frames]), frames
    assert np.array_equal(yuv(path, stream=stream), reference.yuv)
    frames = [0, count // 2, count - 1]
    rgb = stoker.read_video(path, frames, stream=stream, exif=False)
    assert rgb.dtype == np.uint8
    assert np.abs(rgb - reference.rgb(frames)).max() <= 1


def needs_encoder(options):
    name = options.partition("-c:v ")[2].split()[0]
    if name.encode() not in ffmpeg("-encoders"):
        pytest.skip(f"this ffmpeg has no {name}")


@pytest.mark.parametrize("name", REGULAR | SURVEYED)
def test_generated_files(name, tmp_path):
    options = (REGULAR | SURVEYED)[name]
    if "xvid" in name:
        needs_encoder(options)
    path = encode(tmp_path / name, options)
    assert_exact(path)
    assert stoker.video_info(path).surveyed == (name in SURVEYED)


def test_vp9_with_hidden_frames(tmp_path):
    options = f"-c:v libvpx-vp9 -g 24 -auto-alt-ref 6 -cpu-used 4 -passlogfile {tmp_path}/log"
    encode(tmp_path / "first.webm", f"{options} -pass 1")
    assert_exact(encode(tmp_path / "second.webm", f"{options} -pass 2"))


@pytest.mark.parametrize("ending", ["mp4", "mkv"])
@pytest.mark.parametrize(
    "source", ["h264.mp4", "h264_open_groups.mp4", "hevc_open_groups.mp4", "mpeg4.mp4"]
)
def test_files_cut_from_longer_ones(source, ending, tmp_path):
    """MP4 hides the frames before the cut with an edit list. Matroska starts in an open group."""
    whole = encode(tmp_path / source, (REGULAR | SURVEYED)[source])
    ffmpeg("-ss 0.7 -i {} -t 1 -c copy {}", whole, tmp_path / f"part.{ending}")
    assert_exact(tmp_path / f"part.{ending}")


def test_a_file_that_starts_between_key_frames(tmp_path):
    whole = encode(tmp_path / "whole.mp4", X264)
    ffmpeg("-i {} -ss 0.2 -c copy -copyinkf {}", whole, tmp_path / "part.mkv")
    assert_exact(tmp_path / "part.mkv")


def test_joined_files_whose_parameter_sets_differ(tmp_path):
    encode(tmp_path / "a.mp4", X264)
    encode(tmp_path / "b.mp4", f"{X264} -coder 0 -crf 35 -refs 1")
    (tmp_path / "list.txt").write_text("file a.mp4\nfile b.mp4\nfile a.mp4\n")
    ffmpeg("-f concat -i {} -c copy {}", tmp_path / "list.txt", tmp_path / "joined.mp4")
    assert_exact(tmp_path / "joined.mp4")


def test_motion_jpeg_without_huffman_tables_after_a_file_with_its_own(tmp_path):
    encode(tmp_path / "a.avi", "-c:v mjpeg -huffman optimal", frames=2)
    webcam = encode(tmp_path / "b.avi", "-c:v mjpeg -huffman default", frames=2)
    webcam.write_bytes(webcam.read_bytes().replace(b"\xff\xc4", b"\xff\xfe"))  # now comments
    clips = stoker.videos(tmp_path, 2, color="stored").select("clip").batch(2)
    assert np.array_equal(np.squeeze(next(iter(clips.loader())))[1], Reference(webcam).yuv)
    assert not stoker.video_info(webcam).surveyed


def test_sound_between_the_packets(tmp_path):
    silent = encode(tmp_path / "silent.mp4", X264)
    for name in ("sound.mp4", "sound.mkv"):
        ffmpeg("-f lavfi -i sine=d=2 -i {} -map 0 -map 1 -c:v copy {}", silent, tmp_path / name)
        assert_exact(tmp_path / name, singles=8)


def test_public_files(data):
    paths = sorted(path for path in (data / "video").glob("*/*") if path.suffix)
    assert len(paths) > 30
    for path in paths:
        if path.parent.name != "signs" or path.stem in ("again", "yes"):
            assert_exact(path, singles=6)
            assert not stoker.video_info(path).surveyed or path.suffix == ".avi", path


@pytest.mark.slow
def test_every_frame_of_every_public_file(data):
    for path in sorted(path for path in (data / "video").glob("*/*") if path.suffix):
        assert_exact(path)


def test_the_largest_stream_is_the_default(data):
    path = data / "video/edge-cases/nasa_13013.mp4"
    assert np.array_equal(yuv(path, [200])[0], Reference(path, stream=1).yuv[200])
    with pytest.raises(stoker.DecodeError, match="2 video stream"):
        yuv(path, stream=2)


def test_timestamps_are_the_containers(tmp_path):
    path = encode(tmp_path / "uneven.mkv", f"{REGULAR['h264_uneven.mkv']} -output_ts_offset 3")
    times = np.array([float(frame["pts_time"]) for frame in probe(path, "frame")["frames"]])
    assert np.ptp(np.diff(times)) > 0.1
    assert np.allclose(stoker.video_info(path).timestamps, times - times[0])
