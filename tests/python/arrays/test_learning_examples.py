import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[3] / "examples"


def before_and_after(script, path):
    run = subprocess.run(
        [sys.executable, EXAMPLES / script, path],
        env={**os.environ, "KERAS_BACKEND": "jax"},
        capture_output=True,
        text=True,
        check=True,
    )
    return [float(re.search(rf"{word}.*: ([\d.]+)", run.stdout)[1]) for word in ("before", "after")]


def test_the_embedding_learns(data):
    before, after = before_and_after("learn_embedding.py", data / "photos")
    assert after > before + 5


def test_the_forecast_beats_holding_the_last_pose(data):
    before, after = before_and_after("forecast_poses.py", data / "mocap" / "131_01.bvh")
    assert after < 0.95 * before


def test_the_detector_learns_from_mosaics(data):
    before, after = before_and_after("train_mosaic_detector.py", data / "voc")
    assert before < 0.05
    assert after > 0.5


def test_the_order_of_frames_is_learnt_from_video_files(data):
    before, after = before_and_after("learn_frame_order.py", data / "video" / "signs")
    assert before < 0.65
    assert after > 0.85
