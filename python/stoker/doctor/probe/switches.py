"""Reads the settings that slow a model down. Several apply to one thread or one block only, so
they are read on the training thread, right after it has computed gradients."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

# For each setting, a module that the script may have imported, and a test of it.
_SWITCHES: tuple[tuple[str, str, Callable[[Any], object]], ...] = (
    ("anomaly_detection", "torch", lambda torch: torch.is_anomaly_enabled()),
    ("torch_profiler", "torch", lambda torch: torch.autograd._profiler_enabled()),
    ("mkldnn_off", "torch", lambda t: t.backends.mkldnn.is_available() > t.backends.mkldnn.enabled),
    (
        "deterministic_algorithms",
        "torch",
        lambda t: t.cuda.is_initialized() and t.are_deterministic_algorithms_enabled(),
    ),
    (
        "cuda_launch_blocking",
        "torch",
        lambda torch: torch.cuda.is_initialized() and os.environ.get("CUDA_LAUNCH_BLOCKING") == "1",
    ),
    ("python_profiler", "sys", lambda _: sys.getprofile() or sys.gettrace() or _is_monitored()),
    ("tracemalloc", "tracemalloc", operator.methodcaller("is_tracing")),
    ("tf_run_eagerly", "tensorflow", lambda tf: tf.config.functions_run_eagerly()),
    ("tf_data_debug", "tensorflow.python.data.ops.debug_mode", operator.attrgetter("DEBUG_MODE")),
    (
        "tf_check_numerics",
        "tensorflow.python.debug.lib.check_numerics_callback",
        lambda module: hasattr(module._state, "check_numerics_callback"),
    ),
    ("tf_profiler", "tensorflow.python.profiler.profiler_v2", operator.attrgetter("_profiler")),
    ("jax_disable_jit", "jax", lambda jax: jax.config.jax_disable_jit),
    ("jax_debug_nans", "jax", lambda jax: jax.config.jax_debug_nans or jax.config.jax_debug_infs),
    ("jax_checks", "jax", lambda j: j.config.jax_enable_checks or j.config.jax_check_tracer_leaks),
    ("jax_profiler", "jax._src.profiler", operator.attrgetter("_profile_state.profile_session")),
)


def _is_monitored() -> bool:
    """From Python 3.12, cProfile uses sys.monitoring."""
    monitoring = getattr(sys, "monitoring", None)
    return bool(monitoring and monitoring.get_tool(monitoring.PROFILER_ID))


def switches_on() -> Iterator[str]:
    for name, module, is_on in _SWITCHES:
        try:
            if module in sys.modules and is_on(sys.modules[module]):
                yield name
        except AttributeError:  # this version of the framework has no such setting
            continue
