import numpy as np
import pytest
from PIL import Image


def _write_picture(path, seed=0, size=(40, 48)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8)
    Image.fromarray(pixels).save(path, "PNG" if path.suffix.lower() == ".png" else "JPEG")


@pytest.fixture(scope="session")
def write_picture():
    return _write_picture


@pytest.fixture
def folder(tmp_path):
    """21 pictures of noise, 40 by 48, in three classes."""
    root = tmp_path / "train"
    for i in range(21):
        _write_picture(root / ("ant", "bee", "cat")[i % 3] / f"{i:02}.jpg", seed=i)
    return root
