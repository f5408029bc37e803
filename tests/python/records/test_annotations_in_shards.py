"""Masks and boxes in shards move with the image, and a saved pipeline notices other content."""

import io
import json
import pickle

import numpy as np
import pytest
from PIL import Image
from shard_files import image_members, image_records, png, tar_bytes, write

import stoker
from stoker import ops
from stoker._io.shards import encode_record

MASK = np.tri(4, dtype=np.uint8)


def encoded(pixels, format):
    file = io.BytesIO()
    if format == "NPY":
        np.save(file, pixels)
    else:
        Image.fromarray(pixels).save(file, format)
    return file.getvalue()


def test_a_members_ending_does_not_hide_its_kind(tmp_path):
    members = {
        "0.png": png(0),
        "0.seg.png": encoded(MASK, "PNG"),
        "0.boxes.npy": encoded(np.array([[0, 0, 1, 1], [3, 0, 4, 4]]), "NPY"),
        "0.labels.npy": encoded(np.array([7, 8]), "NPY"),
    }
    names = ["seg.png", "boxes.npy", "labels.npy"]
    pipe = stoker.tar_shards(
        write(tmp_path / "0.tar", [tar_bytes(members.items())]), features=names
    )
    work = ops.HorizontalFlip(1), ops.FixedCrop(0, 0, 4, 2)
    ((mask, boxes, labels),) = pipe.map(*work).select(*names)
    np.testing.assert_array_equal(mask, MASK[:, :1:-1])
    assert (boxes.tolist(), labels.tolist()) == ([[0, 0, 1, 4]], [8])


def test_a_list_of_mask_files_is_not_left_behind(tmp_path):
    record = encode_record({"image": [png(0)], "image/object/mask": [encoded(MASK, "PNG")] * 2})
    pipe = stoker.tfrecords(write(tmp_path / "0.tfrecord", [record]), features="*")
    with pytest.raises(stoker.ShapeError, match="holds an image file"):
        list(pipe.map(ops.HorizontalFlip()))


def test_every_source_refuses_a_jpeg_mask(tmp_path):
    image, mask = png(0), encoded(MASK * 255, "JPEG")
    tar = write(tmp_path / "0.tar", [tar_bytes([("0.png", image), ("0.mask.jpg", mask)])])
    records = write(tmp_path / "0.tfrecord", [encode_record({"image": [image], "mask": [mask]})])
    files = {"image": [str(write(tmp_path / "0.png", [image]))]}
    files["mask"] = [str(write(tmp_path / "mask.jpg", [mask]))]
    for open_source in (
        lambda: stoker.tar_shards(tar, features="*"),
        lambda: stoker.tfrecords(records, features="*"),
        lambda: stoker.arrays(image=[image], mask=[mask]),
        lambda: stoker.from_dataset([{"image": image, "mask": mask}]),
        lambda: stoker.table(files, columns=["mask"], kinds={"mask": "mask"}),
    ):
        with pytest.raises(stoker.ArgumentError, match="palette="):
            list(open_source())
    (sample,) = stoker.tfrecords(records, features="*", kinds={"mask": "mask"})
    np.testing.assert_array_equal(sample.mask, Image.open(io.BytesIO(mask)))


def test_a_class_number_may_be_written_as_a_float(tmp_path):
    tar = write(tmp_path / "0.tar", [tar_bytes([("0.cls", b"3.0\r\n"), ("1.cls", b"3.05")])])
    samples = iter(stoker.tar_shards(tar).loader(threads=0))
    assert next(samples).label == 3
    with pytest.raises(stoker.ShapeError, match="not a whole number"):
        next(samples)


@pytest.mark.parametrize("format", ["tar", "tfrecord"])
def test_a_saved_split_notices_shards_that_were_shuffled_again(tmp_path, format):
    def write_shard(order):
        if format == "tfrecord":
            records = [record for number in order for record in image_records(1, number)]
            return stoker.tfrecords(write(tmp_path / "shard", records))
        members = [member for number in order for member in image_members(1, number)]
        return stoker.tar_shards(write(tmp_path / "shard", [tar_bytes(members)]))

    validation = write_shard([0, 1, 2, 3]).split(0.5)[1]
    text, pickled = validation.to_json(), pickle.dumps(validation)
    write_shard([0, 1, 2, 3])
    assert len(stoker.Pipeline.from_json(text)) == len(pickle.loads(pickled)) == 2
    write_shard([0, 1, 3, 2])
    with pytest.raises(stoker.StateError, match="data has changed"):
        stoker.Pipeline.from_json(text)
    with pytest.raises(stoker.StateError, match="data has changed"):
        pickle.loads(pickled)


def test_a_pipeline_of_version_1_still_gets_its_files_as_bytes(tmp_path):
    files = {"seg.png": encoded(MASK, "PNG"), "pose.npy": encoded(MASK, "NPY")}
    members = [("0.png", png(0)), *((f"0.{key}", file) for key, file in files.items())]
    tar = write(tmp_path / "0.tar", [tar_bytes(members)])
    source = {"source": "tar_shards", "pattern": [str(tar)], "features": list(files)}
    saved = {"format": "stoker-pipeline", "version": 1, "source": source, "steps": []}
    (sample,) = stoker.Pipeline.from_json(saved).select(*files)
    assert list(sample) == list(files.values())


def test_json_with_sorted_keys_keeps_the_order_of_its_fields(tmp_path):
    path = write(tmp_path / "0.tfrecord", [encode_record({"row": [3, 4], "x": [1], "y": [2]})])

    def reopened(pipe):
        return stoker.Pipeline.from_json(json.dumps(json.loads(pipe.to_json()), sort_keys=True))

    assert tuple(*reopened(stoker.tfrecords(path, features=["y", "x"]))) == (2, 1)
    for pipe in (
        stoker.tfrecords(path, features={"target": "y", "input": "x"}),
        stoker.tfrecords(path, features="*").map(ops.GatherColumns({"b": [0], "a": [0]})),
    ):
        assert list(next(iter(reopened(pipe))).keys()) == list(next(iter(pipe)).keys())
    nested = stoker.tfrecords(path, features="*").select(inputs={"b": "y", "a": "x"})
    assert list(next(iter(reopened(nested))).inputs) == ["b", "a"]
