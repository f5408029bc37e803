"""`stoker pack` keeps every video whole, and every frame of a re-encoded one in its place."""

import json
import tarfile

import numpy as np
import pytest
from video.video_files import Reference, encode, ffmpeg, packets

import stoker
from stoker import ops
from stoker._tools.video.pack import VideoPacker

X264 = "-c:v libx264 -preset veryfast -crf 12"
UNEVEN_TIMES = "-vf setpts=PTS+floor(N/5)*floor(N/5)/24/TB -fps_mode vfr"


def members(folder):
    found = {}
    for shard in sorted(folder.glob("*.tar")):
        with tarfile.open(shard) as archive:
            found |= {each.name: archive.extractfile(each).read() for each in archive}
    return found


def repacked(command, path, *options):
    """The one video in the folder of `path` after `stoker pack`, as a file."""
    out = path.parent.with_name("packed")
    command("pack", save(stoker.videos(path.parent, 2), out.with_suffix(".json")), out, *options)
    (content,) = members(out).values()
    out.with_suffix(".mp4").write_bytes(content)
    return out.with_suffix(".mp4")


def save(pipe, path):
    path.write_text(pipe.to_json())
    return path


def psnr(first, second):
    return 10 * np.log10(255**2 / np.mean((np.float64(first) - second) ** 2))


def assert_same_frames(got, wanted, least=30):
    assert got.shape == wanted.shape
    assert psnr(got, wanted) > least
    errors = np.abs(np.float32(got[:, None, ::4, ::4]) - wanted[:, ::4, ::4]).mean((2, 3, 4))
    assert errors.argmin(1).tolist() == list(range(len(wanted)))


@pytest.fixture(scope="module")
def actions(tmp_path_factory):
    root = tmp_path_factory.mktemp("actions")
    encode(root / "run/a.mp4", X264, frames=40)
    encode(root / "run/b.mov", X264, frames=41)
    encode(root / "sit/c.mkv", X264, frames=42)
    encode(root / "sit/d.webm", "-c:v libvpx-vp9 -cpu-used 5", frames=43)
    encode(root / "sit/e.avi", "-c:v mpeg4", frames=44)
    return root


@pytest.mark.parametrize("choice", [{"clips": 3}, {"sampling": "windows"}])
def test_each_file_is_copied_once_with_its_label(command, actions, tmp_path, choice):
    pipe = stoker.videos(actions, 4, **choice).shuffle().batch(2)
    command("pack", save(pipe, tmp_path / "clips.json"), tmp_path / "out")
    packed = members(tmp_path / "out")
    assert len(packed) == 10
    for path in actions.glob("*/*"):
        (name,) = (name for name in packed if name.endswith(path.suffix))
        assert packed[name] == path.read_bytes()
        assert packed[name.split(".")[0] + ".cls"] == (b"1" if "sit" in path.parts else b"0")


def test_a_subset_packs_only_its_videos(command, actions, tmp_path):
    pipe = stoker.videos(actions, 4, clips=2).filter([0, 1, 9])
    command("pack", save(pipe, tmp_path / "clips.json"), tmp_path / "out")
    assert {name.split(".")[1] for name in members(tmp_path / "out")} == {"mp4", "avi", "cls"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", X264),
        ("uneven.mkv", f"{UNEVEN_TIMES} {X264} -output_ts_offset 3"),
        ("uneven.mp4", f"{UNEVEN_TIMES} {X264}"),
        ("bt709_full.mp4", f"{X264} -colorspace bt709 -color_range pc"),
        ("bt2020_10_bits.mp4", f"{X264} -pix_fmt yuv420p10le -colorspace bt2020nc"),
        ("odd.mkv", f"-vf scale=95:63 {X264} -pix_fmt yuv444p"),
        ("grey.mkv", f"{X264} -pix_fmt gray"),
        ("b_frames.avi", "-c:v mpeg4 -q:v 2 -bf 2"),
    ],
)
def test_reencoding_keeps_every_frame_with_its_time_and_colours(command, tmp_path, name, options):
    path = encode(tmp_path / "in" / name, options, frames=37)
    packed = repacked(command, path, "--quality", 100)
    wanted = stoker.read_video(path)
    got = Reference(packed).rgb(slice(None))
    assert_same_frames(got, wanted, least=35)
    assert np.abs((got - wanted).mean((0, 1, 2))).max() < 1
    assert np.abs(stoker.read_video(packed) - got).max() <= 1
    before, after = stoker.video_info(path), stoker.video_info(packed)
    assert np.allclose(after.timestamps, before.timestamps, rtol=0, atol=1e-9)
    assert after.seconds == pytest.approx(before.seconds, abs=0.0011)  # Matroska rounds to 1 ms
    assert not after.surveyed


@pytest.mark.parametrize(
    ("frames", "interval"), [(1, 16), (2, 16), (17, 16), (18, 16), (9, 1), (20, 3), (70, 32)]
)
def test_the_keyframe_interval(command, tmp_path, frames, interval):
    path = encode(tmp_path / "in/a.mp4", X264, frames=frames)
    packed = repacked(command, path, "--keyframe-interval", interval)
    whole = stoker.read_video(packed)
    assert_same_frames(whole, stoker.read_video(path))
    for frame in reversed(range(frames)):
        assert np.array_equal(stoker.read_video(packed, [frame])[0], whole[frame])
    info = stoker.video_info(packed)
    assert info.keyframes.tolist() == list(range(0, frames, interval))
    assert not info.surveyed


def test_frames_that_share_a_time_both_stay(command, tmp_path):
    whole = encode(tmp_path / "whole.mkv", f"{X264} -bf 0", frames=12)
    (tmp_path / "in").mkdir()
    path = tmp_path / "in/a.mkv"
    ffmpeg("-i {} -c copy -bsf:v setts=ts=floor(N/2)*100 {}", whole, path)
    times = stoker.video_info(path).timestamps
    assert times[0] == times[1]
    packed = repacked(command, path, "--quality", 90)
    assert_same_frames(stoker.read_video(packed), stoker.read_video(path))
    assert np.allclose(stoker.video_info(packed).timestamps, times, rtol=0, atol=2e-6)


def test_a_rotated_video_is_stored_upright_resized_and_silent(command, tmp_path):
    flat = encode(tmp_path / "flat.mp4", X264, frames=10, size="160x90")
    (tmp_path / "in").mkdir()
    path = tmp_path / "in/a.mp4"
    turn = "-display_rotation 90 -i {}" if b"display_rotation" in ffmpeg("-h full") else "-i {}"
    tag = "-metadata:s:v rotate=90" * (turn == "-i {}")
    ffmpeg(f"{turn} -f lavfi -i sine=d=0.4 -c:v copy {tag} {{}}", flat, path)
    packed = repacked(command, path, "--resize", 48, "--quality", 100)
    # In grey, since the pattern's colours are finer than 4:2:0 can hold at this size.
    wanted = [ops.Resize((86, 48))(frame) for frame in stoker.read_video(path, color="gray")]
    assert_same_frames(stoker.read_video(packed, exif=False, color="gray"), np.stack(wanted))
    assert b"mp4a" in path.read_bytes()
    assert b"mp4a" not in packed.read_bytes()


def test_higher_quality_is_larger_and_closer(command, tmp_path):
    path = encode(tmp_path / "in/a.mp4", X264, frames=20)
    figures = []
    for quality in (30, 75, 100):
        packed = repacked(command, path, "--quality", quality, "--overwrite")
        figures.append([packed.stat().st_size, psnr(*map(stoker.read_video, (packed, path)))])
    assert (np.diff(figures, axis=0) > 0).all()


def test_without_x264_it_writes_mpeg4_and_says_so(tmp_path, caplog):
    path = encode(tmp_path / "in/a.mkv", f"-s 95x63 {UNEVEN_TIMES} {X264} -pix_fmt yuv444p")
    packer = VideoPacker(stoker.videos(path.parent, 2), "tar", 10**8, quality=100, encoder="mpeg4")
    packer.pack(tmp_path / "out", 1, False)
    (content,) = members(tmp_path / "out").values()
    assert "no x264" in caplog.text
    assert stoker.video_info(content).codec == "mpeg4"
    assert_same_frames(stoker.read_video(content), stoker.read_video(path), least=24)
    assert np.allclose(*(stoker.video_info(each).timestamps for each in (content, path)))


@pytest.mark.parametrize("fault", ["cut", "damaged", "text"])
def test_a_bad_file_stops_the_run_or_is_named(command, caplog, tmp_path, fault):
    good = encode(tmp_path / "in/good.mp4", f"{X264} -movflags faststart")
    content = bytearray(good.read_bytes())
    offset, size = packets(good)[25]
    content[offset + 8 : offset + size] = bytes(size - 8)
    bad = {"cut": content[:offset], "damaged": content, "text": b"Not found"}[fault]
    (tmp_path / "in/bad.mp4").write_bytes(bad)
    source = save(stoker.videos(tmp_path / "in", 2), tmp_path / "clips.json")
    with pytest.raises(SystemExit, match=r"(?s)bad\.mp4: .*--skip-bad"):
        command("pack", source, tmp_path / "out", "--resize", 32)
    assert not (tmp_path / "out").exists()
    command("pack", source, tmp_path / "out", "--resize", 32, "--skip-bad")
    assert caplog.text.count("bad.mp4") == 1
    (content,) = members(tmp_path / "out").values()
    assert stoker.video_info(content).frames == 48


def test_the_shards_do_not_depend_on_the_threads(command, actions, tmp_path):
    source = save(stoker.videos(actions, 4), tmp_path / "clips.json")
    for threads in (1, 3):
        options = ["--resize", 32, "--threads", threads, "--shard-size", "20KB", "--json"]
        figures = json.loads(command("pack", source, tmp_path / str(threads), *options))
        assert figures["shards"] > 1
    assert members(tmp_path / "1") == members(tmp_path / "3")


def test_what_cannot_be_kept_is_refused(command, actions, pets, tmp_path):
    clips = stoker.videos(actions, 4)
    cases = {
        "before map": (clips.map(ops.CenterCrop(8)), []),
        "depth=16": (stoker.videos(actions, 4, depth=16), ["--resize", 32]),
        "before concat": (stoker.concat([clips, clips]), []),
        "drop --keyframe-interval": (stoker.image_folder(pets), ["--keyframe-interval", 4]),
    }
    for cause, (pipe, options) in cases.items():
        with pytest.raises(SystemExit, match=cause):
            command("pack", save(pipe, tmp_path / "job.json"), tmp_path / "out", *options)


@pytest.mark.parametrize("form", ["tar", "tfrecord"])
def test_a_packed_table_gives_the_same_clips_and_fields(command, actions, tmp_path, form):
    rows = [f"{path},{path.parent.name},0.5,clip {path.stem}" for path in actions.glob("*/*")]
    (tmp_path / "rows.csv").write_text("\n".join(["path,label,begin,caption", *rows]))
    choice = {"frames": 4, "stride": 3, "sampling": "uniform", "start": "begin"}
    source = stoker.videos(tmp_path / "rows.csv", columns=["caption"], **choice)
    said = command("pack", save(source, tmp_path / "job.json"), tmp_path / "out", "--format", form)
    assert "start=" not in said
    packed = stoker.videos(tmp_path / "out", **{**choice, "start": None})
    assert packed.classes == source.classes
    before, after = (
        {
            caption: [each.tolist() for each in rest]
            for caption, *rest in pipe.select("caption", "clip", "label", "timestamps")
        }
        for pipe in (source, packed)
    )
    assert len(before) == 5
    assert after == before


def test_rows_that_share_a_file_are_pointed_out(command, caplog, actions, tmp_path):
    rows = "".join(f"{actions}/run/a.mp4,{begin},run\n" for begin in (0, 1))
    (tmp_path / "rows.csv").write_text(f"path,begin,label\n{rows}")
    source = stoker.videos(tmp_path / "rows.csv", 2, start="begin")
    command("pack", save(source, tmp_path / "job.json"), tmp_path / "out")
    assert "2 rows name 1 file" in caplog.text


@pytest.mark.parametrize("options", [("--format", "tfrecord"), ("--resize", 16)])
def test_packed_segments_keep_their_times_and_their_side_of_a_split(
    command, actions, tmp_path, options
):
    paths = sorted(actions.glob("*/*"))[:2]
    rows = [f"{x},0:00.{t},0.{t + 2},{n}" for n, x in enumerate(paths) for t in (0, 2, 4, 6)]
    (tmp_path / "rows.csv").write_text("\n".join(["path,start,end,label", *rows]))
    command("pack", tmp_path / "rows.csv", tmp_path / "out", *options)
    command("pack", tmp_path / "out", tmp_path / "again")

    def stretches(path):
        clips = stoker.videos(path, 2, sampling="spread").select("label", "frame_numbers")
        return sorted((int(label), *numbers.tolist()) for label, numbers in clips)

    assert len(set(stretches(tmp_path / "rows.csv"))) == 8
    for out in tmp_path / "out", tmp_path / "again":
        assert stretches(out) == stretches(tmp_path / "rows.csv")
        for seed in range(3):
            for part in stoker.open(out).split(0.5, seed=seed):
                assert len({int(label) for _, label in part}) == 1


def test_a_stopped_run_keeps_its_finished_shards(actions, tmp_path, monkeypatch):
    def pack(name, quality=75):
        packer = VideoPacker(stoker.videos(actions, 2), "tar", 1, quality=quality)
        return packer.pack(tmp_path / name, 2, False)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("stoker._tools.pack.write_manifest", interrupt)
        pack("out")
    with pytest.raises(stoker.ReadError, match="other data or options"):
        pack("out", quality=50)
    assert (pack("out")["resumed"], pack("fresh")["resumed"]) == (5, 0)
    assert members(tmp_path / "out") == members(tmp_path / "fresh")
