"""Another CMake project finds the installed library, links it and gets Python's batches."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker._tools.recipes import apply_recipe

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build" / "release"

pytestmark = pytest.mark.skipif(
    not list(BUILD.glob("libstoker.*")), reason="`make build` has not built the library"
)


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", "--component", "library")
    prefix = (folder / "first").rename(folder / "moved")
    source, build = ROOT / "examples" / "cpp", folder / "build"
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    return build / "one_epoch"


def test_the_example_gets_the_same_batches_as_python(example, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        (folder := tmp_path / f"class{number % 3}").mkdir(exist_ok=True)
        pixels = rng.integers(0, 6 * number + 1, (48, 64, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg")

    lines = run(example, tmp_path).splitlines()
    pipe = apply_recipe(stoker.image_folder(tmp_path), "imagenet-train", 32)
    for line, (image, label) in zip(lines, pipe, strict=True):
        shape, _, mean, _, name = line.rsplit(maxsplit=4)
        assert (shape, name) == (str(image.shape), pipe.classes[label[0]])
        assert float(mean) == pytest.approx(image.mean(dtype=np.float64), rel=1e-4)


def test_the_optional_modules_are_installed_beside_the_library(example):
    library = next((example.parents[1] / "moved").rglob("libstoker.*"))
    installed = {path.name for path in library.parent.glob("libstoker_*.so")}
    assert installed == {path.name for path in BUILD.glob("libstoker_*.so")}


def test_errors_cross_the_library_s_boundary(example, tmp_path):
    result = subprocess.run([example, tmp_path / "absent"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "absent" in result.stderr
