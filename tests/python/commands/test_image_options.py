"""The options that an image's error names can be given to each command."""

import numpy as np
import pytest
from PIL import Image

import stoker


@pytest.fixture
def scans(tmp_path, monkeypatch):
    """Twelve bits in sixteen, and a drawing in alpha."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scans").mkdir()
    Image.fromarray(np.array([[0, 4095]], np.uint16)).save("scans/deep.png")
    Image.frombytes("LA", (2, 1), b"\0\xff\0\0").save("scans/ink.png")
    return "scans"


@pytest.mark.parametrize(
    "rest",
    [["check"], ["preview"], ["bench", "--seconds", "0.01", "--batch-size", "2"]],
    ids=lambda rest: rest[0],
)
def test_a_command_fails_without_the_options_and_runs_with_them(command, scans, capsys, rest):
    for given, missing in (("--bits=12", "background="), ("--background=9,80,200", "bits=")):
        with pytest.raises(SystemExit) as stop:
            command(*rest, scans, given)
        assert missing in f"{stop.value}{capsys.readouterr().out}"
    command(*rest, scans, "--bits=12", "--background=9,80,200")


def test_shards_keep_the_options(command, scans):
    command("pack", scans, "shards", "--bits=12", "--background=white", "--color=gray")
    assert [each.image.tolist() for each in stoker.tfrecords("shards")] == [[[[0], [255]]]] * 2


def test_options_that_could_not_apply_are_refused(command, scans, tmp_path):
    (tmp_path / "job.json").write_text(stoker.image_folder(scans).to_json())
    for source in (["synthetic"], ["job.json"], ["--pipeline", "job.json"]):
        with pytest.raises(SystemExit, match="drop --bits"):
            command("preview", *source, "--bits=12")
