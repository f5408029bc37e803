"""Which GPUs a build has machine code for, given what nvidia-smi and nvcc say."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

MODULE = Path(__file__).parents[3] / "cmake" / "StokerCudaArchitectures.cmake"
CUDA_12_4 = "sm_70 sm_75 sm_80 sm_86 sm_87 sm_89 sm_90"
CUDA_13 = "sm_75 sm_80 sm_86 sm_87 sm_89 sm_90 sm_100 sm_103 sm_120 sm_121"


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
@pytest.mark.parametrize(
    ("nvidia_smi", "nvcc_codes", "bundle", "expected"),
    [
        ("echo 8.6; echo 8.6; echo 12.0", CUDA_13, "", [86, 120]),
        ("echo 12.0", CUDA_12_4, "", []),
        ("echo 'Driver 580.1 does not match'; exit 18", CUDA_13, "", [90]),
        ("exit 1", CUDA_12_4, "libraries", [75, 80, 86, 89, 90]),
        ("echo 8.6", CUDA_13, "libraries", [75, 80, 86, 89, 90, 100, 120]),
    ],
)
def test_machine_code(tmp_path, nvidia_smi, nvcc_codes, bundle, expected):
    for name, body in (("nvidia-smi", nvidia_smi), ("nvcc", f"echo {nvcc_codes}")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    script = tmp_path / "show.cmake"
    script.write_text(
        f'cmake_minimum_required(VERSION 3.22)\ninclude("{MODULE}")\n'
        'stoker_cuda_architectures(chosen)\nmessage("${chosen}")\n'
    )
    command = ["cmake", "-DCMAKE_CUDA_COMPILER=nvcc", f"-DSTOKER_BUNDLE={bundle}", "-P", script]
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = subprocess.run(command, env=environment, check=True, text=True, capture_output=True)
    assert result.stderr.strip().split(";") == ["75-virtual", *(f"{n}-real" for n in expected)]
