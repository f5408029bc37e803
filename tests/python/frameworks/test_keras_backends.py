"""Keras fixes its back end at import, so each gets a process."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

slow = pytest.mark.slow


@pytest.mark.parametrize(
    "backend",
    ["tensorflow", *(pytest.param(name, marks=slow) for name in ("jax", "torch", "tf_keras"))],
)
def test_keras_trains_on_loaders(backend):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    is_legacy = backend == "tf_keras"
    choice = {"TF_USE_LEGACY_KERAS": "1"} if is_legacy else {"KERAS_BACKEND": backend}
    checks = Path(__file__).with_name("keras_checks.py")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", checks],
        env={**os.environ, **choice},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]
