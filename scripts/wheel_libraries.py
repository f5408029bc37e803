#!/usr/bin/env python3
"""Installs what a wheel bundles, from conda-forge: wheel_libraries.py FOLDER [MORE_PACKAGE...]

The libraries' licence texts go into FOLDER/licenses, for the build to put into the wheel.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parents[1] / "requirements" / "wheel.conda"
BUNDLED = (
    "fmt", "giflib", "lerc", "libdeflate", "libhwy", "libjpeg-turbo", "liblzma", "libtiff",
    "libwebp-base", "nlohmann_json", "xxhash", "zstd",
)  # fmt: skip


def install(folder: Path, more: list[str]) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit("A wheel's libraries come from conda-forge: put micromamba or conda on PATH.")
    lines = REQUIREMENTS.read_text().splitlines()
    packages = [line for line in lines if not line.startswith("#")] + more
    print(f"Installing from conda-forge into {folder}: {' '.join(packages)}", flush=True)
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run([conda, "create", "-y", "-q", "-p", folder, *channel, *packages], check=True)


def collect_licences(folder: Path) -> None:
    for name in BUNDLED:
        (record,) = folder.glob(f"conda-meta/{name}-[0-9]*.json")
        package = Path(json.loads(record.read_text())["extracted_package_dir"])
        shutil.copytree(package / "info" / "licenses", folder / "licenses" / name)


if __name__ == "__main__":
    prefix = Path(sys.argv[1]).resolve()
    if not (prefix / "licenses").exists():
        install(prefix, sys.argv[2:])
        collect_licences(prefix)
