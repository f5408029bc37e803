"""Chooses the function to blame for a set of stack samples.

A stack's leaf is seldom a name that the user knows. Each sample is therefore attributed to the
user's innermost function or, failing that, to the public library call that the user's code made.
`main_culprit` then widens the top result to a whole line or to a caller, if that explains more.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stoker.doctor.probe.origins import is_comprehension
from stoker.doctor.record import Frame
from stoker.doctor.verdict.stacks import Stack, short_name

_PLUMBING_FILES = (
    *("torch/utils/data/", "torch/nn/modules/", "torch/utils/_", "torch/_ops", "torch/_tensor.py"),
    *("keras/src/trainers/", "keras/src/tree/", "keras/src/utils/traceback", "optree/"),
    *("tensorflow/python/data/", "tensorflow/python/ops/script_ops", "tensorflow/python/autograph"),
    *("tensorflow/autograph", "tensorflow/python/util/", "stoker/", "contextlib.py", "runpy.py"),
    *("threading.py", "multiprocessing/", "concurrent/", "<frozen "),
)
_PLUMBING_CLASSES = re.compile(r"(Compose|Transform|\w*ApplyTransform|BasicTransform|Lambda)\.")
_PRIVATE_CLOSURE = re.compile(r"_[a-z]\w*\.")  # such as a decorator's wrapper
_DISPATCHERS = ("torch/_ops", "torch/autograd/profiler.py")
_OP_METHODS = {"forward", "transform", "_transform", "__call__", "apply"}


class StackTime(NamedTuple):
    """A stack, and the seconds per step that were spent in it."""

    stack: Stack
    seconds: float
    running: float = 0.0
    queueing: float = 0.0
    sightings: int = 1

    @property
    def blocked(self) -> float:
        return max(0.0, self.seconds - self.running - self.queueing)


@dataclass(frozen=True)
class Culprit:
    name: str  # the same from run to run, whatever lines have moved
    where: str
    caller: str  # for a library's function, the user's line that led to it
    inside: str  # the library function in which most of its time is spent
    seconds: float
    sightings: int
    line: Frame  # the costliest; for a library's function, the user's line that led to it

    def __str__(self) -> str:
        if self.caller:
            return f"{self.name}, called from {self.caller},"
        return f"{self.name} at {self.where}" if self.where else self.name


def total(samples: Iterable[StackTime]) -> float:
    return sum(item.seconds for item in samples)


def _is_named(frame: Frame) -> bool:
    return not is_comprehension(frame.function)


def _is_public(frame: Frame) -> bool:
    name = short_name(frame)
    is_plumbing = frame.file.startswith(_PLUMBING_FILES) or _PLUMBING_CLASSES.match(frame.function)
    is_plumbing = is_plumbing or _PRIVATE_CLOSURE.match(frame.function)
    return not is_plumbing and (name in _OP_METHODS or not re.match(r"[_<]|wrap|decorate", name))


def label(frame: Frame) -> str:
    if frame.is_users:
        return "the script" if frame.function == "<module>" else f"{frame.function}()"
    owner, _, method = frame.function.rpartition(".")
    if owner and is_comprehension(method):
        return f"{owner}() ({frame.package})"
    name = owner if owner and method in _OP_METHODS else f"{frame.function}()"
    return f"{name} ({frame.package})"


def _library_op(frames: Stack, has_caller: bool) -> Frame | None:
    public = [frame for frame in frames if _is_public(frame)]
    if not public:
        return None
    same = [frame for frame in public if frame.package == public[0].package]
    ops = [frame for frame in same if short_name(frame) in _OP_METHODS and "." in frame.function]
    return ops[-1] if ops else public[0] if has_caller else same[-1]


def _blamed_frame(stack: Stack) -> tuple[Frame, Frame | None]:
    """Returns the frame to blame and, if that is a library's, the user's frame that called it.

    The user's outermost function, such as a `__getitem__`, contains everything and is not blamed.
    """
    own = [i for i, frame in enumerate(stack) if frame.is_users and _is_named(frame)]
    if len(own) > 1:
        return stack[own[-1]], None
    caller = stack[own[0]] if own else None
    op = _library_op(stack[own[0] + 1 :] if own else stack, caller is not None)
    informative = [frame for frame in stack if not frame.file.startswith(_DISPATCHERS)] or stack
    return (op, caller) if op else (caller or informative[-1], None)


def _culprit(frames: Sequence[tuple[Frame, Frame | None, StackTime]]) -> Culprit:
    lines: defaultdict[tuple[Frame, Frame | None], float] = defaultdict(float)
    inner: defaultdict[str, float] = defaultdict(float)
    for frame, caller, item in frames:
        lines[frame, caller] += item.seconds
        below = item.stack[item.stack.index(frame) + 1 :]
        foreign = tuple(f for f in below if not f.is_users and f.package != frame.package)
        if op := _library_op(foreign, has_caller=True):
            inner[label(op)] += item.seconds
    frame, caller = max(lines, key=lines.__getitem__)
    seconds = sum(lines.values())
    return Culprit(
        name=label(frame),
        where=f"{frame.file}:{frame.line}" if frame.is_users else "",
        caller=f"{label(caller)} at {caller.file}:{caller.line}" if caller else "",
        inside=next((name for name, time in inner.items() if time > seconds / 2), ""),
        seconds=seconds,
        sightings=sum(item.sightings for _, _, item in frames),
        line=caller or frame,
    )


def culprits(samples: Iterable[StackTime]) -> list[Culprit]:
    """Attributes each sample to exactly one function. The costliest comes first."""
    groups = defaultdict(list)
    for item in samples:
        frame, caller = _blamed_frame(item.stack)
        groups[label(frame)].append((frame, caller, item))
    return sorted(map(_culprit, groups.values()), key=lambda culprit: -culprit.seconds)


def _whole_line(top: Culprit, samples: Sequence[StackTime]) -> Culprit:
    """Blames the user's line if it makes many library calls, as a pandas query does."""
    is_librarys_function = top.caller and "()" in top.name
    if not is_librarys_function:
        return top
    line = _culprit([(top.line, None, item) for item in samples if top.line in item.stack])
    return line if line.seconds > 1.2 * top.seconds else top


def main_culprit(samples: Sequence[StackTime]) -> Culprit:
    """Returns the costliest culprit, or a caller of the user's that accounts for much more."""
    top = _whole_line(culprits(samples)[0], samples)
    groups = defaultdict(list)
    depths: Counter[str] = Counter()
    for item in samples:
        own = {label(f): f for f in item.stack if f.is_users and _is_named(f)}
        for depth, (name, frame) in enumerate(own.items()):
            if depth or len(own) == 1:  # the outermost function contains everything
                groups[name].append((frame, None, item))
            depths[name] = max(depths[name], depth)
    wider = [_culprit(group) for name, group in groups.items() if name != "the script"]
    wider = [c for c in wider if c.seconds >= total(samples) / 2 and c.seconds > 1.3 * top.seconds]
    if top.seconds < 0.45 * total(samples):
        candidates = wider
    else:
        candidates = [c for c in wider if depths[c.name] or c.name == top.name]
    return max(candidates, key=lambda culprit: depths[culprit.name], default=top)
