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
APART = ("benchmarks", "examples", "fuzz")
# Kernels are the same source for every vector target, so this machine's own is enough.
ONE_VECTOR_TARGET = ["--extra-arg=-DHWY_COMPILE_ONLY_STATIC", "--extra-arg=-march=native"]


def units(build: Path) -> list[list[str]]:
    """Arguments for what the build compiles, and for the programs that are built apart from it."""
    commands = json.loads((build / "compile_commands.json").read_text())
    compiled = {Path(command["file"]) for command in commands}
    ours = [
        [str(path), "-p", str(build)]
        for path in sorted(compiled)
        if path.suffix in (".cpp", ".cxx") and "site-packages" not in path.parts
    ]
    flags = ["-std=c++20", *(f"-I{ROOT / folder}" for folder in ("include", "src", "tests/cpp"))]
    apart = [path for name in APART for path in (ROOT / name).rglob("*.cpp")]
    return ours + [[str(path), "--", *flags] for path in apart]


def passes(unit: list[str]) -> bool:
    command = ["clang-tidy", "--quiet", *ONE_VECTOR_TARGET, *unit]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> None:
    build, jobs = Path(sys.argv[1]), int(sys.argv[2])
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(passes, units(build)))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units are clean")
    sys.exit(0 if passed and all(passed) else 1)


if __name__ == "__main__":
    main()
