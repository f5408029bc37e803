"""Notices code that a recording tensor cannot serve, because it gets round torch's own hooks.

Such code asks `type(x) is torch.Tensor`, or hands the tensor to C++ that reads its memory.
"""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from types import CodeType, FrameType
from typing import Any

from stoker._recording.session import Session, alive

# These accept a subclass too, or ask about something else.
_TRUSTED = {"stoker", "torch", "torchvision", "numpy", "PIL"}
_BYPASSING_NAMES = {"to_dlpack", "_make_subclass"}

# Watching makes each call several times dearer. This many cover the first ten or so samples.
_WATCHED_CALLS = 3000


@functools.lru_cache(maxsize=4096)
def _bypass_in(code: CodeType) -> str | None:
    names = set(code.co_names)
    if found := names & _BYPASSING_NAMES:
        return f"calls {min(found)}"
    may_compare = names & {"type", "__class__"} and names & {"Tensor", "Image"}
    if not may_compare and "data" not in names:
        return None
    for before, instruction in itertools.pairwise(dis.get_instructions(code)):
        if may_compare and instruction.opname == "IS_OP" and before.opname != "LOAD_CONST":
            return "tests a type with `is`, where isinstance() would be quicker"
        if (instruction.opname, instruction.argval) == ("STORE_ATTR", "data") and (
            before.argval != "self"
        ):
            return "assigns to `.data`"
    return None


def _is_extension(function: Any) -> bool:
    """Whether C++ from outside torch takes a tensor, by the signature that pybind11 documents."""
    package = str(getattr(function, "__module__", None) or "torch").partition(".")[0]
    return package not in _TRUSTED and "torch.Tensor" in (function.__doc__ or "").partition("->")[0]


class BypassWatch:
    """From a session's first recording tensor on, makes tensors real before such code runs."""

    def __init__(self, session: Session, outermost: FrameType) -> None:
        self._session = session
        self._outermost = outermost.f_code  # not the frame, which holds the batch
        self._calls = 0
        self._has_started = False
        session.before_first_tensor = self._start

    def _start(self) -> None:
        self._has_started = True
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_code is not self._outermost:
            self._check(frame, _bypass_in(frame.f_code))
            frame = frame.f_back
        if sys.getprofile() is None:  # the user's profiler stays
            sys.setprofile(self._notice)

    def stop(self) -> bool:
        """Says whether there was a tensor to watch."""
        self._session.before_first_tensor = None
        if sys.getprofile() == self._notice:
            sys.setprofile(None)
        return self._has_started

    def _notice(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            self._calls += 1
            if self._calls == _WATCHED_CALLS:
                self.stop()
            if cause := _bypass_in(frame.f_code):
                self._check(frame, cause)
        elif event == "c_call" and _is_extension(function):
            self._make_real(frame, f"passes tensors to the extension {function.__module__}")

    def _check(self, frame: FrameType, cause: str | None) -> None:
        if cause and str(frame.f_globals.get("__name__")).partition(".")[0] not in _TRUSTED:
            self._make_real(frame, cause)

    def _make_real(self, frame: FrameType, cause: str) -> None:
        from stoker._recording.tensors import make_real

        session, code = self._session, frame.f_code
        if session.records_tensors:
            session.records_tensors = False
            make_real([view for memory in alive(session.tensors) for view in alive(memory.views)])
            session.account.notes.add(
                f"Tensors are made at once, because {code.co_name} in {code.co_filename} {cause}."
            )
