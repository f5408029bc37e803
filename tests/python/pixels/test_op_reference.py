import runpy
from pathlib import Path

import pytest
from PIL import Image
from pixel_checks import errors

SCRIPT = Path(__file__).resolve().parents[3] / "scripts" / "op_reference.py"
ADVICE = "run python scripts/op_reference.py"


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(SCRIPT))


def test_the_page_is_current(reference):
    assert reference["PAGE"].read_text("utf-8") == reference["page"](), ADVICE


def test_the_pictures_are_current(reference):
    def coarse(picture):  # averages away what JPEG changed
        return picture.reduce(16)

    for name in reference["EXAMPLES"]:
        saved = Image.open(reference["PICTURES"] / f"{name}.jpg")
        assert errors(coarse(saved), coarse(reference["picture"](name))).mean() < 2, (name, ADVICE)
    flipped, inverted = map(reference["picture"], ["HorizontalFlip", "Invert"])
    assert errors(coarse(flipped), coarse(inverted)).mean() > 2
