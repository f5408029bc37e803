"""Chooses the function to blame for a set of stack samples.

A stack's leaf is seldom a name that the user knows. Each sample is therefore attributed to the
user's innermost function or, failing that, to the public library call that the user's code made.
`main_culprit` then widens the top result to a whole line or to a caller, if that explains more.
"""

from __future__ import annotations

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stoker.doctor.probe.origins import is_comprehension
from stoker.doctor.record import Frame, Sample
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.stacks import Stack, short_name

_PLUMBING_FILES = (
    *("torch/utils/data/", "torch/nn/modules/", "torch/utils/_", "torch/_ops", "torch/_tensor.py"),
    *("keras/src/trainers/", "keras/src/tree/", "keras/src/utils/traceback", "optree/"),
    *("tensorflow/python/data/", "tensorflow/python/ops/script_ops", "tensorflow/python/autograph"),
    *("tensorflow/autograph", "tensorflow/python/util/", "stoker/", "contextlib.py", "runpy.py"),
    *("threading.py", "multiprocessing/", "concurrent/", "<frozen ", "jax/_src/traceback_util"),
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
    origin: Sample = Sample("loop", "steps", (), 0, 0.0)  # for its period and state

    @property
    def blocked(self) -> float:
        return max(0.0, self.seconds - self.running - self.queueing)

    def times(self, factor: float) -> StackTime:
        seconds, running, queueing = (factor * time for time in self[1:4])
        return self._replace(seconds=seconds, running=running, queueing=queueing)


@dataclass(frozen=True)
class Culprit:
    name: str  # the same from run to run, whatever lines have moved
    where: str
    caller: str  # for a library's function, the user's line that led to it
    inside: str  # the call or library function in which most of its time is spent
    seconds: float
    sightings: int
    line: Frame  # the costliest; for a library's function, the user's line that led to it

    def __str__(self) -> str:
        if self.caller:
            return f"{self.name}, called from {self.caller},"
        return f"{self.name} at {self.where}" if self.where else self.name


def total(samples: Iterable[StackTime]) -> float:
    return sum(item.seconds for item in samples)


def sightings(samples: Iterable[StackTime]) -> int:
    return sum(item.sightings for item in samples)


def scaled(samples: Sequence[StackTime], seconds: float) -> list[StackTime]:
    """Scales the samples, which give only proportions, to a total that a timer measured."""
    factor = seconds / total(samples) if total(samples) else 0.0
    return [item.times(factor) for item in samples]


def _is_named(frame: Frame) -> bool:
    return not is_comprehension(frame.function)


def is_public(frame: Frame) -> bool:
    name = short_name(frame)
    is_plumbing = frame.file.startswith(_PLUMBING_FILES) or _PLUMBING_CLASSES.match(frame.function)
    is_plumbing = is_plumbing or _PRIVATE_CLOSURE.match(frame.function)
    return not is_plumbing and (name in _OP_METHODS or not re.match(r"[_<]|wrap|decorate", name))


def label(frame: Frame) -> str:
    if frame.is_users:
        return "the script" if frame.function == "<module>" else f"{frame.function}()"
    if frame.file == "PIL/ImageFile.py":  # Pillow decodes late, inside whatever needs the pixels
        return "image decoding (PIL)"
    owner, _, method = frame.function.rpartition(".")
    if frame.package == "keras" and owner.endswith("Trainer"):  # a base class that users never see
        return f"Model.{method}() (keras)"
    if owner and is_comprehension(method):
        return f"{owner}() ({frame.package})"
    name = (
        owner
        if owner and method in _OP_METHODS and frame.package != "PIL"
        else f"{frame.function}()"
    )
    return f"{name} ({frame.package})"


def call_label(frame: Frame) -> str:
    """What a line is doing: `gc.collect()`, `pixels[...]`, or nothing if it makes no named call."""
    call = frame.call or (frame.calls[0] if len(frame.calls) == 1 else "")
    return call if not call or call.endswith("]") else f"{call}()"


def _library_op(frames: Stack, has_caller: bool) -> Frame | None:
    public = [frame for frame in frames if is_public(frame)]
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
    inside = next((name for name, time in inner.items() if time > seconds / 2), "")
    is_operator = inside and "()" not in inside  # a transform's class says more than `transform()`
    if frame.is_users and frame.call and lines[frame, caller] > seconds / 2 and not is_operator:
        inside = call_label(frame)
    name = label(frame)
    if caller and caller.call and caller.calls and frame.function.startswith(caller.calls[0] + "_"):
        name = call_label(caller)  # the library's name for it is a private variant
    return Culprit(
        name=name,
        where=f"{frame.file}:{frame.line}" if frame.is_users else "",
        caller=f"{label(caller)} at {caller.file}:{caller.line}" if caller else "",
        inside=inside,
        seconds=seconds,
        sightings=sum(item.sightings for _, _, item in frames),
        line=caller or frame,
    )


def _is_loops_own(item: StackTime) -> bool:
    own = [frame for frame in item.stack if frame.is_users and _is_named(frame)]
    return item.stack[0].is_users and len(own) == 1


def _line_culprit(samples: list[StackTime]) -> Culprit:
    """A line of the training loop is named by its costliest call."""
    found = _culprit([(item.stack[0], None, item) for item in samples])
    name = call_label(found.line) or found.inside or "the line"
    return dataclasses.replace(found, name=name, inside="")


def culprits(samples: Iterable[StackTime], from_loop: bool = False) -> list[Culprit]:
    """Attributes each sample to exactly one function. The costliest comes first.

    With `from_loop`, each stack starts in the training loop, whose own time is given by line.
    """
    groups, lines = defaultdict(list), defaultdict(list)
    for item in samples:
        if from_loop and _is_loops_own(item):
            lines[item.stack[0].where].append(item)
        else:
            frame, caller = _blamed_frame(item.stack)
            groups[label(frame)].append((frame, caller, item))
    found = [*map(_culprit, groups.values()), *map(_line_culprit, lines.values())]
    return sorted(found, key=lambda culprit: -culprit.seconds)


def _whole_line(top: Culprit, samples: Sequence[StackTime]) -> Culprit:
    """Blames the user's line if it makes many library calls, as a pandas query does."""
    is_librarys_function = top.caller and "()" in top.name
    if not is_librarys_function:
        return top
    line = _culprit([(top.line, None, item) for item in samples if top.line in item.stack])
    return line if line.seconds > 1.2 * top.seconds else top


def main_culprit(samples: Sequence[StackTime], from_loop: bool = False) -> Culprit:
    """Returns the costliest culprit, or a caller of the user's that accounts for much more."""
    top = _whole_line(culprits(samples, from_loop)[0], samples)
    groups = defaultdict(list)
    depths: Counter[str] = Counter()
    for item in samples:
        own = {label(f): f for f in item.stack if f.is_users and _is_named(f)}
        for depth, (name, frame) in enumerate(own.items()):
            if depth or (
                len(own) == 1 and not (from_loop and _is_loops_own(item))
            ):  # the outermost function contains everything
                groups[name].append((frame, None, item))
            depths[name] = max(depths[name], depth)
    wider = [_culprit(group) for name, group in groups.items() if name != "the script"]
    wider = [c for c in wider if c.seconds >= total(samples) / 2 and c.seconds > 1.3 * top.seconds]
    if top.seconds < 0.45 * total(samples):
        candidates = wider
    else:
        candidates = [c for c in wider if depths[c.name] or c.name == top.name]
    return max(candidates, key=lambda culprit: depths[culprit.name], default=top)


def entry_of(samples: Iterable[StackTime]) -> tuple[str, str]:
    """The call by which the loop enters most of these samples, and the user's line that makes it.

    For work such as evaluation, that line is the one to change, however deep the time is spent.
    """
    entries: defaultdict[tuple[str, str], float] = defaultdict(float)
    for item in samples:
        loop, *below = item.stack
        own = [frame for frame in below if frame.is_users and _is_named(frame)]
        if loop.is_users:
            is_called = (
                own and stacks.first_layer_call(item.stack[: item.stack.index(own[0])]) is None
            )
            name = label(own[0]) if is_called else call_label(loop) or "the line"
            entries[name, loop.where] += item.seconds
        else:
            below = list(stacks.callback_part(item.stack)) or below
            frame = next((f for f in below if f.is_users or is_public(f)), loop)
            is_private = not frame.is_users and len(below) > 1 and frame == loop
            name = label(below[0] if is_private else frame)
            entries[name, frame.where if frame.is_users else ""] += item.seconds
    return max(entries, key=entries.__getitem__)
