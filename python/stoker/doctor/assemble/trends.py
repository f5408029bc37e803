"""Turns the probe's occasional looks into the settings that were on and the variables that grew."""

from __future__ import annotations

import itertools
import linecache
import re
from collections.abc import Iterable

from stoker.doctor.assemble.journals import Process
from stoker.doctor.assemble.steps import saved_in_trial
from stoker.doctor.probe.origins import origin
from stoker.doctor.record import Holder, Switch

_MIN_ITEMS_PER_STEP = 0.05
_MAX_HOLDERS = 3
_MOSTLY_PADDING = 0.6  # the share of positions in use; a few batches may happen to be short
# The probe sees that a setting is on, but not who set it, so the script is searched for that.
_SPELLINGS = {
    "anomaly_detection": r"detect_anomaly",
    "torch_profiler": r"profile\(|profiler\s*=",
    "python_profiler": r"Profile\(|setprofile|settrace",
    "tracemalloc": r"tracemalloc\.start",
    "mkldnn_off": r"mkldnn",
    "deterministic_algorithms": r"deterministic",
    "cuda_launch_blocking": r"CUDA_LAUNCH_BLOCKING",
    "tf_run_eagerly": r"run_functions_eagerly",
    "keras_run_eagerly": r"run_eagerly|jit_compile",
    "tf_data_debug": r"enable_debug_mode",
    "tf_check_numerics": r"enable_check_numerics",
    "tf_profiler": r"profiler\.experimental\.|trace_on\(",
    "jax_disable_jit": r"disable_jit",
    "jax_debug_nans": r"debug_nans|debug_infs",
    "jax_checks": r"enable_checks|check_tracer_leaks|checking_leaks",
    "jax_profiler": r"start_trace|profiler\.trace",
    "float64": r"\.double\(|default_dtype|floatx|enable_x64|(torch|tf|jnp)\.(float64|double)",
    "half_on_cpu": r"autocast|bfloat16|bf16|\.half\(",
}


def _search(paths: Iterable[str], pattern: str) -> str:
    for path in paths:
        for number, text in enumerate(linecache.getlines(path), start=1):
            code = text.partition("#")[0]
            if re.search(pattern, code) and not re.match(r"\s*(import|from|['\"]{3})", code):
                return f"{origin(path)[1]}:{number}"
    return ""


def build_switches(process: Process, paths: list[str]) -> tuple[Switch, ...]:
    """A setting counts if the last two looks found it. A profiler may be on for a few steps."""
    every = process.topics["switches"]
    looks = [set(names) for _, names, _ in every[-2:]]
    costs = {}
    if len(every) > 1:
        (first, _, before), (last, _, after) = every[len(every) // 2 - 1], every[-1]
        timed = (after - before) / (last - first)
        # A few steps can be disturbed, so the timer sets bounds on what they show.
        costs["anomaly_detection"] = min(max(timed, saved_in_trial(process)), 2 * timed)
    ratios = dict(process.topics["trial"])
    if "checking_share" in process.facts:
        ratios["anomaly_detection"] = 1 - process.facts["checking_share"]
    names = set.intersection(*looks) if looks else set()
    used, padded = (sum(pair[i] for pair in process.topics["padding"]) for i in (0, 1))
    if used < _MOSTLY_PADDING * padded:
        names.add("padding")
        ratios["padding"] = used / padded
    return tuple(
        Switch(
            name,
            _search(paths, _SPELLINGS[name]) if name in _SPELLINGS else "",
            ratios.get(name),
            costs.get(name, 0.0),
        )
        for name in sorted(names)
    )


def _adding_line(name: str, paths: list[str]) -> str:
    last = re.findall(r"\w+", name)[-1]
    adding = (
        rf"""\b{last}(['"]\]|\[[^=]*\])?(\.(append|extend|add|insert|update|setdefault)\(|\s*\+=)"""
    )
    return _search(paths, adding) or _search(paths, rf"\b{last}(\[.*\]\s*=[^=]|\s*=.*\b{last}\b)")


def build_holders(process: Process, paths: list[str]) -> tuple[Holder, ...]:
    looks = process.topics["sizes"][-3:]
    grown: dict[str, tuple[float, float, bool]] = {}
    for (first, before), (last, after) in itertools.pairwise(looks):
        for name, (count, size, keeps_graph) in after.items():
            rate = (count - before.get(name, [count])[0]) / (last - first)
            if rate >= _MIN_ITEMS_PER_STEP:
                grown[name] = rate, size, keeps_graph
    # A graph's size is hidden, but it holds the step's activations.
    ranked = sorted(grown, key=lambda name: (not grown[name][2], -grown[name][0] * grown[name][1]))
    holders = [Holder(name, _adding_line(name, paths), *grown[name]) for name in ranked[:20]]
    holders.sort(key=lambda holder: not holder.where)
    return tuple(holders[:_MAX_HOLDERS])
