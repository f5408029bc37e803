"""Pipelines over tables that version 0.1.0 saved, beside their files and their first batches."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import stoker

ARCHIVE = Path(__file__).parent / "samples" / "tables-1.zip"


def stored_pipelines():
    with zipfile.ZipFile(ARCHIVE) as archive:
        return [name for name in archive.namelist() if name.endswith((".json", ".pickle"))]


@pytest.mark.parametrize("name", stored_pipelines())
def test_a_table_of_version_1_gives_the_batch_that_it_gave(name, tmp_path, monkeypatch):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    path = tmp_path / name
    is_json = path.suffix == ".json"
    pipe = stoker.Pipeline.from_json(path) if is_json else pickle.loads(path.read_bytes())
    expected = dict(np.load(path.with_suffix(".npz")))
    for each in pipe, pickle.loads(pickle.dumps(pipe)):
        batch = next(iter(each.loader()))._asdict()
        assert list(batch) == list(expected)
        for field, values in expected.items():
            np.testing.assert_array_equal(np.asarray(batch[field]), values, strict=True)
