"""Runs the Python examples of the README and the docs, and follows their links."""

import itertools
import re
import shutil
import subprocess
import traceback
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^(<!-- not run -->\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!\w+:|#)([^)#\s]+)")


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(text):
    """Each example that can run, padded so that a traceback shows the page's line numbers."""
    return [
        "\n" * text.count("\n", 0, found.start(2)) + found[2]
        for found in EXAMPLE.finditer(text)
        if not found[1]
    ]


def run_page(page):
    namespace = {"__name__": "__main__"}
    for example in examples(page.read_text()):
        exec(compile(example, str(page), "exec"), namespace)


@pytest.fixture
def among_photos(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for split, count in (("train", 12), ("test", 4)):
        for name in ("apple", "banana", "cherry", "date"):
            folder = tmp_path / "photos" / split / name
            folder.mkdir(parents=True)
            for number in range(count):
                coarse = Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8))
                coarse.resize((96 + 8 * (number % 3), 72)).save(folder / f"{number}.jpg")
    monkeypatch.chdir(tmp_path)


def add_videos():
    if shutil.which("ffmpeg") is None:
        pytest.skip("ffmpeg is not installed")
    pattern = ["-f", "lavfi", "-i", "testsrc2=size=96x64:rate=24:duration=2"]
    subprocess.run(["ffmpeg", "-v", "error", *pattern, "pattern.mp4"], check=True)
    for split, name, number in itertools.product(("train", "test"), ("run", "walk"), range(4)):
        folder = Path("videos", split, name)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy("pattern.mp4", folder / f"{number}.mp4")


@pytest.mark.usefixtures("among_photos")
@pytest.mark.parametrize("page", [p for p in PAGES if examples(p.read_text())], ids=name_of)
def test_examples_run(page):
    if any('"videos/' in example for example in examples(page.read_text())):
        add_videos()
    run_page(page)


def test_a_broken_example_fails_at_its_line_and_a_marked_one_is_left_out(tmp_path):
    page = tmp_path / "page.md"
    blocks = "```python\nzero = 0\n```\n<!-- not run -->\n```python\nunknown\n```\n"
    page.write_text(blocks + "```python\n1 / zero\n```\n")
    with pytest.raises(ZeroDivisionError) as raised:
        run_page(page)
    assert traceback.extract_tb(raised.tb)[-1].lineno == 9


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    links = LOCAL_LINK.findall(re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text())))
    assert [link for link in links if not (page.parent / link).exists()] == []
