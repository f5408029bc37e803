"""Follows the variables of the user's training loop, to find the lines that feed the model.

That tells a hand-written loader from the rest of a loop without relying on its name. From each
line that trains, the loop's statements are walked backwards, collecting those whose results reach
it. A line that also uses a result of this step, as an update of the weights does, is the model's.
"""

from __future__ import annotations

import ast
import functools
import linecache
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from stoker.doctor.assemble.frames import parsed

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_GRADIENTS_OFF = re.compile(r"no_grad\(|inference_mode\(\)|set_grad_enabled\(False")
_FILLING_METHODS = {"append", "extend", "add", "update", "insert", "copy_"}


class _Statement(NamedTuple):
    lines: range
    reads: set[str]
    sets: set[str]
    changes: set[str]  # partly, so that earlier values still matter
    blocks: tuple[ast.stmt, ...]  # the loops and branches around it, outermost first


class Flow(NamedTuple):
    inputs: set[int]
    updates: set[int]


def _root(node: ast.expr) -> str:
    """The variable that `x.a[i]` belongs to. Each attribute of `self` counts as one."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
            return f"self.{node.attr}"
        node = node.value
    return getattr(node, "id", "")


def _statement(parts: list[ast.AST], blocks: tuple[ast.stmt, ...]) -> _Statement:
    reads: set[str] = set()
    sets: set[str] = set()
    changes: set[str] = set()
    nodes = [node for part in parts for node in ast.walk(part)]
    inner = {id(n) for c in nodes if isinstance(c, ast.comprehension) for n in ast.walk(c.target)}
    for node in nodes:
        if isinstance(getattr(node, "ctx", None), ast.Store) and hasattr(node, "value"):
            inner.add(id(node.value))  # `log["loss"] = ...` does not read `log`
        if isinstance(node, ast.AugAssign):
            reads.add(_root(node.target))
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if getattr(node.value.func, "attr", "") in _FILLING_METHODS:
                changes.add(_root(node.value.func))
        elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and id(node) not in inner:
            if isinstance(node.ctx, ast.Load):
                reads.add(_root(node))
            else:
                (sets if isinstance(node, ast.Name) else changes).add(_root(node))
    numbers = [getattr(node, end, 0) for node in nodes for end in ("lineno", "end_lineno")]
    lines = range(min(filter(None, numbers)), max(numbers) + 1)
    return _Statement(lines, reads - {"", "self"}, sets, changes - {""}, blocks)


def _flatten(body: list[ast.stmt], blocks: tuple[ast.stmt, ...] = ()) -> Iterator[_Statement]:
    for node in body:
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            continue
        if isinstance(node, ast.With | ast.AsyncWith):
            yield _statement([*node.items], blocks)
            yield from _flatten(node.body, blocks)
            continue
        if isinstance(node, ast.For | ast.AsyncFor):
            yield _statement([node.target, node.iter], (*blocks, node))
        elif isinstance(node, ast.If | ast.While):
            yield _statement([node.test], (*blocks, node))
        elif not hasattr(node, "body"):
            yield _statement([node], blocks)
        branches = [node, *getattr(node, "handlers", ())]
        for branch in branches:
            for name in ("body", "orelse", "finalbody"):
                yield from _flatten(getattr(branch, name, []), (*blocks, node))


@functools.lru_cache(maxsize=32)
def _scopes(source: str) -> list[list[_Statement]]:
    if (tree := parsed(source)) is None:
        return []
    functions = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]
    return [list(_flatten(scope.body)) for scope in (tree, *functions)]


def _feeding(scope: list[_Statement], place: int) -> Iterator[int]:
    """The places of the statements whose results reach the one at `place`."""
    anchor = scope[place]
    loops: list[ast.stmt | None] = [block for block in anchor.blocks if isinstance(block, _LOOPS)]
    wanted = set(anchor.reads)
    end = place
    for loop in [*reversed(loops)] or [None]:
        inside = [i for i, item in enumerate(scope) if loop is None or loop in item.blocks]
        before = [i for i in reversed(inside) if i < end]
        at_entry: set[str] = set()
        for index in [*before, -1, *(reversed(inside) if loop else ())]:
            if index < 0:  # the top of the loop, which is also reached from outside it
                at_entry = set(wanted)
                continue
            item = scope[index]
            if wanted & (item.sets | item.changes):
                yield index
                if all(block in anchor.blocks for block in item.blocks):
                    wanted -= item.sets
                wanted |= item.reads
        wanted, end = wanted | at_entry, inside[0]


@functools.lru_cache(maxsize=32)
def lines_without_gradients(path: str) -> frozenset[int]:
    """The lines inside `with torch.no_grad():` and its like, for samples that carry no state."""
    tree = parsed("".join(linecache.getlines(path))) or ast.Module([], [])
    blocks = [node for node in ast.walk(tree) if isinstance(node, ast.With)]
    return frozenset(
        line
        for block in blocks
        if any(_GRADIENTS_OFF.search(ast.unparse(item)) for item in block.items)
        for line in range(block.lineno, (block.end_lineno or 0) + 1)
    )


def trace_flow(path: str, training: Collection[int], computing: Collection[int]) -> Flow:
    """`training` lists the lines on the way to a call that trains, `computing` the model's own."""
    flow = Flow(set(), set())
    for scope in _scopes("".join(linecache.getlines(path))):
        anchors = [
            index
            for index, item in enumerate(scope)
            if any(line in training or line in computing for line in item.lines)
        ]
        feeding = {index for place in anchors for index in _feeding(scope, place)}
        results: set[str] = set()
        for index, item in enumerate(scope):
            uses_result = bool(results & item.reads)
            if index in anchors or uses_result:
                results |= item.sets
            else:
                results -= item.sets
            if index in anchors or index in feeding:
                is_update = uses_result and index not in anchors
                (flow.updates if is_update else flow.inputs).update(item.lines)
    return flow
