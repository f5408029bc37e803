import shutil
import subprocess

import pytest
import torch

import stoker
from stoker import ops


@pytest.mark.skipif(shutil.which("ffmpeg") is None, reason="ffmpeg is not installed")
def test_clips_equal_the_cpus(tmp_path):
    pattern = ["-f", "lavfi", "-i", "testsrc2=size=320x240:duration=2"]
    subprocess.run(["ffmpeg", "-v", "error", *pattern, tmp_path / "a.mp4"], check=True)
    clips = stoker.videos(tmp_path, 4, stride=3, clips=6).select("clip", "start")
    pipe = clips.map(ops.RandomResizedCrop(112), ops.HorizontalFlip()).batch(6)
    on_gpu, _ = next(iter(pipe.loader("torch", "cuda")))
    on_cpu, _ = next(iter(pipe.loader("torch")))
    assert on_gpu.is_cuda
    torch.testing.assert_close(on_gpu.cpu(), on_cpu, rtol=0, atol=1)
