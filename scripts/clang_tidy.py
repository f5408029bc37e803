#!/usr/bin/env python3
"""Runs clang-tidy on all of the project's C++: clang_tidy.py BUILD_FOLDER JOBS

BUILD_FOLDER holds a unity build, so the standard headers are parsed once a folder, not once a file.
"""

from __future__ import annotations

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Kernels are the same source for every vector target, so this machine's own is enough.
ONE_VECTOR_TARGET = ["--extra-arg=-DHWY_COMPILE_ONLY_STATIC", "--extra-arg=-march=native"]


def units(build: Path) -> list[Path]:
    """What the build compiles, and the programs that are built apart from it."""
    commands = json.loads((build / "compile_commands.json").read_text())
    compiled = {Path(command["file"]) for command in commands}
    ours = [
        path
        for path in compiled
        if path.suffix in (".cpp", ".cxx")
        and path.is_relative_to(ROOT)
        and "site-packages" not in path.parts
    ]
    apart = [path for name in ("benchmarks", "examples", "fuzz") for path in sources(name)]
    return sorted({*ours, *apart}, key=lambda path: path.suffix, reverse=True)


def sources(folder: str) -> list[Path]:
    return list((ROOT / folder).rglob("*.cpp"))


def passes(build: Path, unit: Path) -> bool:
    includes = [f"--extra-arg=-I{ROOT / folder}" for folder in ("include", "src", "tests/cpp")]
    command = ["clang-tidy", "--quiet", "-p", str(build), *includes, *ONE_VECTOR_TARGET, str(unit)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> None:
    build, jobs = Path(sys.argv[1]), int(sys.argv[2])
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(lambda unit: passes(build, unit), units(build)))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units are clean")
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
