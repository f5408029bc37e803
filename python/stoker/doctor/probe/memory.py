"""Measures the process's memory, and the sizes of the script's variables that could be growing."""

from __future__ import annotations

import inspect
import itertools
import mmap
import resource
import sys
from collections import deque
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

from .clocks import read_numbers
from .origins import USER, origin

_CONTAINERS = (list, dict, deque)
_MAX_VARIABLES = 300  # of one scope or object
_MAX_GRAPH_NODES = 50_000
_MAX_ITEMS = 64  # of a container within a container


def resident_bytes() -> int:
    """Leaves out mapped files, which the system can drop. Without /proc, it is the peak."""
    if pages := read_numbers(b"/proc/self/statm"):
        return (pages[1] - pages[2]) * mmap.PAGESIZE
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _leaves(value: Any, depth: int = 3) -> Iterator[Any]:
    if isinstance(value, (*_CONTAINERS, tuple)) and depth:
        for item in itertools.islice(
            value.values() if isinstance(value, dict) else value, _MAX_ITEMS
        ):
            yield from _leaves(item, depth - 1)
    else:
        yield value


def _bytes(value: Any) -> int:
    size = value.nbytes if hasattr(type(value), "nbytes") else sys.getsizeof(value)
    return size if isinstance(size, int) else 0


def _graph_nodes(tensor: Any) -> int:
    """The length of the chain that `total += loss` builds."""
    node, count = tensor.grad_fn, 0
    while node is not None and count < _MAX_GRAPH_NODES:
        node, count = next((n for n, _ in node.next_functions if n is not None), None), count + 1
    return count


def _size(value: Any) -> tuple[int, int, bool] | None:
    """The number of items, the bytes of the newest, and whether that keeps an autograd graph."""
    if _is_tensor(value):
        if value.grad_fn is not None:
            return _graph_nodes(value), 0, True
    elif isinstance(value, _CONTAINERS) and value:
        newest = next(reversed(value.values() if isinstance(value, dict) else value))
        leaves = list(_leaves(newest))
        keeps_graph = any(_is_tensor(leaf) and leaf.grad_fn is not None for leaf in leaves)
        return len(value), sum(map(_bytes, leaves)), keeps_graph
    return None


def _members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    yield name, value
    if isinstance(value, dict):
        for key, item in list(itertools.islice(value.items(), _MAX_ITEMS)):
            if isinstance(key, str) and key.isidentifier():
                yield f"{name}[{key!r}]", item
    elif not isinstance(value, type | ModuleType) and type(value).__dictoffset__:
        for key, item in list(object.__getattribute__(value, "__dict__").items())[:_MAX_VARIABLES]:
            yield f"{name}.{key}", item


def _variables(frame: FrameType) -> list[tuple[str, Any]]:
    variables = frame.f_locals
    found = [*variables.items(), *frame.f_globals.items()][:_MAX_VARIABLES]
    # Before Python 3.13 the frame keeps this copy, which would keep the step's tensors alive.
    is_copy = frame.f_code.co_flags & inspect.CO_OPTIMIZED and isinstance(variables, dict)
    if is_copy and sys.getrefcount(variables) == 3 and frame.f_trace is None:
        variables.clear()
    return found


def variable_sizes() -> dict[str, tuple[int, int, bool]]:
    """Sizes up the variables of the user's functions on this thread's stack, and their members."""
    sizes: dict[str, tuple[int, int, bool]] = {}
    seen: dict[int, Any] = {}
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        if origin(frame.f_code.co_filename)[0] != USER:
            continue
        for variable in _variables(frame):
            for name, value in () if variable[0].startswith("_") else _members(*variable):
                if id(value) not in seen and (size := _size(value)):
                    seen[id(value)] = value
                    sizes.setdefault(name, size)
    return sizes
