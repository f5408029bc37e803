"""Times every operation of two warm-up steps of a PyTorch model, forward and backward.

A `TorchFunctionMode` intercepts each forward operation. The backward pass runs no Python, so it is
timed by a hook on each autograd node. Autograd numbers its nodes in the order of their creation,
which ties each node to the operation that made it.
"""

from __future__ import annotations

import bisect
import contextlib
import gc
import statistics
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from ..session import Session
from ..timeline import NO_GRADIENTS
from .costs import best_seconds, measure_speeds, tensors_in, torch_demand
from .lines import Line, ModelLines, users_lines
from .meters import Account, CpuMeter, CudaMeter
from .sites import Site, Sites
from .trials import Trials

INSPECTED_STEPS = (1, 2)
_MAX_CALLS = 300_000
_CALIBRATING_CALLS = 16
_READBACKS = {
    *("item", "tolist", "numpy", "nonzero", "unique", "masked_select", "equal", "allclose"),
    *("__bool__", "__float__", "__int__", "__index__", "__repr__", "__format__", "__array__"),
}
_HOOK_CALLERS = ("inner", "_call_impl")
_MOVES = {"to", "cuda", "cpu", "copy_", "tensor", "as_tensor"}


class Inspector:
    def __init__(self, session: Session, torch: Any) -> None:
        self.is_active = False
        self._session, self._torch = session, torch
        self._sites = Sites(torch.nn.Module._call_impl.__code__)
        self._paths: dict[int, str] = {}
        self._lines = ModelLines()
        self._first_nodes: list[int] = []
        self._node_sites: list[tuple[Site, tuple[Line, ...]]] = []
        self._checking, self._differentiating = [0.0], [0.0]
        self._undo: list[Callable[[], object]] = []
        self._free_calls: list[tuple[Account, Account]] = []  # such as reading a shape
        self._steps = self._calls = self._thread = 0
        self._inferring = 0  # the depth of module calls without gradients
        self._mode: Any = None
        self._trials = Trials(torch)
        guarded = session.journal.guarded
        self._account_for = guarded("the layers", self._account_for_operation)
        self._entered = guarded("the layers", self._enter_module)
        self._left = guarded("the layers", self._leave_module)

    def schedule(self, device: Any) -> None:
        self._device, self._scalar = device, self._torch.zeros((), device="cpu")
        timeline, guarded = self._session.timeline, self._session.journal.guarded
        if device.type in ("cpu", "cuda"):  # other devices cannot be timed
            timeline.after_fetch = guarded("the layers", self._begin)
            timeline.before_fetch = guarded("the layers", self._end)

    def abandon(self) -> None:
        self.is_active = False
        self._session.timeline.before_fetch = self._session.timeline.after_fetch = None
        self._unhook()

    def _begin(self) -> None:
        torch, timeline = self._torch, self._session.timeline
        if self._mode is not None or timeline.steps not in INSPECTED_STEPS:
            return
        if timeline.state == NO_GRADIENTS and timeline.is_fed:  # validation
            return
        compiler = sys.modules.get("torch._dynamo.utils")
        if compiler and compiler.counters.get("frames"):
            self.abandon()  # hooks would make torch.compile compile again
            return
        inspector = self

        class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc,name-defined]
            def __torch_function__(
                self, func: Any, types: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                return inspector._operate(func, args, kwargs or {})

        hooks = torch.nn.modules.module
        self._undo = [
            hooks.register_module_forward_pre_hook(self._entered).remove,
            hooks.register_module_forward_hook(self._left, always_call=True).remove,
        ]
        self._thread, self._step = threading.get_ident(), self._session.timeline.steps
        if gc.isenabled():  # one collection can take longer than any layer
            gc.disable()
            self._undo.append(gc.enable)
        self._mode = Mode().__enter__()
        is_gpu = self._device.type == "cuda"
        self._meter = CudaMeter(torch, self._device) if is_gpu else CpuMeter()
        self.is_active = True
        for _call in range(_CALIBRATING_CALLS):
            _ = self._scalar.shape

    def _undo_hooks(self) -> None:
        while self._undo:
            self._undo.pop()()

    def _unhook(self) -> None:
        self._undo_hooks()
        overrides = self._torch.overrides
        if self._mode in overrides._get_current_function_mode_stack():
            above = []  # the script may have entered modes of its own since
            while (top := overrides._pop_mode()) is not self._mode:
                above.append(top)
            for mode in reversed(above):
                overrides._push_mode(mode)
        elif self._mode is not None and threading.get_ident() == self._thread:
            _drop_when_pushed(overrides, self._mode)
        self._mode = None
        self._sites.forget_activations()
        self._sites.modules.clear()
        self._inferring = 0

    def _end(self) -> None:
        steps = self._session.timeline.steps
        if self._mode is not None:
            self.is_active = False
            self._unhook()
            self._meter.settle()
            self._steps += steps > self._step
        if steps > INSPECTED_STEPS[-1]:
            self.abandon()
            if self._steps and self._calls < _MAX_CALLS:
                self._report()

    def _report(self) -> None:
        torch, device = self._torch, self._device
        is_gpu = device.type == "cuda"
        speeds = measure_speeds(
            lambda shape: torch.ones(shape, device=device, dtype=torch.float32),
            lambda _: is_gpu and torch.cuda.synchronize(device),
            is_gpu,
        )
        free = sorted(before[0] + own[0] for before, own in self._free_calls)
        interception = statistics.fmean(free[: len(free) * 9 // 10])
        sites = [s.summary(self._steps, speeds, interception) for s in self._sites.by_key.values()]
        self._session.fact("layers", {"sites": sites, "is_complete": True})
        self._session.fact("model_lines", sorted(self._lines.found))
        self._session.fact("unused_lines", sorted(self._lines.unused))
        if checking := self._checking[0]:
            self._session.fact("checking_share", checking / (checking + self._differentiating[0]))
        if is_gpu and any(site["kind"] == "copy" for site in sites):
            pinned = torch.empty(1 << 24, dtype=torch.uint8, pin_memory=True)
            seconds = best_seconds(lambda: pinned.to(device), is_gpu)
            self._session.fact("pinned_bytes_per_second", pinned.numel() / seconds)
        self._trials.schedule(self._session, device)

    def _is_watching(self) -> bool:
        return self.is_active and threading.get_ident() == self._thread

    def _enter_module(self, module: Any, inputs: Any) -> None:
        if not self._is_watching():
            return
        sites = self._sites
        if self._inferring or not (sites.modules or self._torch.is_grad_enabled()):
            self._inferring += 1  # evaluation is no part of the step's layers
            return
        self._meter.charge(sites.of_module(sites.modules[-1]).between if sites.modules else None)
        if not self._paths:
            self._note_batch_size(inputs)
        if id(module) not in self._paths:
            for path, member in module.named_modules():
                is_keras = hasattr(member, "trainable_weights")
                self._paths.setdefault(id(member), member.name if is_keras else path)
        sites.modules.append(module)
        site = sites.of_module(module)
        site.calls += 1
        site.members[self._paths[id(module)] or type(module).__name__] = None
        self._meter.charge(None)

    def _note_batch_size(self, inputs: Any) -> None:
        self.is_active = False  # reading a shape is an operation too
        shapes = [tensor.shape for tensor in tensors_in(self._torch, inputs)]
        self.is_active = True
        if shapes and len(shapes[0]) > 1:
            self._session.fact("batch_size", shapes[0][0])

    def _leave_module(self, module: Any, *_: Any) -> None:
        if self._is_watching() and self._inferring:
            self._inferring -= 1
            self._meter.charge(None)
        elif self._is_watching() and self._sites.modules:
            self._meter.charge(self._sites.of_module(module).between)
            self._sites.modules.pop()

    def _operate(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("backward", "grad") or self._inferring or not self._is_watching():
            return func(*args, **kwargs)
        self._calls += 1
        if self._calls >= _MAX_CALLS:  # the script has left its loop
            self.is_active = False
            self._undo_hooks()
        between, forward = [0.0], [0.0]
        self._meter.charge(between)
        first_node = self._torch.autograd._get_sequence_nr()
        result = func(*args, **kwargs)
        self._meter.charge(forward)
        self._account_for(func, args, kwargs, result, first_node, between, forward)
        self._meter.charge(None)
        return result

    def _account_for_operation(
        self,
        func: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        result: Any,
        first_node: int,
        between: Account,
        forward: Account,
    ) -> None:
        name = getattr(func, "__name__", "")
        inputs = list(tensors_in(self._torch, (args, tuple(kwargs.values()))))
        outputs = [] if name == "__get__" else list(tensors_in(self._torch, result))
        if name == "__setitem__":
            outputs = inputs[-1:]
        demand = torch_demand(name, args, inputs, outputs) if outputs else None
        kind = _transfer(name, inputs, outputs) or ("arithmetic" if demand and demand.flops else "")
        site, frame = self._sites.at(sys._getframe(), kind)
        is_differentiable = self._torch.autograd._get_sequence_nr() > first_node
        is_in_model = is_differentiable or bool(self._sites.modules)
        if site.kind == "code" and not is_in_model:
            site, frame = self._sites.at(sys._getframe(), "loop")
        self._meter.credit(site.between, between)
        self._meter.credit(site.forward, forward)
        site.interceptions += 1
        if lines := users_lines(sys._getframe()):
            self._lines.operation(func, inputs, list(tensors_in(self._torch, result)), lines[0])
            is_inside = self._sites.modules and frame and not _is_hook(frame)
            if is_inside and outputs and name not in _MOVES:
                self._lines.found.add(lines[0])  # in a module of the user's
        if name == "__get__":
            self._free_calls.append((between, forward))
        if is_differentiable:
            self._first_nodes.append(first_node)
            self._node_sites.append((site, lines))
            self._lines.differentiable.update(lines)
        if not demand and kind != "sync":
            return
        site.operations += demand.operations if demand else 1
        if demand:
            site.flops += demand.flops
            site.gradient_bytes += demand.gradient_bytes
            site.bytes += demand.bytes / (2 if kind == "copy" else 1)
            if demand.flops:
                self._trials.offer(func, args, kwargs, outputs[0], demand.flops)
        if kind == "copy" and inputs:
            site.is_pinned = inputs[-1].is_pinned()
        if frame is not None:
            site.lines[frame.f_lineno].append(forward)
            if frame is not site.activation and not site.members:
                site.activation = frame
                site.calls += 1

    @contextlib.contextmanager
    def backward(self, losses: Any) -> Iterator[None]:
        handles: list[Any] = []
        running: list[Account | None] = [None]

        def start(account: Account) -> Any:
            def hook(_: Any) -> None:
                if running[0] is not account:
                    self._meter.charge(running[0])
                    running[0] = account

            return hook

        def check(*_: Any) -> None:
            """Anomaly detection checks a node's results after its hooks, and before the next."""
            if account := running[0]:
                self._meter.charge(spent := [0.0])
                self._meter.credit(account, spent)
                self._meter.credit(self._differentiating, spent)
            running[0] = self._checking

        self._sites.forget_activations()
        self.is_active = False  # checkpointed modules run again in there
        is_checking = self._torch.is_anomaly_enabled()
        with self._session.journal.attempt("the backward pass"):
            for node, (site, lines) in self._nodes(losses):
                handles.append(node.register_prehook(start(site.backward)))
                handles += [node.register_hook(check)] if is_checking else []
                self._lines.reached_by_backward(lines)
        self._meter.charge(None)
        try:
            yield
        finally:
            self._meter.charge(running[0])
            for handle in handles:
                handle.remove()
            self._meter.charge(None)
            self.is_active = True

    def _nodes(self, losses: Any) -> Iterator[tuple[Any, tuple[Site, tuple[Line, ...]]]]:
        waiting = [loss.grad_fn for loss in tensors_in(self._torch, losses)]
        seen = set()
        while waiting:
            node = waiting.pop()
            if node is None or node in seen or not node.next_functions:
                continue
            seen.add(node)
            waiting.extend(following for following, _ in node.next_functions)
            if place := bisect.bisect_right(self._first_nodes, node._sequence_nr()):
                yield node, self._node_sites[place - 1]


def _is_hook(frame: FrameType) -> bool:
    """A module's hook is part of the model only if the backward pass reaches it."""
    caller = frame.f_back
    variables = caller.f_locals if caller and caller.f_code.co_name in _HOOK_CALLERS else {}
    return getattr(variables.get("hook"), "__code__", None) is frame.f_code


def _drop_when_pushed(overrides: Any, mode: Any) -> None:
    """PyTorch takes a mode off the stack while it runs, and a step can end in its `backward`."""
    push = overrides._push_mode

    def push_others(pushed: Any) -> None:
        if pushed is mode:
            overrides._push_mode = push
        else:
            push(pushed)

    overrides._push_mode = push_others


def _transfer(name: str, inputs: list[Any], outputs: list[Any]) -> str:
    """Whether an operation makes the host wait for a value, or copies one to the GPU."""
    if name in _READBACKS and inputs and inputs[0].is_cuda:
        return "sync"
    if name in _MOVES and outputs:
        is_from_gpu = bool(inputs) and inputs[-1 if name == "copy_" else 0].is_cuda
        if is_from_gpu != outputs[0].is_cuda:
            return "sync" if is_from_gpu else "copy"
    return ""
