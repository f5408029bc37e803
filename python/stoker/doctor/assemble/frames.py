"""Builds a record's frames, with the names of the calls in progress.

Native code has no frame, so the name that a line calls is the only clue to it. The rest of the
line is dropped, because reports get shared and source lines can hold secrets.
"""

from __future__ import annotations

import ast
import functools
import linecache
import re
import warnings
from collections.abc import Sequence

from stoker.doctor.assemble.videos import video_work
from stoker.doctor.record import Frame

_CALL = re.compile(r"([A-Za-z_][\w.]*)\(")


def parsed(source: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the script's escape sequences
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError):
            return None


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return f"{owner}.{node.attr}" if owner else node.attr
    return ""


def _segment(path: str, line: int, last: int, column: int, last_column: int) -> str:
    lines = [linecache.getline(path, number).encode() for number in range(line, last + 1)]
    if not lines:
        return ""
    lines[-1] = lines[-1][:last_column]
    lines[0] = lines[0][column:]
    return b"".join(lines).decode(errors="replace")


def _in_progress(segment: str) -> str | None:
    """The name that an expression calls, `name[...]` if it indexes, or None if it is unclear."""
    if segment.startswith(("for ", "with ", "while ", "if ", "async ")):
        return ""
    if (tree := parsed(f"({segment})")) is None or not isinstance(tree.body[0], ast.Expr):
        return None
    node = tree.body[0].value
    if isinstance(node, ast.Call):
        return _dotted(node.func.func if isinstance(node.func, ast.Call) else node.func)
    if isinstance(node, ast.Subscript) and (name := _dotted(node.value)):
        return f"{name}[...]"
    return ""


@functools.lru_cache(maxsize=1 << 14)
def _calls(path: str, line: int, span: tuple[int | None, ...]) -> tuple[tuple[str, ...], str]:
    numbers = [number for number in span if number is not None]
    call = _in_progress(_segment(path, line, *numbers)) if len(numbers) == 3 else None
    if call is not None:
        return (call.rpartition(".")[2],) if call and "[" not in call else (), call
    names = list(dict.fromkeys(_CALL.findall(linecache.getline(path, line))))
    only = names[0] if len(names) == 1 else ""
    return tuple(name.rpartition(".")[2] for name in names), only


def build_frame(
    package: str, file: str, path: str, function: str, line: int, span: Sequence[int | None] = ()
) -> Frame:
    """`span` is the running instruction's last line and both columns, from Python 3.11."""
    calls = _calls(path, line, tuple(span))
    return Frame(package, file, function, line, *calls, *video_work(package, file, path, line))
