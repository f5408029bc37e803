"""Notices code that asks `type(x) is torch.Tensor`, which a recording tensor cannot make true."""

from __future__ import annotations

import contextlib
import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from stoker._recording.session import Session, alive

# Where these ask, they accept a subclass too, or ask about something else.
_TRUSTED = {"stoker", "torch", "torchvision", "numpy", "PIL"}

# Watching makes each call several times dearer. This many cover the first ten or so samples.
_WATCHED_CALLS = 3000


@functools.lru_cache(maxsize=4096)
def _compares_types(code: CodeType) -> bool:
    names = set(code.co_names)
    if not names & {"type", "__class__"} or not names & {"Tensor", "Image"}:
        return False
    return any(
        instruction.opname == "IS_OP" and before.opname != "LOAD_CONST"
        for before, instruction in itertools.pairwise(dis.get_instructions(code))
    )


@contextlib.contextmanager
def watching_type_checks(session: Session) -> Iterator[None]:
    """Tensors stop recording before such a function runs."""
    calls = itertools.count()

    def notice(frame: FrameType, event: str, _: Any) -> None:
        if event != "call":
            return
        if next(calls) == _WATCHED_CALLS:
            sys.setprofile(None)
        if not session.records_tensors or not _compares_types(frame.f_code):
            return
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _TRUSTED:
            return
        from stoker._recording.tensors import make_real

        session.records_tensors = False
        make_real([view for memory in alive(session.tensors) for view in alive(memory.views)])
        session.account.notes.add(
            f"Tensors are made at once, because {frame.f_code.co_name} in "
            f"{frame.f_code.co_filename} tests a type with `is`. isinstance() would be quicker."
        )

    if sys.getprofile() is not None:  # the user's profiler stays
        yield
        return
    sys.setprofile(notice)
    try:
        yield
    finally:
        if sys.getprofile() is notice:
            sys.setprofile(None)
