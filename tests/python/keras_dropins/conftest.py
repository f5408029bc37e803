import warnings

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def originals():
    """The ImageDataGenerator of each dialect."""
    new = pytest.importorskip("keras.src.legacy.preprocessing.image")
    old = pytest.importorskip("keras_preprocessing.image")
    return {"new": new.ImageDataGenerator, "old": old.ImageDataGenerator}


@pytest.fixture(autouse=True)
def quiet_originals():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        yield


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Classes as people keep them: nested, in mixed formats and letter case, with strays."""
    root = tmp_path_factory.mktemp("classes")
    names = ["10.png", "9.png", "B.PNG", "a.bmp", "é.png", "x/1.png", "x-y/1.png", "x/z/1.png"]
    names += ["c.ppm", "d.gif", "e.tif"]
    rng = np.random.default_rng(0)
    for number, label in enumerate(["dog", "Cat", "éland"]):
        for name in names[number:]:
            path = root / label / name
            path.parent.mkdir(parents=True, exist_ok=True)
            noise = Image.fromarray(rng.integers(0, 256, (6, 6, 3), np.uint8))
            noise.resize(tuple(rng.integers(20, 50, 2)), Image.BICUBIC).save(path)
        (root / label / "notes.txt").write_text("no picture")
    return root
