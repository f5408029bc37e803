"""Videos in tables, shards and Parquet give the clips that their files give."""

import json
import pickle
import re
import zipfile

import numpy as np
import pytest
from records.shard_files import png, tar_bytes
from video_data import (
    CLASSES,
    FORMS,
    LABELS,
    NAMES,
    checked_epoch,
    copy_videos,
    four_videos,  # noqa: F401
    samples,
    values,
)

import stoker
from stoker import ops


@pytest.fixture
def videos(four_videos):  # noqa: F811
    return four_videos


@pytest.fixture
def folder(videos, tmp_path):
    return copy_videos(videos, tmp_path / "videos")


def saved(form, videos, tmp_path):
    return str(tmp_path / FORMS[form](videos, tmp_path))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_files_frames_and_labels(form, videos, tmp_path):
    path = saved(form, videos, tmp_path)
    clips = stoker.videos(path, 3, stride=2, clips=2)
    epoch = checked_epoch(clips, videos)
    assert [video for video, _ in epoch] == [0, 0, 1, 1, 2, 2, 3, 3]
    clip, label = next(iter(clips.batch(2)))
    assert (clip.shape, label.tolist()) == ((2, 3, 48, 64, 3), [0, 0])
    for copy in stoker.Pipeline.from_json(clips.to_json()), pickle.loads(pickle.dumps(clips)):
        assert checked_epoch(copy, videos) == epoch
    assert repr(clips).startswith("videos(")
    assert stoker.open(path, frames=3, stride=2, clips=2).to_json() == clips.to_json()
    assert len(checked_epoch(stoker.open(path), videos)) == 4
    assert next(iter(stoker.open(path)))[0].shape == (8, 48, 64, 3)


def test_files_by_their_path_by_a_pattern_or_in_a_list(folder):
    paths = [str(folder / name) for name in NAMES]
    assert values(stoker.videos(paths[1], 2), "path") == paths[1:2]
    assert values(stoker.open(paths[1]), "path") == paths[1:2]
    (folder / CLASSES[0] / "notes.txt").write_text("x")
    for clips in stoker.videos(f"{folder}/*/*", 2), stoker.open(f"{folder}/*/*.mp4"):
        assert values(clips, "path") == paths
    assert values(stoker.videos(NAMES[::-1], 2, root=folder), "path") == paths[::-1]
    assert len(stoker.videos(paths[0], 16, sampling="windows")) == 15
    with pytest.raises(stoker.NotFoundError, match=r"typo\.mp4"):
        stoker.videos(folder / "typo.mp4", 2)


def test_a_data_frame_of_paths_or_of_bytes(videos, folder):
    pandas = pytest.importorskip("pandas")
    paths = pandas.DataFrame({"label": LABELS, "video": NAMES})
    assert len(checked_epoch(stoker.videos(paths, 2, root=folder), videos)) == 4
    contents = paths.assign(video=[video.read_bytes() for video in videos])
    assert len(checked_epoch(stoker.videos(contents, 2), videos)) == 4


def test_a_list_of_pairs_or_of_dicts(videos):
    pairs = list(zip(videos, LABELS, strict=True))
    for rows in pairs, [{"label": label, "file": str(path)} for path, label in pairs]:
        assert len(checked_epoch(stoker.videos(rows, 2), videos)) == 4


def test_ucf101s_lists_are_numbered_from_0_by_its_class_list(videos, folder, tmp_path):
    (tmp_path / "classInd.txt").write_text(f"1 {CLASSES[0]}\r\n2 {CLASSES[1]}\r\n3 other\r\n")
    rows = [f"{name} {label + 1}\r\n" for name, label in zip(NAMES, LABELS, strict=True)]
    (tmp_path / "trainlist01.txt").write_text("".join(rows))
    (tmp_path / "testlist01.txt").write_text("\r\n".join(NAMES))
    for name in "trainlist01.txt", "testlist01.txt":
        clips = stoker.videos(tmp_path / name, 2, root=folder)
        assert clips.classes == [*CLASSES, "other"]
        assert len(checked_epoch(clips, videos)) == 4


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("Training videos, 2024\n\n", "{name}  {label} "),
        ("# Each video has a label.\n", "{name}\t{label}"),
        ("path label\n", "{name} {label}"),
        ("\ufeffTraining videos;\n", "{name};{label}"),
        ("", "{label},{name}"),
        ("", '"{name}" {label}'),
        ("sep=;\nlabel;where\n", "{label};{name}"),
        ("caption,label,where\n", "and/or,{label},{name}"),
    ],
)
def test_lists_as_people_write_them(top, row, folder):
    rows = (row.format(name=name, label=n) for name, n in zip(NAMES, LABELS, strict=True))
    (folder / "list.txt").write_text(top + "\n".join(rows))
    clips = stoker.videos(folder / "list.txt", 2)
    assert values(clips, "path") == [str(folder / name) for name in NAMES]
    assert values(clips, "label") == LABELS


def test_a_list_with_more_columns_asks_which_is_the_label(folder):
    (folder / "list.txt").write_text(f"{NAMES[0]} 2 3 7\n{NAMES[1]} 5 6 8\n")
    with pytest.raises(stoker.ArgumentError, match="label=3"):
        stoker.videos(folder / "list.txt", 2)
    clips = stoker.videos(folder / "list.txt", 24, start="column_1", end="column_2")
    assert (values(clips, "label"), values(clips, "start")) == ([7, 8], [48, 120])


@pytest.fixture
def segments(folder):
    rows = [
        f"{'./' * (second % 2)}{name},00:00:{second:02}.00,{second + 1},{label}"
        for name, label in zip(NAMES, LABELS, strict=True)
        for second in range(5)
    ]
    (folder / "segments.csv").write_text("video,start,end,label\n" + "\n".join(rows))
    return folder / "segments.csv"


def test_segments_keep_to_their_times_and_to_one_side_of_a_split(segments):
    clips = stoker.videos(segments, 24, start="start", end="end")
    assert values(clips, "clip_start") == [0, 24, 48, 72, 96] * 4
    assert len(next(iter(clips))) == 2
    by_text = stoker.table(segments, image="label", label=False, columns=["video"])
    for whole in clips, stoker.videos(by_text, 2, field="video"):
        for seed in range(4):
            first, second = (values(part, "path") for part in whole.split(0.5, seed=seed))
            assert len(first) == len(second) == 10
            assert len(set(first)) == len(set(second)) == 2


def test_a_table_of_segments_may_be_split_before_it_becomes_clips(segments):
    segments.write_text(segments.read_text().replace("./", ""))
    for part in stoker.table(segments).split(0.5):
        assert len(set(values(stoker.videos(part, 2), "path"))) == 2


OPENERS = {
    "csv": stoker.table,
    "tar": lambda path: stoker.tar_shards(path, features={"video": "mp4;mov"}),
    "tfrecord": stoker.tfrecords,
    "feature": stoker.huggingface,
    "parquet": stoker.table,
    "videofolder": stoker.huggingface,
    "parquet of paths": stoker.huggingface,
}


@pytest.mark.parametrize("form", OPENERS)
def test_clips_from_an_open_pipeline(form, videos, tmp_path):
    rows = OPENERS[form](saved(form, videos, tmp_path))
    wanted = [stoker.read_video(video, frames=[119]) for video in videos]

    def numbers_of(pipeline):
        clips = stoker.videos(pipeline, 1, sampling="uniform")
        copy = pickle.loads(pickle.dumps(clips))
        assert values(copy, "label") == values(clips, "label")
        found = [[np.array_equal(clip, w) for w in wanted].index(True) for clip, *_ in clips]
        assert values(clips, "label") == [LABELS[number] for number in found]
        return found

    assert numbers_of(rows) == numbers_of(rows.cache(memory="64MB")) == [0, 1, 2, 3]
    assert numbers_of(stoker.concat(rows.filter(label=1), rows.take(1))) == [2, 3, 0]
    assert numbers_of(rows.listed([3, 0])) == [3, 0]
    shuffled = numbers_of(rows.shuffle(3))
    assert shuffled != sorted(shuffled) == [0, 1, 2, 3]
    for step, late in ("batch", rows.batch(2)), ("take", rows.shuffle().take(2)):
        with pytest.raises(stoker.ArgumentError, match=rf"{step}\(\) must come after videos"):
            stoker.videos(late, 1)


@pytest.mark.parametrize("form", OPENERS)
def test_image_ops_on_videos_show_the_right_call(form, videos, tmp_path):
    rows = OPENERS[form](saved(form, videos, tmp_path))
    with pytest.raises(stoker.Error, match=r"stoker\.videos\(\w+, frames=8"):
        next(iter(rows.map(ops.Resize((8, 8)))))


def test_image_sources_on_videos_show_the_right_call(folder):
    for function in stoker.image_folder, stoker.huggingface, lambda path: stoker.clips(path, 2):
        with pytest.raises(stoker.Error, match=re.escape(f'stoker.videos("{folder}", frames=8)')):
            function(folder)
    with pytest.raises(stoker.DecodeError, match=r"stoker\.read_video"):
        stoker.read_image(folder / NAMES[0])


def test_a_tars_videos_stay_bytes_and_its_other_members_are_fields(videos, tmp_path):
    path = saved("tar", videos, tmp_path)
    with stoker.tar_shards(path).take(2).select("mp4").loader() as loader:
        assert [bytes(each) for (each,) in loader] == [each.read_bytes() for each in videos[:2]]
    assert values(stoker.videos(path, 2), "txt") == [f"caption {number}" for number in range(4)]


def test_a_sample_with_several_videos_needs_a_choice(videos, tmp_path):
    left, right = (video.read_bytes() for video in videos[:2])
    members = [("0.left.mp4", left), ("0.png", png(0)), ("0.right.mp4", right)]
    (tmp_path / "stereo.tar").write_bytes(tar_bytes(members))
    with pytest.raises(stoker.ArgumentError, match=r"field=, of left\.mp4, right\.mp4"):
        stoker.videos(tmp_path / "stereo.tar", 1)
    clips = stoker.videos(tmp_path / "stereo.tar", 1, field="right.mp4", sampling="uniform")
    assert np.array_equal(samples(clips, "clip")[0][0], stoker.read_video(right, frames=[119]))


def test_errors_name_the_video_and_the_row(videos, tmp_path):
    table = saved("csv", videos, tmp_path)
    (tmp_path / NAMES[1]).write_bytes(b"no video")
    (tmp_path / NAMES[2]).unlink()
    clips = stoker.videos(table, 2)
    for row in 1, 2:
        with pytest.raises(stoker.Error, match=re.escape(f"{NAMES[row]} (row {row})")):
            values(clips.listed([row]), "clip")
    masked = samples(clips, "clip", "valid", on_error="mask")
    assert [bool(valid) for _, valid in masked] == [True, False, False, True]
    members = [("a.mp4", videos[0].read_bytes()), ("b.mp4", b"no video")]
    (tmp_path / "bad.tar").write_bytes(tar_bytes(members))
    with pytest.raises(stoker.DecodeError, match=r"bad\.tar, record 1 at offset [\d,]+ \(b\)"):
        values(stoker.videos(tmp_path / "bad.tar", 2), "clip")


@pytest.mark.parametrize("form", ["tar", "tfrecord"])
def test_a_cut_shard_loses_only_its_last_video(form, videos, tmp_path):
    path = tmp_path / FORMS[form](videos, tmp_path)
    path.write_bytes(path.read_bytes()[:-100_000])
    clips = stoker.videos(path, 2)
    assert len(checked_epoch(clips.take(3), videos)) == 3
    with pytest.raises(stoker.DecodeError, match=rf"{path.name}, record 3"):
        values(clips, "clip")


def test_a_large_deflated_member_gives_its_frames(videos, tmp_path):
    with zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("v.mp4", videos[0].read_bytes() + b"\0\x10\0\x08free" + bytes(1 << 20))
    clips = stoker.videos(tmp_path / "large.zip", 1, sampling="uniform")
    assert values(clips, "clip") == [stoker.read_video(videos[0], frames=[119]).tolist()]


def test_a_saved_pipeline_notices_a_changed_table(videos, tmp_path):
    table = saved("csv", videos, tmp_path)
    text = stoker.videos(table, 2).split(0.5)[0].to_json()
    description = json.loads(text)
    description["source"]["parts"][0]["source"]["paths"].reverse()
    with pytest.raises(stoker.StateError, match="has changed"):
        stoker.Pipeline.from_json(description)
    assert len(stoker.Pipeline.from_json(description, allow_changed_data=True)) == 2
