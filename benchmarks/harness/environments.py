"""Each peer's own Python environment, so that none is a dependency of stoker or of another."""

from __future__ import annotations

import functools
import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REQUIREMENTS = ROOT / "benchmarks" / "peers" / "requirements"


class NotRunError(Exception):
    """Why a contender has no figures."""


def last_error(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower()]
    return (errors or lines or ["it stopped without a message"])[-1][:200]


def python_of(environment: str | None, folder: Path) -> Path:
    if environment is None:
        return Path(sys.executable)
    venv = folder / "peers" / environment
    if failure := install(venv, REQUIREMENTS / f"{environment}.txt"):
        raise NotRunError(f"does not install: {failure}")
    return venv / "bin" / "python"


@functools.cache
def install(venv: Path, requirements: Path) -> str | None:
    """The reason, if it fails."""
    installed = venv / "installed.txt"
    if installed.exists() and installed.read_text() == requirements.read_text():
        return None
    for command in (
        [ROOT / "scripts" / "system_packages.sh", requirements.with_suffix("")],
        [ROOT / "scripts" / "python_packages.sh", venv, "-r", requirements],
    ):
        result = subprocess.run(
            command,
            env=os.environ | {"STOKER_CHECKOUT": ROOT.as_uri()},
            stdout=sys.stderr,
            stderr=subprocess.PIPE,
            text=True,
        )
        if result.returncode:
            return last_error(result.stderr)
    if not venv.exists():
        return "STOKER_SETUP=none forbids it"
    installed.write_text(requirements.read_text())
    return None


def versions(environment: str | None, folder: Path) -> str:
    """The installed versions of the packages that an environment's requirements name."""
    if environment is None:
        return ""
    named = re.findall(r"^[\w.-]+", (REQUIREMENTS / f"{environment}.txt").read_text(), re.M)
    paths = [str(path) for path in (folder / "peers" / environment).glob("lib/*/site-packages")]
    found = (next(iter(importlib.metadata.distributions(name=n, path=paths)), None) for n in named)
    return ", ".join(f"{package.name} {package.version}" for package in found if package)
