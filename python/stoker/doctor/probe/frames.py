"""Numbers the stacks that the probe sees, and journals each of them and of their frames once."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from types import CodeType, FrameType

from .journal import Journal
from .origins import GENERATED, USER, function_name, is_generated, origin
from .threads import Place

DEEPEST_STACK = 200
_OPERATORS = ("BINARY_", "CONTAINS_OP", "COMPARE_OP", "STORE_SUBSCR", "LIST_EXTEND", "SET_UPDATE")
_RESUME, _JUMP_BACKWARD = dis.opmap.get("RESUME"), dis.opmap.get("JUMP_BACKWARD")

CallSite = tuple[int, int]  # a code object's id, and the offset of an instruction


def users_call_site() -> CallSite:
    """The user's innermost call on this thread."""
    frame = sys._getframe(2)
    while origin(frame.f_code.co_filename)[0] != USER and frame.f_back:
        frame = frame.f_back
    return id(frame.f_code), frame.f_lasti


def own_stack() -> list[Place]:
    """This thread's stack, innermost first."""
    places: list[Place] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and len(places) < DEEPEST_STACK:
        places.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return places


def rewound(stack: list[Place]) -> list[Place]:
    """Moves a late sample back to the operator that delayed it by holding the GIL.

    Python hands the GIL over after a call into C, but after an operator such as `in` only at the
    next function entry or turn of a loop. The function entered could well be the model.
    """
    code, offset = stack[0]
    opcode = code.co_code[offset]
    if opcode not in (_RESUME, _JUMP_BACKWARD):
        return stack
    rest = stack[1:] if opcode == _RESUME else stack
    if not rest or origin(rest[0][0].co_filename)[0] != USER:
        return stack
    return [(rest[0][0], _previous_operator(*rest[0])), *rest[1:]]


@functools.lru_cache(maxsize=1024)
def _previous_operator(code: CodeType, offset: int) -> int:
    """The last operator before `offset`, or else the last call, whose callee may end in one."""
    earlier = [item for item in dis.get_instructions(code) if item.offset <= offset][:-1]
    found = (i.offset for i in reversed(earlier) if i.opname.startswith((*_OPERATORS, "CALL")))
    return next(found, offset)


class StackTable:
    """A frame is journalled as the arguments of `assemble.frames.build_frame`."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._frames: dict[CallSite, int] = {}
        self._codes: list[CodeType] = []  # kept alive, since their ids are keys
        self._stacks: dict[tuple[int, ...], int] = {}

    def number(self, places: list[Place]) -> int:
        ids: list[int] = []
        for code, offset in places:
            found = self._frames.get((id(code), offset))
            ids.append(self._add_frame(code, offset) if found is None else found)
        stack = tuple(ids)
        if stack not in self._stacks:
            self._stacks[stack] = len(self._stacks)
            self._journal.add("stack", stack[::-1])
        return self._stacks[stack]

    def _add_frame(self, code: CodeType, offset: int) -> int:
        key = id(code), offset
        self._codes.append(code)
        self._frames[key] = len(self._frames)
        if hasattr(code, "co_positions"):  # from Python 3.11
            line, *span = next(itertools.islice(code.co_positions(), max(0, offset) // 2, None))
        else:
            lines = (line for start, end, line in code.co_lines() if start <= offset < end)
            line, span = next(lines, None), []
        place = (code.co_filename, function_name(code), line or code.co_firstlineno)
        if is_generated(code):
            place = ("<frozen dataclasses>", code.co_name, place[2])
        elif source := GENERATED.get((place[0], place[2])):
            place, span = (
                (source[0], "<lambda>" if code.co_name == "<lambda>" else source[1], source[2]),
                [],
            )
        self._journal.add("frame", (*origin(place[0]), *place, span))
        return self._frames[key]
