"""stoker.keras and stoker.similarity use only the public API, as a user's own adapter must."""

import ast
import importlib
from pathlib import Path

import pytest

import stoker

ROOT = Path(stoker.__file__).parent
PUBLIC_MODULES = ("stoker", "stoker.ops", "stoker.doctor", "stoker.keras")
ALLOWED_ATTRIBUTES = {"_getframe"}  # of sys


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def defined_names(nodes):
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield getattr(node, "attr", getattr(node, "id", None))


def private_uses(package, sources):
    """The imports of what stoker does not export, and the private attributes of other code."""
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    own = {*defined_names(nodes), *ALLOWED_ATTRIBUTES}
    found = set()
    for node in nodes:
        if isinstance(node, ast.Attribute) and is_private(node.attr) and node.attr not in own:
            found.add(node.attr)
        elif isinstance(node, ast.Import):
            modules = {alias.name for alias in node.names if is_within(alias.name, "stoker")}
            found |= modules - {*PUBLIC_MODULES}
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            if is_within(module, package) or not (node.level or is_within(module, "stoker")):
                continue
            exported = importlib.import_module(module).__all__ if module in PUBLIC_MODULES else ()
            found |= {f"{module}.{each.name}" for each in node.names if each.name not in exported}
    return found


@pytest.mark.parametrize("name", ["keras", "similarity"])
def test_the_drop_in_uses_only_public_names(name):
    sources = [file.read_text("utf-8") for file in (ROOT / name).rglob("*.py")]
    assert len(sources) > 5
    assert private_uses(f"stoker.{name}", sources) == set()


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("from stoker import _core, arrays", "stoker._core"),
        ("from stoker._errors import Error", "stoker._errors.Error"),
        ("from stoker.doctor.monitor import Gpus", "stoker.doctor.monitor.Gpus"),
        ("from stoker.keras._files import open_files", "stoker.keras._files.open_files"),
        ("from .. import _core", "..._core"),
        ("import stoker._loader", "stoker._loader"),
        ("self._pipe = pipe; self._pipe._then('seed')", "_then"),
    ],
)
def test_a_private_use_is_found(source, found):
    assert private_uses("stoker.similarity", [source]) == {found}
