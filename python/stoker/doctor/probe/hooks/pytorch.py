"""PyTorch's DataLoader, backward pass, optimizers and gradient mode.

Lightning, Accelerate and Hugging Face's Trainer need nothing more.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from threading import get_ident
from types import CodeType
from typing import Any

from ..clocks import now
from ..devices import CudaTimer
from ..frames import users_call_site
from ..layers.eager import Inspector
from ..origins import describe_function
from ..session import Session
from ..sources import plain_attributes
from ..streak import MAX_UPDATES
from ..timeline import NO_GRADIENTS, TRAINING
from .anomaly import hook_anomalies

_SPLITTING_NAMES = {"get_worker_info", "split_by_worker", "sharding_filter"}
_SPLITTING_PACKAGES = ("datasets", "webdataset", "litdata", "streaming", "torchdata", "stoker")
_STEPS_WITH_CALLS = 3


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _splits_among_workers(dataset: Any, depth: int = 2) -> bool:
    """Whether an IterableDataset, a function that it calls or one that it wraps asks who reads."""
    classes = [cls for cls in type(dataset).__mro__ if not cls.__module__.startswith("torch.")]
    if any(cls.__module__.partition(".")[0] in _SPLITTING_PACKAGES for cls in classes):
        return True
    for method in (item for cls in classes for item in vars(cls).values()):
        if hasattr(method, "__code__"):
            called = [method, *map(method.__globals__.get, _names(method.__code__))]
            codes = [item.__code__ for item in called if hasattr(item, "__code__")]
            if any(_SPLITTING_NAMES.intersection(_names(code)) for code in codes):
                return True
    base = sys.modules["torch"].utils.data.IterableDataset
    members = list(getattr(dataset, "__dict__", {}).values())
    members += [item for group in members if type(group) is list for item in group[:8]]
    inner = [item for item in members if base in type(item).__mro__] if depth else []
    return bool(inner) and all(_splits_among_workers(item, depth - 1) for item in inner)


def _describe(loader: Any) -> dict[str, Any]:
    names = ("batch_size", "num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
    settings = {name: getattr(loader, name, None) for name in names}
    settings.update({f"dataset.{k}": v for k, v in plain_attributes(loader.dataset).items()})
    is_stream = isinstance(loader.dataset, sys.modules["torch"].utils.data.IterableDataset)
    start = getattr(loader.worker_init_fn, "__code__", None)
    is_split_at_start = start and _SPLITTING_NAMES.intersection(_names(start))
    return {
        "workers": loader.num_workers,
        "settings": settings,
        "collate": describe_function(loader.collate_fn)[0].removesuffix("()"),
        "repeats_in_workers": is_stream
        and not (is_split_at_start or _splits_among_workers(loader.dataset)),
        "is_drop_in": type(loader.timeout).__name__ == "MarkedTimeout",
    }


def _hook_loaders(session: Session, dataloader: Any) -> None:
    timeline = session.timeline

    def open_loader(original: Any, loader: Any) -> Any:
        if type(loader.dataset).__module__.startswith("keras.src.trainers"):
            return original(loader)  # Keras's wrapper for other kinds of data
        source = timeline.source_of(loader, "DataLoader", _describe)
        iterator = timeline.fetch(source, "open", original, loader)
        if isinstance(iterator, dataloader._BaseDataLoaderIter):
            iterator._stoker_source = source
        return iterator

    def timed(original: Any) -> Any:
        def next_batch(iterator: Any) -> Any:
            if (source := getattr(iterator, "_stoker_source", None)) is None:
                return original(iterator)
            return timeline.fetch(source, "batch", original, iterator)

        return next_batch

    session.patches.wrap(dataloader.DataLoader, "__iter__", open_loader)
    session.patches.replace(dataloader._BaseDataLoaderIter, "__next__", timed)


def _hook_gradient_mode(session: Session, torch: Any) -> None:
    """The mode is the thread's own, so the sampler cannot ask for it."""
    timeline, is_enabled = session.timeline, torch.is_grad_enabled

    def noting(original: Any) -> Any:
        def change(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            if get_ident() == timeline.thread:
                timeline.state = "" if is_enabled() else NO_GRADIENTS
            return result

        return change

    def noting_mode(original: Any) -> Any:
        def change(self: Any, mode: bool) -> None:  # an optimizer calls this twice a step
            original(self, mode)
            if get_ident() == timeline.thread:
                timeline.state = "" if mode else NO_GRADIENTS

        return change

    # `no_grad` goes through `set_grad_enabled`, and TorchScript compiles its source.
    session.patches.replace(torch.set_grad_enabled, "__init__", noting_mode)
    session.patches.replace(torch.set_grad_enabled, "__call__", noting)
    for mode in (torch.set_grad_enabled, torch.enable_grad, torch.inference_mode):
        for name in ("__enter__", "__exit__"):
            session.patches.replace(mode, name, noting)


def _hook_training(session: Session, torch: Any) -> None:
    timeline, streak = session.timeline, session.timeline.streak
    inspector = Inspector(session, torch)
    graph_task = torch._C._current_graph_task_id
    is_tracing = torch.compiler.is_dynamo_compiling
    is_described = is_in_hook = False

    def describe_model(device: Any) -> None:
        session.fact("framework", "torch")
        session.fact("device", device.type)
        session.setting("torch threads", torch.get_num_threads())
        compiler = sys.modules.get("torch._dynamo.utils")
        is_compiled = bool(compiler and compiler.counters.get("frames"))
        timeline.needs_shapes |= is_compiled or device.type != "cpu"
        if device.type == "cuda":
            properties = torch.cuda.get_device_properties(device)
            session.fact("gpu", str(getattr(properties, "uuid", "")))
            session.setting("cudnn.benchmark", torch.backends.cudnn.benchmark)
            timeline.device = CudaTimer(session.journal, torch, device)
            session.sampler.device_memory = lambda: int(torch.cuda.memory_allocated(device))
        if session.options.layers:
            inspector.schedule(device)

    def timed(original: Any) -> Any:
        def backward(losses: Any, *args: Any, **kwargs: Any) -> Any:
            if not streak.is_in_loop or not kwargs.get("accumulate_grad"):
                return checked(losses, *args, **kwargs)
            streak.is_in_loop, start = False, now()
            try:
                gradients = original(losses, *args, **kwargs)
            finally:
                streak.is_in_loop = streak.source is not None
            streak.trained_at = end = now()
            streak.backward += end - start
            if not streak.is_in_loop:  # something in the backward pass ended the streak
                session.trained(end - start)
            return gradients

        def checked(losses: Any, *args: Any, **kwargs: Any) -> Any:
            nonlocal is_described
            is_nested = graph_task() != -1  # as in checkpointing
            if timeline.is_fetching or is_nested or not timeline.is_open:
                return original(losses, *args, **kwargs)
            if not kwargs.get("accumulate_grad") and torch._guards.TracingContext.try_get():
                return original(losses, *args, **kwargs)  # torch.compile is tracing
            if not is_described:
                is_described = True
                with session.journal.attempt("the model"):
                    describe_model(getattr(losses[0], "device", torch.device("cpu")))
            timeline.state, start = "", now()
            if inspector.is_active:
                with inspector.backward(losses):
                    gradients = original(losses, *args, **kwargs)
            else:
                gradients = original(losses, *args, **kwargs)
            seconds = now() - start
            if timeline.steps < _STEPS_WITH_CALLS:
                session.note_call(TRAINING, users_call_site())
            is_by_hand = not timeline.has_optimizer and not timeline.is_in_fit
            session.trained(seconds, users_call_site() if is_by_hand else None)
            return gradients

        return backward

    def create_optimizer(original: Any, *args: Any, **kwargs: Any) -> None:
        timeline.has_optimizer = True
        original(*args, **kwargs)

    def after_update(optimizer: Any, _args: Any, _kwargs: Any) -> None:
        nonlocal is_in_hook
        if is_tracing():
            return
        if streak.is_in_loop and streak.backward and streak.updates < MAX_UPDATES:
            streak.updates += 1
            streak.trained_at = now()
        elif not torch.compiler.is_compiling():
            is_in_hook = timeline.has_optimizer = True
            timeline.mark_update(id(optimizer))
            is_in_hook = False

    session.patches.replace(torch.autograd, "_engine_run_backward", timed)
    optimizers = sys.modules["torch.optim.optimizer"]
    session.patches.wrap(optimizers.Optimizer, "__init__", create_optimizer)
    handle = optimizers.register_optimizer_step_post_hook(after_update)
    # The hook may end the session, and cannot be removed while it runs. It is then inert.
    session.patches.on_undo(lambda: is_in_hook or handle.remove())
    session.patches.on_undo(inspector.abandon)


def _keep_compiler_out(rules: Any) -> None:
    """torch.compile would otherwise compile the measuring, if it is given the whole step."""
    folder = os.path.dirname(os.path.dirname(__file__)) + os.sep
    if folder not in rules.SKIP_DIRS:
        rules.SKIP_DIRS.append(folder)
        rules._recompile_re()


def hook_pytorch(session: Session, torch: Any) -> None:
    _hook_loaders(session, torch.utils.data.dataloader)
    _hook_gradient_mode(session, torch)
    _hook_training(session, torch)
    timer = functools.partial(hook_anomalies, session)
    session.patches.when_imported("torch.fx.traceback", session.journal.guarded("anomalies", timer))
    guarded = session.journal.guarded("beside torch.compile", _keep_compiler_out)
    session.patches.when_imported("torch._dynamo.trace_rules", guarded)
