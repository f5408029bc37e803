"""What users stored with a release opens in every later one. Add samples here; never change one."""

import copy
import gzip
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker.doctor import storage
from stoker.doctor.verdict import diagnose

SAMPLES = Path(__file__).parent / "samples"


def test_pipeline_and_loader_state_of_version_1():
    pipe = stoker.Pipeline.from_json(SAMPLES / "pipeline-1.json")
    loader = pipe.loader()
    loader.load_state_dict(json.loads((SAMPLES / "loader-state-1.json").read_text()))
    batches = list(loader)
    assert [batch.index.tolist() for batch in batches] == [[12, 9, 10, 6], [13, 7, 3, 1], [4, 8]]
    assert (batches[0].image.shape, batches[0].image.dtype) == ((4, 8, 8, 3), "float32")


@pytest.mark.parametrize("kind", ["tfrecord", "tar"])
def test_shards_of_version_1(kind, tmp_path):
    shutil.unpack_archive(SAMPLES / f"{kind}-shards-1.tar.gz", tmp_path)
    pipe = (stoker.tfrecords if kind == "tfrecord" else stoker.tar_shards)(tmp_path)
    found = sorted((pipe.classes[each.label], int(each.image[0, 0, 0])) for each in pipe)
    assert found == [("dark", 0), ("dark", 1), ("light", 254), ("light", 255)]


@pytest.mark.parametrize("kind", ["tfrecord", "tar"])
def test_shards_with_fields_of_version_1(kind, tmp_path):
    shutil.unpack_archive(SAMPLES / f"{kind}-shards-with-fields-1.tar.gz", tmp_path)
    pipe = (stoker.tfrecords if kind == "tfrecord" else stoker.tar_shards)(tmp_path)
    (batch,) = pipe.map(stoker.ops.HorizontalFlip(1.0)).batch(2)
    assert (pipe.classes, batch.labels.tolist()) == (
        ["background", "cat", "dog"],
        [[1, 2], [1, -1]],
    )
    assert batch.boxes[0].tolist() == [[8, 0, 16, 6], [1, 4, 10, 11]]
    assert batch.keypoints[0].tolist() == [[[14, 2, 2]], [[6, 8, 1]]]


@pytest.mark.parametrize("kind", ["tfrecord", "tar"])
def test_shards_with_arrays_of_version_1(kind, tmp_path):
    shutil.unpack_archive(SAMPLES / f"{kind}-shards-with-arrays-1.tar.gz", tmp_path)
    pipe = (stoker.tfrecords if kind == "tfrecord" else stoker.tar_shards)(tmp_path)
    (batch,) = pipe.batch(2)
    order = np.argsort(batch.name)
    assert (pipe.fields["clip"], pipe.fields["mask"]) == ("clip", "mask")
    assert np.array_equal(batch.clip[order], np.arange(48).reshape(2, 2, 2, 2, 3))
    assert np.array_equal(batch.mask[order], np.arange(8).reshape(2, 2, 2))
    assert (batch.Grid.dtype, batch.Grid[order].tolist()) == ("int16", [[[-1, 2]], [[3, -4]]])
    assert (batch.steps.dtype, batch.steps[order].tolist()) == ("float64", [[0, 0], [0.5, 1.5]])
    assert batch.label[order].tolist() == [0.25, 0.75]


def test_a_doctors_record_of_version_1(tmp_path):
    record = tmp_path / "run.json"
    record.write_bytes(gzip.decompress((SAMPLES / "doctor-run-1.json.gz").read_bytes()))
    diagnosis = diagnose(storage.load(record))
    assert (diagnosis.verdict, diagnosis.step_seconds) == ("input-bound", pytest.approx(0.12, 0.05))
    assert "solarize()" in diagnosis.explanation


def stored_pipelines():
    with zipfile.ZipFile(SAMPLES / "pipelines-1.zip") as archive:
        return [name for name in archive.namelist() if name.endswith((".json", ".pickle"))]


@pytest.mark.parametrize("name", stored_pipelines())
def test_a_pipeline_of_version_1_gives_the_batch_that_it_gave(name):
    with zipfile.ZipFile(SAMPLES / "pipelines-1.zip") as archive:
        stored = archive.read(name)
        expected = dict(np.load(archive.open(name.rpartition(".")[0] + ".npz")))
    is_json = name.endswith(".json")
    pipe = stoker.Pipeline.from_json(stored) if is_json else pickle.loads(stored)
    saved_again = stoker.Pipeline.from_json(pipe.to_json()) if is_json else copy.deepcopy(pipe)
    for each in (pipe, saved_again):
        batch = next(iter(each.loader()))._asdict()
        assert list(batch) == list(expected)
        for field, values in expected.items():
            assert batch[field].dtype == values.dtype
            # Processors round a resized pixel differently. The images are noise, so any other
            # difference is far larger.
            limit = {"uint8": 1, "float32": 1e-4}.get(values.dtype.name, 0)
            np.testing.assert_allclose(batch[field].astype(float), values, rtol=0, atol=limit)


def test_a_validation_folder_of_version_1_keeps_its_own_numbering(tmp_path):
    for name in ("train/ant", "train/bee", "val/bee"):
        (tmp_path / name).mkdir(parents=True)
        Image.new("RGB", (4, 4)).save(tmp_path / name / "0.png")
    source = {"source": "image_folder", "path": str(tmp_path / "val")}
    saved = {"format": "stoker-pipeline", "version": 1, "source": source, "steps": []}
    assert stoker.Pipeline.from_json(saved).classes == ["bee"]
    assert stoker.image_folder(tmp_path / "val").classes == ["ant", "bee"]


def test_pickled_values_of_version_1():
    with zipfile.ZipFile(SAMPLES / "pipelines-1.zip") as archive:
        values = pickle.loads(archive.read("values.pkl"))
    dot = np.zeros((9, 9), np.uint8)
    dot[4, 4] = 255
    blur, augment = values["op"].ops
    assert [len(set(axis)) for axis in np.nonzero(blur(dot))] == [1, 5]
    assert augment == stoker.ops.RandAugment(2, 9, dialect="tensorflow")
    assert values["function"] == stoker.ops.Function(np.flipud, p=0.5)
    assert values["batch"].label.tolist() == [0, 1]
    assert values["statistics"].mean.tolist() == [2, 4]
    assert isinstance(values["error"], stoker.DecodeError)


@pytest.mark.parametrize(
    "stored",
    [
        *("_pipeline.Pipeline", "_loader.Loader", "_op.Op", "_op.transform", "_joining.concat"),
        *("_images.read_image", "_annotated.coco", "_shards.tfrecords", "_table.source.table"),
        *("_arrays.windows.windows", "_dataset.from_dataset", "_bench.Speed", "_bench.Rate"),
        *("_preview.Preview", "_doctor.report.Report", "_doctor.record.Run"),
        "_doctor.verdict.findings.Remedy",
    ],
)
def test_pickles_of_version_1_find_each_name_that_they_could_hold(stored):
    module, _, name = stored.rpartition(".")
    found = pickle.loads(f"cstoker.{module}\n{name}\n.".encode())
    assert found.__name__ == name
    assert pickle.loads(pickle.dumps(found)) is found
