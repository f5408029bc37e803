"""check, index, bench and preview on videos."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from video.video_files import encode, ffmpeg, packets

import stoker
from stoker import ops
from stoker._tools.video.groups import clip_cost

X264 = "-c:v libx264 -preset veryfast -sc_threshold 0 -movflags faststart"


@pytest.fixture(scope="module")
def actions(tmp_path_factory):
    root = tmp_path_factory.mktemp("actions")
    encode(root / "run/a.mp4", f"{X264} -g 100", frames=100)
    encode(root / "run/b.webm", "-c:v libvpx-vp9 -cpu-used 5 -g 10", 20, "64x48", rate=10)
    encode(root / "sit/c.avi", "-c:v mpeg4 -g 10", frames=40)
    return root


def failing(command, capsys, *arguments):
    with pytest.raises(SystemExit, match="1"):
        command(*arguments, "--json")
    return json.loads(capsys.readouterr().out)


def test_check_describes_the_videos(command, actions):
    report = json.loads(command("check", actions, "--stride", 4, "--json"))
    (summary,) = report["sources"]
    assert (summary["samples"], summary["classes"]) == (3, {"run": 2, "sit": 1})
    assert summary["sizes"]["width"] == {"min": 64, "median": 96, "max": 96}
    videos = summary["videos"]
    assert videos["frames"] == {"min": 20, "median": 40, "max": 100}
    assert videos["fps"] == {"min": 10, "median": 24, "max": 24}
    assert videos["codecs"] == {"h264": 1, "vp9": 1, "mpeg4": 1}
    assert videos["keyframe_distance"] == pytest.approx((100 * 100 + 60 * 10) / 160, abs=0.1)
    assert videos["too_short"] == [str(actions / "run/b.webm")]
    assert "stoker pack" in command("check", actions)


def test_check_finds_faults_wherever_they_are(command, capsys, actions, tmp_path):
    good = encode(tmp_path / "run/good.mp4", f"{X264} -g 10 -bf 0", frames=100)
    content, (offset, size) = bytearray(good.read_bytes()), packets(good)[97]
    (tmp_path / "run/cut.mp4").write_bytes(content[:offset])
    content[offset + 8 : offset + size] = bytes(size - 8)
    (tmp_path / "run/damaged.mp4").write_bytes(content)
    (tmp_path / "sit").mkdir()
    ffmpeg("-i {} -c copy {}", good, tmp_path / "sit/copy.mkv")
    ffmpeg("-i {} -c copy -frames:v 99 {}", good, tmp_path / "sit/shorter.mkv")
    (summary,) = failing(command, capsys, "check", tmp_path)["sources"]
    cut, damaged = (each["error"] for each in summary["bad"])
    assert "cut.mp4: frame 97 cannot be read, as the file is cut short" in cut
    assert "damaged.mp4: frame 97" in damaged
    assert summary["label_conflicts"] == [[str(good), str(tmp_path / "sit/copy.mkv")]]


def test_check_finds_a_packed_copy_in_both_sources(command, capsys, actions, tmp_path):
    command("pack", actions, tmp_path / "out")
    report = failing(command, capsys, "check", actions, tmp_path / "out")
    assert (len(report["leaks"]), report["label_mismatches"]) == (3, [])


def test_check_tells_stretches_of_one_video_apart(command, actions, tmp_path):
    video = actions / "run/a.mp4"
    rows = f"video,begin,stop,label\n{video},0,1,up\n{video},1,2,down\n{video},1,2,down\n"
    (tmp_path / "rows.csv").write_text(rows)
    pipe = stoker.videos(tmp_path / "rows.csv", 4, start="begin", end="stop", clips=2)
    (tmp_path / "job.json").write_text(pipe.to_json())
    (summary,) = json.loads(command("check", tmp_path / "job.json", "--json"))["sources"]
    assert (summary["samples"], len(summary["duplicates"])) == (3, 1)


def test_index_builds_each_once(command, capsys, actions, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    folder = shutil.copytree(actions, tmp_path / "videos")
    first, second = (json.loads(command("index", folder, "--json")) for _ in range(2))
    assert [(each["indexed"], each["built"]) for each in (first, second)] == [(3, 3), (3, 0)]
    assert first["videos"]["surveyed"] == 1
    assert "Video indexes" in command("cache")
    (folder / "sit/empty.mp4").touch()
    assert "empty.mp4" in failing(command, capsys, "index", folder)["first_unreadable"]


def test_index_says_when_the_cache_keeps_nothing(command, actions, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "file/cache"))
    with pytest.raises(SystemExit, match="STOKER_CACHE_DIR"):
        command("index", shutil.copytree(actions, tmp_path / "videos"))


def test_the_decoded_frames_are_counted(tmp_path):
    """The clip in the middle of 100 frames is 35, 39 ... 63."""
    costs = {}
    for name, options in {"long": "-g 100 -bf 0", "intra": "-g 1", "ten": "-g 10 -bf 0"}.items():
        path = encode(tmp_path / name / "a.mp4", f"{X264} {options}", frames=100)
        costs[name] = clip_cost(stoker.videos(path.parent, 8, stride=4, sampling="uniform"))
    assert [each.decoded_per_frame * 8 for each in costs.values()] == [64, 8, 10 + 8 + 10 + 4]
    assert [each.has_long_groups for each in costs.values()] == [True, False, False]
    assert not clip_cost(stoker.videos(tmp_path / "long", 8, sampling="windows")).has_long_groups


def test_bench_counts_clips_and_packing_leaves_little_to_decode(command, actions, tmp_path):
    command("pack", actions / "run/a.mp4", tmp_path / "out", "--keyframe-interval", 16)
    options = ["--seconds", 0.01, "--json"]
    before, after = (
        json.loads(command("bench", source, *options))
        for source in (actions / "run/a.mp4", tmp_path / "out")
    )
    assert before["unit"] == "clips"
    assert after["video"]["keyframe_distance"] == pytest.approx(16, abs=1)
    assert 1 < after["video"]["decoded_per_frame"] < 1.5
    gain = before["video"]["decoded_per_frame"] / after["video"]["decoded_per_frame"]
    assert before["video"]["packed_gain"] == pytest.approx(gain, rel=0.05)
    assert "clips a second" in command("bench", actions, "--seconds", 0.01, "--color", "gray")


def test_preview_shows_the_frames_before_and_after_the_ops(actions):
    clips = stoker.videos(actions / "run/a.mp4", 3, stride=5)
    ((numbers,),) = clips.select(["frame_numbers"]).loader(framework="numpy")
    pixels = clips.map(ops.HorizontalFlip(1), ops.Normalize.imagenet()).preview(1).pixels
    for column, frame in enumerate(stoker.read_video(actions / "run/a.mp4", numbers)):
        before, after = (pixels[top : top + 64, 97 * column :][:, :96] for top in (0, 65))
        assert np.array_equal(before[16:], frame[16:])  # Its number is in the corner.
        assert np.array_equal(after, frame[:, ::-1])
    assert clips.preview(1).pixels.shape[0] == pixels.shape[0] - 65


def test_the_clip_options_reach_the_source(command, actions, pets, tmp_path):
    def shown(*options):
        command("preview", *options, "--count", 1, "-o", tmp_path / "grid.png")
        return np.asarray(Image.open(tmp_path / "grid.png"))

    video = actions / "run/a.mp4"
    assert np.array_equal(shown(video), shown(video, "--frames", 8, "--stride", 4))
    assert not np.array_equal(shown(video), shown(video, "--stride", 1))
    assert shown(video, "--frames", 2, "--sampling", "spread").shape[1] == 2 * 161 - 1
    (tmp_path / "job.json").write_text(stoker.videos(actions, 3).to_json())
    assert shown(video, "--pipeline", tmp_path / "job.json").shape[1] == 3 * 97 - 1
    with pytest.raises(SystemExit, match="drop --frames"):
        shown("--pipeline", tmp_path / "job.json", "--frames", 2)
    with pytest.raises(SystemExit, match="no videos here"):
        shown(pets, "--frames", 2)


def test_statistics_are_those_of_the_clips(actions):
    clips = stoker.videos(actions, 4, sampling="uniform")
    pixels = np.concatenate([clip.reshape(-1, 3) for clip, _ in clips.loader(framework="numpy")])
    assert np.allclose(clips.statistics(), [pixels.mean(0), pixels.std(0)])


def test_check_compares_the_splits_of_one_table(command, capsys, actions, tmp_path):
    rows = "".join(f"{actions}/run/a.mp4,run,{split}\n" for split in ("train", "train", "test"))
    (tmp_path / "all.csv").write_text(f"video,label,split\n{rows}")
    splits = ("--split", "train", "--split", "test")
    report = failing(command, capsys, "check", tmp_path / "all.csv", *splits)
    assert [source["samples"] for source in report["sources"]] == [2, 1]
