import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import stoker
from stoker import _cli
from stoker._versions import MINIMUM_VERSIONS, check_version

ROOT = Path(__file__).resolve().parents[3]


def test_the_docs_and_the_requirements_state_the_versions_that_are_checked():
    rows = re.findall(r"^\| `(\w+)` \| ([\d.]+) \|$", (ROOT / "docs/install.md").read_text(), re.M)
    assert dict(rows) == MINIMUM_VERSIONS
    assert f'"typer>={MINIMUM_VERSIONS["typer"]}"' in (ROOT / "pyproject.toml").read_text()
    for line in (ROOT / "requirements/oldest.txt").read_text().split():
        name, version = line.split("==")
        assert version.removesuffix(".0") == MINIMUM_VERSIONS[name]


@pytest.mark.parametrize(("name", "old"), [("torch", "2.2.2+cu121"), ("jax", "0.4.38")])
def test_a_loader_refuses_an_old_framework(monkeypatch, name, old):
    monkeypatch.setitem(sys.modules, name, SimpleNamespace(__version__=old))
    with pytest.raises(stoker.UsageError, match=f"{name} {MINIMUM_VERSIONS[name]} or later"):
        stoker.synthetic().loader(name)
    for version in (MINIMUM_VERSIONS[name], "2.10.0a0+git1", "10.0"):
        sys.modules[name].__version__ = version
        check_version(name)


def test_the_command_refuses_an_old_typer(monkeypatch):
    monkeypatch.setattr("typer.__version__", "0.12.5")
    with pytest.raises(SystemExit, match=r"typer 0\.16 or later"):
        _cli.main()
