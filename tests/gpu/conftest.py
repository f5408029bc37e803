"""These tests need a GPU, and skip without one. `make test-gpu` runs them, or fails."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageFile, ImageFilter

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


@pytest.fixture(scope="session", autouse=True)
def gpu():
    if not shutil.which("nvidia-smi"):
        pytest.skip("this machine has no NVIDIA GPU")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["STOKER_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """48 files: JPEGs of every sampling, with and without restarts, grey, progressive, and PNG."""
    root = tmp_path_factory.mktemp("pictures")
    rng = np.random.default_rng(0)
    ImageFile.MAXBLOCK = 1 << 22  # Pillow's guess at an optimised file's size is too low for noise
    for i in range(48):
        noise = rng.integers(0, 256, (*rng.integers(100, 700, 2), 3), np.uint8)
        image = Image.fromarray(noise).filter(ImageFilter.GaussianBlur(i % 3 / 2))
        path = root / f"class{i % 4}" / f"{i:02}.{'png' if i == 7 else 'jpg'}"
        path.parent.mkdir(exist_ok=True)
        exif = Image.Exif()
        exif[274] = i % 8 + 1
        (image.convert("L") if i % 11 == 0 else image).save(
            path,
            quality=int(rng.integers(30, 101)),
            subsampling=i // 3 % 3,
            optimize=i % 2 == 0,
            progressive=i == 9,
            restart_marker_blocks=i % 5 * (i % 2),
            exif=exif,
        )
    return root
