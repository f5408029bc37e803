"""Inspects the call stack to find who is using a loader, which Python's protocols hide."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType

_OWN_MODULES = ("stoker._loader", "stoker.doctor")
_ITERATION_METHODS = ("__iter__", "__next__", "__len__")


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def package_of(frame: FrameType) -> str:
    return module_of(frame).partition(".")[0]


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    """Yields the frame, its caller, and so on."""
    while frame:
        yield frame
        frame = frame.f_back


def outside_frames() -> Iterator[FrameType]:
    """The present call stack, innermost first, without the loader's own code."""
    frames = frames_from(sys._getframe(1))
    return (frame for frame in frames if not module_of(frame).startswith(_OWN_MODULES))


def is_wrapper(frame: FrameType) -> bool:
    """Whether the code passes batches on to its caller, as a generator does."""
    code = frame.f_code
    return code.co_name in _ITERATION_METHODS or bool(code.co_flags & inspect.CO_GENERATOR)


def for_statement() -> tuple[CodeType, int] | None:
    """The place of the `for` loop that is asking for a batch, if one is."""
    frames = (frame for frame in outside_frames() if not is_wrapper(frame))
    frame = next(frames, None)
    if frame is None or dis.opname[frame.f_code.co_code[frame.f_lasti]] != "FOR_ITER":
        return None
    return frame.f_code, frame.f_lasti


def is_look(caller: FrameType) -> bool:
    """Whether `__iter__` is being called by the expression `next(iter(...))`.

    After one look, a loop must get the same first batch, and another look a new one. The calls
    that they make are the same, so only the caller's code can tell them apart.
    """
    code = caller.f_code
    return "next" in code.co_names and "iter" in code.co_names and _is_look(code, caller.f_lasti)


@functools.lru_cache(maxsize=256)
def _is_look(code: CodeType, offset: int) -> bool:
    earlier = [
        instruction
        for instruction in dis.get_instructions(code)
        if instruction.offset <= offset
        and instruction.opname not in ("PUSH_NULL", "EXTENDED_ARG", "PRECALL")
    ]
    if earlier[-1].opname in ("GET_ITER", "GET_YIELD_FROM_ITER"):
        return False
    if earlier[-1].opname.startswith("CALL"):
        earlier.pop()
    for number in range(len(earlier) - 1, 0, -1):
        if earlier[number].opname.startswith("CALL"):
            break
        if earlier[number].argval == "iter":
            return bool(earlier[number - 1].argval == "next")
    return False
