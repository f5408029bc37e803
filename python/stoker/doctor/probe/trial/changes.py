"""Applies a remedy's `change` to a running script, overriding what the script itself asks for."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from .wrapping import on_import, wrap

Change = dict[str, int | str]
_WORKER_OPTIONS = ("prefetch_factor", "persistent_workers", "timeout", "multiprocessing_context")


def _ignore(*targets: str) -> None:
    for target in targets:
        wrap(target, lambda *_, **__: None)


def _set_arguments(target: str, edit: Callable[[dict[str, Any]], object]) -> None:
    """Lets `edit` change the arguments of each call, by name, however they were passed."""

    def call(original: Any, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(original).bind(*args, **kwargs)
        edit(bound.arguments)
        return original(*bound.args, **bound.kwargs)

    wrap(target, call)


def _pin_variable(name: str, value: str) -> None:
    """Native libraries see `value`, even if the script assigns to `os.environ`."""
    os.environ[name] = value
    wrap("os:putenv", lambda put, key, new: put(key, value if os.fsdecode(key) == name else new))


def _before_backward(action: Callable[[Any], object]) -> None:
    """For settings that are plain attributes, whose assignment cannot be intercepted."""

    def backward(original: Any, *args: Any, **kwargs: Any) -> Any:
        action(sys.modules["torch"])
        return original(*args, **kwargs)

    wrap("torch:autograd.backward", backward)


def _repeats_in_workers(dataset: Any) -> bool:
    """Each worker reads the whole of an iterable data set, unless it asks which worker it is."""
    if not isinstance(dataset, sys.modules["torch"].utils.data.IterableDataset):
        return False
    for kind in type(dataset).__mro__:
        with contextlib.suppress(OSError, TypeError):
            is_torchs = kind.__module__.startswith("torch.")  # its docstring has the name
            if not is_torchs and "get_worker_info" in inspect.getsource(kind):
                return False
    return True


def _set_workers(count: int) -> None:
    def edit(arguments: dict[str, Any]) -> None:
        if sys.modules["torch"].utils.data.get_worker_info():  # a worker cannot have workers
            return
        if count > 1 and _repeats_in_workers(arguments["dataset"]):
            return
        arguments["num_workers"] = count
        for name in () if count else _WORKER_OPTIONS:
            arguments.pop(name, None)

    _set_arguments("torch:utils.data.DataLoader.__init__", edit)
    _set_arguments("keras:utils.PyDataset.__init__", lambda found: found.update(workers=count))


def _keep_workers(_: int) -> None:
    _set_arguments(
        "torch:utils.data.DataLoader.__init__",
        lambda found: found.update(persistent_workers=bool(found.get("num_workers"))),
    )


def _pin_memory(_: int) -> None:
    _set_arguments("torch:utils.data.DataLoader.__init__", lambda a: a.update(pin_memory=True))


def _set_threads(count: int) -> None:
    on_import("torch", lambda torch: torch.set_num_threads(count))
    # A DataLoader worker asks for one thread, and must still get one.
    wrap("torch:set_num_threads", lambda original, asked: original(min(asked, count)))


def _set_library_threads(count: int) -> None:
    for library in ("OMP", "OPENBLAS", "MKL"):
        _pin_variable(f"{library}_NUM_THREADS", str(count))


def _without_torch_profiler() -> None:
    _ignore("torch:profiler.profile._transit_action")
    for name in ("profile", "emit_nvtx"):
        _set_arguments(
            f"torch:autograd.profiler.{name}.__init__", lambda found: found.update(enabled=False)
        )


def _without_tracemalloc() -> None:
    import tracemalloc

    tracemalloc.stop()  # PYTHONTRACEMALLOC has started it already
    _ignore("tracemalloc:start")


def _without_deterministic_algorithms() -> None:
    _ignore("torch:use_deterministic_algorithms")
    _before_backward(lambda torch: torch._C._set_cudnn_deterministic(False))


def _without_eager_keras() -> None:
    def pin(keras: Any) -> None:
        keras.Model.run_eagerly = property(lambda _: False, lambda *_: None)

    on_import("keras", pin)
    _set_arguments("keras:Model.compile", lambda found: found.update(run_eagerly=False))


def _without_jax_options(*names: str) -> None:
    """An option can come from the environment, from `jax.config`, or from a `with` block."""
    options = [f"jax_{name}" for name in names]
    for option in options:
        on_import("jax", functools.partial(lambda key, jax: jax.config.update(key, False), option))
    wrap("jax:config.update", lambda put, name, val: put(name, name not in options and val))
    for name in names:
        wrap(f"jax:{name}", lambda original, *_, **__: original(False))


_SWITCHES: dict[str, Callable[[], None]] = {
    "anomaly_detection": lambda: _ignore("torch:set_anomaly_enabled"),
    "torch_profiler": _without_torch_profiler,
    "python_profiler": lambda: _ignore("cProfile:Profile.enable", "sys:setprofile", "sys:settrace"),
    "tracemalloc": _without_tracemalloc,
    "cuda_launch_blocking": lambda: _pin_variable("CUDA_LAUNCH_BLOCKING", "0"),
    "deterministic_algorithms": _without_deterministic_algorithms,
    "mkldnn_off": lambda: _before_backward(lambda torch: torch._C._set_mkldnn_enabled(True)),
    "tf_run_eagerly": lambda: _ignore(
        "tensorflow:config.run_functions_eagerly",
        "tensorflow:config.experimental_run_functions_eagerly",
    ),
    "keras_run_eagerly": _without_eager_keras,
    "tf_check_numerics": lambda: _ignore("tensorflow:debugging.enable_check_numerics"),
    "tf_data_debug": lambda: _ignore("tensorflow:data.experimental.enable_debug_mode"),
    "jax_disable_jit": lambda: _without_jax_options("disable_jit"),
    "jax_debug_nans": lambda: _without_jax_options("debug_nans", "debug_infs"),
    "jax_checks": lambda: _without_jax_options("enable_checks", "check_tracer_leaks"),
}
# A later wrapper runs first, so persistence, which depends on the number of workers, precedes it.
_SETTINGS: dict[str, Callable[[int], None]] = {
    "persistent_workers": _keep_workers,
    "workers": _set_workers,
    "pin_memory": _pin_memory,
    "threads": _set_threads,
    "worker_threads": _set_library_threads,
}


def switches_of(change: Change) -> list[str]:
    return str(change.get("switch_off", "")).split()


def can_apply(change: Change) -> bool:
    """The drop-in is switched on from outside, as `stoker run` does it."""
    known = change.keys() <= {*_SETTINGS, "switch_off", "drop_in"}
    return bool(change) and known and {*switches_of(change)} <= _SWITCHES.keys()


def apply(change: Change) -> None:
    for name, setter in _SETTINGS.items():
        if name in change:
            setter(int(change[name]))
    for name in switches_of(change):
        _SWITCHES[name]()
