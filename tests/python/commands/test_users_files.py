"""No command replaces a file of the user's by default, or through an easy slip."""

import sys

import pytest
from PIL import Image


def test_preview_replaces_only_a_preview_or_a_file_that_is_named(
    pets, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name in ("preview.png", "data/0.png"):
        Image.new("RGB", (40, 40)).save(name)
    mine = (tmp_path / "preview.png").read_bytes()
    for arguments in ([pets], ["data", "-o", "data/0.png"]):
        with pytest.raises(SystemExit, match="--output"):
            command("preview", *arguments, "--count", 1)
    assert [path.read_bytes() for path in tmp_path.rglob("*.png")] == [mine, mine]
    command("preview", pets, "--count", 1, "-o", "preview.png")
    first = Image.open("preview.png").convert("RGB")
    command("preview", pets, "--count", 2)
    assert Image.open("preview.png").size != first.size != (40, 40)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--json", "train.py", "config.json"],
        ["--html", "train.py", "--", sys.executable, "-V"],
        ["--trace", "config.json", "--", sys.executable, "train.py", "config.json"],
    ],
)
def test_doctor_spares_the_script_and_its_inputs(command, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    mine = {"train.py": "print(1)", "config.json": "{}"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(SystemExit, match="would replace"):
        command("doctor", *arguments)
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
