"""Saves the same videos and labels in each of the forms that data sets come in."""

import gzip
import json
import shutil
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from records.shard_files import tar_bytes
from video_files import encode

import stoker
from stoker._io.shards import encode_record

CLASSES = ["air drumming", "bowling"]
LABELS = [0, 0, 1, 1]
NAMES = [f"{CLASSES[label]}/v {number}.mp4" for number, label in enumerate(LABELS)]
FRAMES = 240


def copy_videos(videos, folder):
    for name, video in zip(NAMES, videos, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, folder / name)
    return folder


def text_file(name, header, row):
    def save(videos, folder):
        rows = (row.format(name=each, label=n) for each, n in zip(NAMES, LABELS, strict=True))
        (copy_videos(videos, folder) / name).write_text(header + "\n".join(rows) + "\n")
        return "" if name.startswith("metadata") else name

    return save


def zip_file(compression):
    def save(videos, folder):
        with zipfile.ZipFile(folder / "videos.zip", "w", compression) as archive:
            for name, video in zip(NAMES, videos, strict=True):
                archive.write(video, name)
        return "videos.zip"

    return save


def tar_file(name, pack=bytes):
    def save(videos, folder):
        members = [
            (f"{number:04}.{ending}", content)
            for number, (video, label) in enumerate(zip(videos, LABELS, strict=True))
            for ending, content in [
                ("cls", b"%d" % label),
                ("mov" if number == 3 else "mp4", video.read_bytes()),
                ("txt", b"caption %d" % number),
            ]
        ]
        (folder / name).write_bytes(pack(tar_bytes(members, tarfile.PAX_FORMAT)))
        return name

    return save


def tfrecord_file(videos, folder):
    pairs = zip(videos, LABELS, strict=True)
    records = (encode_record({"data": video.read_bytes(), "label": n}) for video, n in pairs)
    (folder / "videos.tfrecord").write_bytes(b"".join(records))
    return "videos.tfrecord"


def with_video_feature(cells):
    features = {"content": {"_type": "Video"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    type = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    return pa.table({"label": LABELS, "content": pa.array(cells, type)}, metadata=metadata)


def parquet_file(cell, **options):
    def save(videos, folder):
        contents = [video.read_bytes() for video in videos]
        if cell == "bytes":
            table = pa.table({"label": LABELS, "video": contents})
        elif cell == "feature":
            table = with_video_feature([{"bytes": each, "path": "v.mp4"} for each in contents])
        else:
            copy_videos(videos, folder)
            table = pa.table({"label": LABELS, "clip_path": NAMES})
            if cell == "feature of paths":
                table = with_video_feature([{"path": name} for name in NAMES])
        pq.write_table(table, folder / "videos.parquet", **options)
        return "videos.parquet"

    return save


def arrow_file(videos, folder):
    table = with_video_feature([{"bytes": video.read_bytes()} for video in videos])
    with pa.ipc.new_stream(str(folder / "videos.arrow"), table.schema) as writer:
        writer.write_table(table)
    return "videos.arrow"


def class_folders(videos, folder):
    copy_videos(videos, folder)
    return ""


# Each saves in a folder, and returns the path to open below it.
IN_RANGES = {
    "folder": class_folders,
    "zip": zip_file(zipfile.ZIP_STORED),
    "csv": text_file("train.csv", "label,video\n", "{label},{name}"),
    "tsv": text_file("train.tsv", "where\tlabel\n", "{name}\t{label}"),
    "jsonl": text_file("train.jsonl", "", '{{"path": "{name}", "label": {label}}}'),
    "kinetics list": text_file("train.csv", "", "{name} {label}"),
    "list with commas": text_file("train.txt", "", "{name},{label}"),
    "videofolder": text_file("metadata.csv", "file_name,label\n", "{name},{label}"),
    "tar": tar_file("videos.tar"),
    "parquet": parquet_file("bytes", compression="none"),
    "parquet of paths": parquet_file("paths"),
    "feature": parquet_file("feature", compression="none", use_dictionary=False, row_group_size=3),
    "feature of paths": parquet_file("feature of paths"),
    "arrow": arrow_file,
}
WHOLE = {
    "deflated zip": zip_file(zipfile.ZIP_DEFLATED),
    "tar.gz": tar_file("videos.tar.gz", lambda content: gzip.compress(content, 1)),
    "tfrecord": tfrecord_file,
    "snappy parquet": parquet_file("bytes"),
    "snappy feature": parquet_file("feature"),
}
FORMS = IN_RANGES | WHOLE


def samples(pipeline, *fields, **options):
    with pipeline.select(*fields).loader(**{"threads": 0, **options}) as loader:
        return [[np.array(value) for value in sample] for sample in loader]


def values(pipeline, field, **options):
    return [value.tolist() for (value,) in samples(pipeline, field, **options)]


def checked_epoch(pipeline, videos, **options):
    """Each clip's video and first frame. Its pixels and its label must be that video's."""
    found = []
    for clip, label, video, numbers in samples(
        pipeline, "clip", "label", "video", "frame_numbers", **options
    ):
        assert np.array_equal(clip, stoker.read_video(videos[video], frames=numbers))
        assert label == LABELS[video]
        found.append((int(video), int(numbers[0])))
    return found


@pytest.fixture(scope="session")
def four_videos(tmp_path_factory):
    """Noise, so that a clip's few packets are a small share of each file."""
    folder = tmp_path_factory.mktemp("four_videos")
    options = "-vf noise=alls=60:allf=t:all_seed={} -c:v libx264 -preset ultrafast -g 6 -qp 16"
    return [
        encode(folder / f"{number}.mp4", options.format(number), frames=FRAMES, size="64x48")
        for number in range(len(LABELS))
    ]
