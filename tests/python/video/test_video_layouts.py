"""Video data sets as they are published keep their labels, splits and segments."""

import json
import shutil

import pyarrow.parquet
import pytest
from records.shard_files import encode_record, png, tar_bytes
from video_data import four_videos, values  # noqa: F401

import stoker


@pytest.fixture
def put(four_videos, tmp_path, monkeypatch):  # noqa: F811
    """Writes a text, bytes, or by default a video of ten seconds, in the working folder."""
    monkeypatch.chdir(tmp_path)

    def save(name, content=None):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            shutil.copy(four_videos[0], path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    return save


def labelled(clips):
    """Each file's name with its class's, after decoding it."""
    rows = clips.select("clip", "path", "label")
    return [(path.rpartition("/")[2], clips.classes[label]) for _, path, label in rows]


def test_a_test_table_that_lacks_a_class_has_the_training_tables_labels(put, caplog):
    put("a.mp4")
    put("train.csv", "video_name,tag\na.mp4,bike\na.mp4,run\na.mp4,walk\n")
    put("test.csv", "video_name,tag\na.mp4,walk\na.mp4,dive\n")
    put("train.txt", "a.mp4 bike\na.mp4 walk\n")
    put("val.txt", "a.mp4 walk\n")
    test = stoker.videos("test.csv", 2)
    assert (test.classes, values(test, "label")) == (["bike", "run", "walk", "dive"], [2, 3])
    assert "from 3 on: dive" in caplog.text
    assert values(stoker.open("val.txt"), "label") == [1]


def test_a_split_column_chooses_the_rows(put):
    for name in "abcd":
        put(f"{name}.mp4")
    put("all.csv", "video,label,Split\na.mp4,x,train\nb.mp4,y,val\nc.mp4,y,Train\nd.mp4,,test\n")
    assert labelled(stoker.open("all.csv")) == [("a.mp4", "x"), ("c.mp4", "y")]
    assert values(stoker.open("all.csv", split="validation"), "label") == [1]
    assert values(stoker.videos("all.csv", 2, split="test", labels=False), "path") == ["d.mp4"]
    assert len(stoker.videos("all.csv", 2, columns="split", labels=False)) == 4
    with pytest.raises(stoker.ArgumentError, match="of test, train, val"):
        stoker.videos("all.csv", 2, split="extra")


def test_open_keeps_the_splits_of_parquet_and_of_a_pattern_apart(put):
    put("a.mp4")
    put("part-0.csv", "video,split\na.mp4,train\n")
    put("part-1.csv", "video,split\na.mp4,test\na.mp4,train\n")
    rows = {"video": ["a.mp4"] * 3, "split": ["train", "test", "train"]}
    pyarrow.parquet.write_table(pyarrow.table(rows), "all.parquet")
    for path in "part-*.csv", "all.parquet":
        assert len(stoker.open(path)) == 2
        assert len(stoker.open(path, split="test")) == 1


def test_each_tables_videos_are_found_in_the_folder_of_its_name(put):
    for split in "train", "test":
        put(f"{split}/0.mp4")
        put(f"{split}.csv", "video_name,tag\n0.mp4,run\n")
    put("videos/0.mp4")
    for split in "train", "test":
        assert values(stoker.open(f"{split}.csv"), "path") == [f"{split}/0.mp4"]


def test_a_split_is_never_ignored(put):
    put("flat/a.mp4")
    put("flat/b.mp4")
    put("plain.csv", "video\nflat/a.mp4\n")
    for path in "flat", "plain.csv":
        with pytest.raises(stoker.ArgumentError, match="split"):
            stoker.videos(path, 2, split="test")
    put("flat/metadata.csv", "file_name,split\na.mp4,train\nb.mp4,test\n")
    with pytest.raises(stoker.ArgumentError, match=r"filter\(split="):
        stoker.videos("flat", 2)
    assert len(stoker.videos(stoker.huggingface("flat").filter(split="train"), 2)) == 1


def test_ucf101s_lists_take_given_classes_by_name(put):
    put("classInd.txt", "1 b\n2 a\n")
    put("trainlist01.txt", "b/0.avi 1\n")
    put("testlist01.txt", "b/0.avi\n")
    for name in "trainlist01.txt", "testlist01.txt":
        assert values(stoker.videos(name, 2, classes=["c", "a", "b"]), "label") == [2]


def test_hmdb51s_numbers_are_splits_and_not_labels(put):
    for name, marks in ("run", (1, 0, 1)), ("wave", (0, 2, 1)):
        for number in 1, 2:
            rows = "".join(f"#{i}_[{name}].avi {mark} \n" for i, mark in enumerate(marks))
            put(f"splits/{name}_test_split{number}.txt", rows)
        for i in range(3):
            put(f"hmdb/{name}/#{i}_[{name}].avi")
    train, test = (
        stoker.open("splits/*_split1.txt", root="hmdb", split=x) for x in ("train", "test")
    )
    assert values(train, "label") == [0, 0, 1]
    assert (labelled(test), values(test, "label")) == ([("#1_[wave].avi", "wave")], [1])
    with pytest.raises(stoker.ArgumentError, match="overlap"):
        stoker.videos("splits/*.txt", 2, root="hmdb")


@pytest.mark.parametrize("name", ["007_000003_000013", "air drumming/007_000003_000013", "007"])
def test_kinetics_files_are_found_and_are_not_cut_again(put, name):
    put(f"train/{name}.mp4")
    put(
        "annotations/train.csv",
        "label,youtube_id,time_start,time_end,split\nair drumming,007,3,13,train\n",
    )
    clips = stoker.videos("annotations/train.csv", 2, sampling="windows")
    assert values(clips, "start")[0] == 0
    assert labelled(clips.take(1)) == [(f"{name.rpartition('/')[2]}.mp4", "air drumming")]
    if "_" in name:
        with pytest.raises(stoker.ArgumentError, match="cut to its times already"):
            stoker.videos("annotations/train.csv", 2, start="time_start", end="time_end")


def test_something_somethings_class_is_its_template(put):
    put("webm/12.webm")
    row = {"id": "12", "label": "holding a cup", "template": "Holding [something]"}
    put("labels/validation.json", json.dumps([row | {"placeholders": ["a cup"]}]))
    put("labels/labels.json", json.dumps({"Holding something": "1", "Waving": "0"}))
    clips = stoker.videos("labels/validation.json", 2, root="webm")
    assert (labelled(clips), values(clips, "label")) == ([("12.webm", "Holding something")], [1])


def test_paths_are_made_of_columns_and_errors_say_how(put, caplog):
    put("001/0007.mp4")
    put("rows.csv", "page,videoid\n001,7\n")
    assert values(stoker.open("rows.csv", field="{page}/{videoid:04d}.mp4"), "path") == [
        "001/0007.mp4"
    ]
    put("info.json", json.dumps({"info": {}, "sentences": [{"video_id": "a"}]}))
    for path, field, advice in (
        ("rows.csv", None, 'field="{videoid}.mp4"'),
        ("rows.csv", "{id}.mp4", "no column 'id'"),
        ("rows.csv", "{page.mp4", "cannot be filled in"),
        ("info.json", None, "'sentences'"),
    ):
        with pytest.raises(stoker.ArgumentError, match=advice):
            stoker.videos(path, 2, field=field)
    stoker.videos("rows.csv", 2, field="{videoid}.mp4")
    assert "such as 7.mp4. Pass root=" in caplog.text


@pytest.mark.parametrize(
    ("table", "options", "starts"),
    [
        ("video,start,end\na.mp4,1,2\na.mp4,3,4", {}, [24, 72]),
        ("video,Start Time,stop_time\na.mp4,0:02,0:03", {}, [48]),
        ("video,start time,end time\na.mp4,100,110", {}, [0]),
        ("video,start,end\na.mp4,1,2", {"start": 0}, [0]),
        ("video,start,end\na.mp4,1,2", {"columns": ["start", "end"]}, [0]),
    ],
)
def test_times_are_used_where_they_are_stretches_of_the_files(put, table, options, starts):
    put("a.mp4")
    put("rows.csv", table)
    clips = stoker.videos("rows.csv", 24, sampling="windows", **options).take(len(starts))
    assert [numbers[0] for numbers in values(clips, "frame_numbers")] == starts


def test_frame_numbers_are_not_taken_for_seconds(put):
    put("a.mp4")
    put("rows.csv", "video,start_frame,end_frame\na.mp4,0,5\na.mp4,5,9\n")
    for options in {}, {"start": "start_frame"}:
        with pytest.raises(stoker.ArgumentError, match="seconds"):
            stoker.videos("rows.csv", 2, **options)


def test_a_text_file_beside_each_video_is_its_caption(put):
    for name in "run/a", "walk/b":
        put(f"clips/{name}.mp4")
        put(f"clips/{name}.txt", f"about {name}\r\n")
    for clips in stoker.open("clips"), stoker.videos("clips", 2, captions=".txt").cache():
        assert [(int(n), text) for _, n, text in clips] == [(0, "about run/a"), (1, "about walk/b")]
    assert values(stoker.videos("clips/walk", 2, captions=".txt"), "caption") == ["about walk/b"]


def test_images_stay_images_beside_videos(put, four_videos, caplog):  # noqa: F811
    for name in "ab":
        put(f"photos/cat/{name}.mov")
        put(f"photos/cat/{name}.png", png(0))
    assert stoker.open("photos").fields["image"] == "image"
    assert "--frames" in caplog.text
    assert "clip" in stoker.open("photos", frames=2).fields
    put("both.tar", tar_bytes([("0.mp4", four_videos[0].read_bytes()), ("0.png", png(0))]))
    assert stoker.open("both.tar").to_json() == stoker.tar_shards("both.tar").to_json()
    put("both.tfrecord", encode_record({"a": four_videos[0].read_bytes(), "image": png(0)}))
    assert "clip" not in stoker.open("both.tfrecord").fields
    put("ids.csv", "image,video\nphotos/cat/a,photos/cat/a.mov\n")
    assert values(stoker.open("ids.csv", suffix=".png"), "path") == ["photos/cat/a.png"]
