"""Compiles the small C++ files of this folder."""

import ctypes
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path


def compiled(name: str, package: str, mode: int = ctypes.DEFAULT_MODE) -> ctypes.CDLL:
    """Loads the file `name`, linked to pkg-config's `package` even if it calls nothing there."""
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True)
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name(name), f"{folder}/compiled.so"
        command = ["c++", "-std=c++20", "-O2", "-shared", "-fPIC", source, "-o", library]
        command += ["-Wl,--no-as-needed"] * (sys.platform == "linux")
        subprocess.run([*command, *shlex.split(flags)], check=True)
        return ctypes.CDLL(library, mode)
