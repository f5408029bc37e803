"""Decides what the training thread was doing in each sample. Nothing is the model's by default.

The stacks that are known to train form a tree. Any other stack leaves that tree at one line of the
training loop, its branch, which answers for the time. What a branch is depends on what happens in
it: the model runs without gradients, a serialiser writes, or the model is given its result.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from stoker.doctor.probe.origins import is_comprehension
from stoker.doctor.probe.timeline import COLLECTING, NO_GRADIENTS, TRAINING
from stoker.doctor.record import Frame, Rank
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import StackTime
from stoker.doctor.verdict.stacks import Stack

_SPREADING = ("evaluation", "checkpoint")  # the code around these is part of them
_ADOPTABLE = ("code", "framework", "input", "sync", "unexplained")
_NOT_THE_USERS = ("model", "framework", "unexplained")
_MIN_SEED_SHARE = 0.1
_HOST_LIBRARIES = ("python", "numpy", "scipy", "sklearn", "pandas", "PIL", "matplotlib", "cv2")
_TENSOR_LIBRARIES = ("torch", "jax", "jaxlib", "tensorflow", "flax", "keras", "optax")


@dataclass
class _Node:
    children: dict[tuple[int, str, str], _Node] = field(default_factory=dict)
    seconds: Counter[str] = field(default_factory=Counter)


class _Tree:
    """Call paths. Calls from two lines of the user's are two paths; from a library's, one."""

    def __init__(self) -> None:
        self._root = _Node()

    def path(self, stack: Stack, grow: bool = False) -> Iterator[_Node]:
        node, line = self._root, 0
        for frame in stack:
            edge = line, frame.file, frame.function
            if edge not in node.children and not grow:
                return
            node = node.children.setdefault(edge, _Node())
            line = frame.line if frame.is_users else 0
            yield node

    def add(self, stack: Stack, activity: str = "", seconds: float = 0.0) -> None:
        for node in self.path(stack, grow=True):
            node.seconds[activity] += seconds  # type: ignore[assignment]

    def depth(self, stack: Stack) -> int:
        return sum(1 for _ in self.path(stack))


def _users_line(stack: Stack) -> Frame | None:
    own = (frame for frame in reversed(stack) if frame.is_users)
    return next((frame for frame in own if not is_comprehension(frame.function)), None)


def _is_host_library(below: Stack) -> bool:
    """Whether the user's line has called a library that does not compute on tensors."""
    return (
        bool(below)
        and below[0].package in _HOST_LIBRARIES
        and not any(frame.package == "torch" and "/nn/modules/" in frame.file for frame in below)
    )


def _distance_to_users_call(stack: Stack) -> int:
    """How many frames lie under the user's last, or 0 if a framework's loop is among them."""
    below = stacks.below_users_code(stack)
    is_direct = all(frame.package in (*_HOST_LIBRARIES, "torch") for frame in below)
    return len(below) if is_direct and len(below) < len(stack) else 0


def _from_users_call(stack: Stack) -> Stack:
    """Leaves out JAX's own frames, which only a function's first call has."""
    call = stack[-len(stacks.below_users_code(stack)) - 1 :]
    return call[: next((i for i, frame in enumerate(call) if i and frame.package == "jax"), None)]


def _contains(stack: Stack, calls: Iterable[Stack]) -> bool:
    return any(
        stack[start : start + len(call)] == call
        for call in calls
        for start, frame in enumerate(stack)
        if frame == call[0]
    )


class Activities:
    def __init__(self, rank: Rank, samples: list[StackTime]) -> None:
        self._rank, self._samples = rank, samples
        self._model_lines, self._input_lines = set(rank.model_lines), set(rank.input_lines)
        self._update_lines = set(rank.update_lines)
        self._unused_lines = set(rank.unused_lines) - self._input_lines
        self._transfers = {s.where: s.kind for s in rank.sites if s.kind in ("sync", "copy")}
        self._is_asynchronous = rank.device != "cpu" or rank.framework == "jax"
        training, inference = (
            [tuple(rank.frames[index] for index in stack) for stack in calls]
            for calls in (rank.training_calls, rank.inference_calls)
        )
        self._training_calls = {_from_users_call(stack) for stack in training}
        self._inference_calls = {_from_users_call(stack) for stack in inference}
        usual = [i for i in samples if i.origin.period == "steps" and not i.origin.in_stall]
        usual = [item for item in usual if not stacks.is_compiling(item.stack)]
        training += [i.stack for i in usual if self._trains(i) or self._is_forward_pass(i)]
        self.driver = next(filter(None, map(stacks.loop_driver, training)), "")
        self._has_training = bool(training)
        self._tree = _Tree()
        for stack in training:
            self._tree.add(stack)

    def grouped(self) -> defaultdict[str, list[StackTime]]:
        """The samples by activity. Those that are not the model's start at their branch.

        The activities are `model`, `compile`, `input`, `copy`, `sync`, `evaluation`, `checkpoint`,
        `callback`, `logging`, `garbage`, `framework`, `code` and `unexplained`.
        """
        found = [(self._activity(item), item) for item in self._samples]
        others = _Tree()
        for activity, item in found:
            others.add(item.stack, activity, item.seconds)
        evaluating = {self._branch(i.stack)[0].function for a, i in found if a == "evaluation"}
        groups = defaultdict(list)
        for first, item in found:
            branch, activity = self._branch(item.stack), first
            if activity in _ADOPTABLE:
                activity = self._adopted(item, others) or activity
            is_inline = activity in _ADOPTABLE and branch[0].function in evaluating
            if is_inline and item.origin.state == NO_GRADIENTS and _is_occasional(item):
                activity = "evaluation"
            is_walk = activity == "framework" and stacks.is_walking_modules(item.stack)
            is_whole = is_walk or activity in ("model", "compile")
            groups[activity].append(item if is_whole else item._replace(stack=branch))
        return groups

    def _branch(self, stack: Stack) -> Stack:
        if not self._has_training:  # the script's first call is all that is known of its loop
            own = [index for index, frame in enumerate(stack) if frame.is_users]
            return stack[own[0] :] if own else stack
        start = max(0, self._tree.depth(stack) - 1)
        if stack[start].package in (*_HOST_LIBRARIES, "torch"):  # none of these owns a loop
            start -= _distance_to_users_call(stack[: start + 1])
        while start and is_comprehension(stack[start].function):
            start -= 1
        return stack[start:]

    def _adopted(self, item: StackTime, others: _Tree) -> str:
        """The activity of the innermost call around the sample that evaluates or saves."""
        for node in reversed(list(others.path(item.stack))[self._tree.depth(item.stack) :]):
            activity = max(_SPREADING, key=node.seconds.__getitem__)
            if node.seconds[activity] > _MIN_SEED_SHARE * node.seconds.total():
                return activity if self._has_training else ""
        return ""

    def _trains(self, item: StackTime) -> bool:
        stack = item.stack
        if item.origin.state == TRAINING or stacks.is_backward(stack):
            return True
        if item.origin.state == NO_GRADIENTS and self._rank.framework != "torch":
            return False
        if any(stack[-1] == call[0] for call in self._training_calls):
            return True  # it is entering that call, or freeing what the call left
        return _contains(stack, self._training_calls) or (
            stacks.is_keras_step(stack) and not stacks.is_in_evaluation_api(stack)
        )

    def _runs_model(self, item: StackTime) -> bool:
        stack, line = item.stack, _users_line(item.stack)
        if stacks.first_layer_call(stack) is not None or stacks.is_compiled_call(stack):
            return True
        if line is None or line.where not in self._model_lines:
            return False
        below = stacks.below_users_code(stack)
        # A line such as `trainer.train()` runs the model, and all the rest of the loop as well.
        if any(call[0].where == line.where for call in self._training_calls):
            return all(frame.package == "torch" for frame in below)
        return not _is_host_library(below)

    def _is_forward_pass(self, item: StackTime) -> bool:
        is_other = self._is_inference(item) or self._is_other_work_in_forward(item.stack)
        return self._runs_model(item) and not is_other

    def _is_inference(self, item: StackTime) -> bool:
        """Whether the model, if it is running, computes no gradients."""
        if item.origin.state == NO_GRADIENTS or stacks.is_in_evaluation_api(item.stack):
            return True
        if any(frame.is_users and frame.where in self._unused_lines for frame in item.stack):
            return True
        is_taped = self._rank.framework == "torch" or not self._rank.training_calls
        return not is_taped or item.origin.period == "pause"

    def _is_other_work_in_forward(self, stack: Stack) -> bool:
        """Whether the user's PyTorch module is at a line that ran no tensor operation."""
        line, first = _users_line(stack), stacks.first_layer_call(stack)
        if not self._rank.training_calls or not self._model_lines or not line or first is None:
            return False
        below = stacks.below_users_code(stack)
        is_own_python = not below and line.where not in self._model_lines
        return line in stack[first:] and (is_own_python or _is_host_library(below))

    def _activity(self, item: StackTime) -> str:
        if item.origin.device == TRAINING:
            return "model"  # whatever the host does meanwhile costs nothing
        activity = self._host_activity(item)
        if item.origin.state != COLLECTING:
            return activity
        # Allocating sets off a collection, so one that the user's line set off is that line's.
        is_asked_for = "collect" in item.stack[-1].calls
        return "garbage" if is_asked_for or activity in _NOT_THE_USERS else activity

    def _host_activity(self, item: StackTime) -> str:
        stack, origin = item.stack, item.origin
        if stacks.is_compiling(stack) and not stacks.is_preparing_prediction(stack):
            return "compile"
        if stacks.is_saving(stack):
            return "checkpoint"
        if (
            origin.role == "fetch" and self.driver == "Keras"
        ):  # it may be an epoch's last, empty one
            return "evaluation" if stacks.is_in_evaluation_api(stack) else "framework"
        if origin.role == "fetch":
            return "evaluation"  # the steps' own fetches are timed, and are not among these samples
        if stacks.is_importing(stack):
            return "code"
        line = _users_line(stack)
        transfer = self._transfers.get(line.where, "") if line else ""
        if transfer and not stacks.below_users_code(stack):
            return transfer
        is_reading = stacks.is_reading_back(stack) and not origin.device
        if is_reading and self._is_asynchronous and origin.state != NO_GRADIENTS:
            return "sync"
        if callback := stacks.callback_part(stack):
            is_evaluations = stacks.is_in_evaluation_api(stack[: -len(callback)])
            outer = stacks.callback_part(stack[: -len(callback) - 1])
            return "evaluation" if is_evaluations and not outer else "callback"
        if stacks.is_logging(stack):
            return "logging"
        if stacks.is_walking_modules(stack) and not origin.device and not _is_occasional(item):
            return "framework"
        return self._model_activity(item) or self._loop_activity(item, is_reading)

    def _model_activity(self, item: StackTime) -> str:
        stack, branch = item.stack, self._branch(item.stack)[0]
        is_paused = item.origin.period == "pause"
        if self._trains(item):
            return "model"
        is_off = item.origin.state == NO_GRADIENTS
        is_compiled_inference = is_off and self._rank.framework != "torch"
        is_layer = stacks.first_layer_call(stack) is not None
        if not is_layer and stacks.is_model_library(stack) and not is_paused:
            return "" if is_off and _is_occasional(item) else "model"
        is_inference = _contains(stack, self._inference_calls) or is_compiled_inference
        if branch.where in self._update_lines and not _is_occasional(item):
            is_tensor_work = any(frame.package in _TENSOR_LIBRARIES for frame in stack[1:])
            if is_tensor_work or is_inference or item.origin.device or stack[-1] == branch:
                return "model"
        if not is_inference and not self._runs_model(item):
            return "evaluation" if stacks.is_in_evaluation_api(stack) else ""
        if not self._has_training:
            return "model"  # the script only infers
        first = stacks.first_layer_call(stack)
        is_in_forward = first is not None and first < self._tree.depth(stack)
        is_needed = is_in_forward or branch.where in self._input_lines or not branch.is_users
        if is_inference or self._is_inference(item):
            is_apart = stacks.is_in_evaluation_api(stack) or is_paused
            if is_apart or (_is_occasional(item) and not is_in_forward):
                return "evaluation"
            if is_needed and not is_layer and self._rank.framework == "tensorflow":
                return ""  # a tf.function that prepares the batch
            return "model" if is_needed or branch.where in self._model_lines else "evaluation"
        if item.origin.in_stall and not is_needed and branch.where not in self._model_lines:
            return "evaluation"  # with gradients left on
        return "code" if self._is_other_work_in_forward(stack) else "model"

    def _loop_activity(self, item: StackTime, is_reading: bool) -> str:
        stack, branch = item.stack, self._branch(item.stack)
        if stacks.loader_kind(stack):
            return "input" if item.origin.period == "steps" else "evaluation"
        if not self._rank.framework:
            return "unexplained"  # without a known framework, any line could be the model
        if not any(frame.is_users for frame in branch):
            return "framework"
        if item.origin.period == "pause" and ends_tf_iterator(self._rank, item):
            return "framework"
        if self._may_be_model(stack):
            return "unexplained"
        if branch[0].where in self._input_lines and item.origin.period == "steps":
            return "input"
        return "sync" if is_reading else "code"

    def _may_be_model(self, stack: Stack) -> bool:
        """Where the model's lines are unknown, its operations cannot be told from others."""
        leaf = stack[-1]
        if self._model_lines or not leaf.is_users:
            return False
        if self._rank.framework == "torch":
            return not leaf.calls or leaf.call.startswith(("torch.", "F."))
        return self._rank.framework == "jax" and not self._rank.training_calls


def ends_tf_iterator(rank: Rank, item: StackTime) -> bool:
    """Freeing a tf.data iterator waits for its autotuner, at a `for` line that makes no call."""
    is_idle = not item.stack[-1].calls and item.running < item.seconds / 2
    is_between = _is_occasional(item) or item.origin.period == "end"
    return rank.framework == "tensorflow" and is_idle and is_between


def _is_occasional(item: StackTime) -> bool:
    return item.origin.period == "pause" or item.origin.in_stall
