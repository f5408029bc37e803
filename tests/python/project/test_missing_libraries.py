import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_one_message_names_every_package_to_install(tmp_path):
    hidden = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": "", "CMAKE_PREFIX_PATH": ""}
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON"],
        env={**os.environ, **hidden},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert result.stderr.count("CMake Error") == 1
    (advice,) = [line for line in result.stderr.splitlines() if "apt-get install" in line]
    packages = set(advice.partition("apt-get install")[2].split())
    assert {"libhwy-dev", "libjpeg-dev", "libfmt-dev"} <= packages
    assert packages <= set((ROOT / "requirements" / "build.apt").read_text().split())
