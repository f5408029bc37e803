"""Finds the calls of a JAX training step in the source, since a compiled call has no frame."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterable

from stoker.doctor.assemble.frames import parsed

_COMPILERS = {"jit", "pjit", "pmap", "filter_jit"}
_GRADIENTS = {"grad", "value_and_grad", "filter_grad", "filter_value_and_grad", "vjp"}


def _name(node: ast.AST) -> str:
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))


def _names_in(node: ast.AST) -> set[str]:
    return {_name(inner) for inner in ast.walk(node)} - {""}


def _users_of(names: set[str], definitions: list[tuple[str, set[str]]]) -> set[str]:
    """Returns `names` and every name that is defined in terms of them, however indirectly."""
    while new := {name for name, used in definitions if used & names} - names:
        names = names | new
    return names


def training_lines(paths: Iterable[str]) -> set[tuple[str, int]]:
    """Returns the lines that call a function which is compiled and takes gradients."""
    sources = {path: "".join(linecache.getlines(path)) for path in paths}
    if not any(name in text for text in sources.values() for name in ("jax", "flax")):
        return set()
    trees = {path: tree for path, text in sources.items() if (tree := parsed(text))}
    functions, aliases, compiled = [], [], set()
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        if isinstance(node, ast.FunctionDef):
            functions.append((node.name, _names_in(node)))
            if any(_names_in(item) & _COMPILERS for item in node.decorator_list):
                compiled.add(node.name)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            wrapper = _name(node.value.func)
            if wrapper in _COMPILERS | _GRADIENTS or wrapper.endswith("partial"):
                aliases += [(_name(target), _names_in(node.value)) for target in node.targets]
    compiled = _users_of(compiled | _COMPILERS, aliases)
    steps = (compiled & _users_of(_GRADIENTS, functions + aliases)) - {""}
    return {
        (path, line)
        for path, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and _name(node.func) in steps
        for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    }
