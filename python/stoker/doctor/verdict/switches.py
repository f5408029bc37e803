"""Settings that slow the model down, and what turning each off would gain."""

from __future__ import annotations

import re
import statistics
from collections.abc import Callable
from typing import NamedTuple

from stoker.doctor.formatting import percent
from stoker.doctor.probe.timeline import TRAINING
from stoker.doctor.record import Frame, Switch
from stoker.doctor.verdict.blame import total
from stoker.doctor.verdict.findings import MIN_SHARE, Finding, remedy
from stoker.doctor.verdict.layers import Layers
from stoker.doctor.verdict.measures import Measures

Saving = Callable[[Measures, Layers, Switch], float | None]  # None if it cannot be predicted

_ROUNDING = "the results are rounded differently"
_HEAVY_KERNELS = re.compile("mat_mul|conv|einsum|pool|batch_norm|rnn|lstm|gru")
_EMPTY_KERNELS = ("read_variable_op", "identity", "shape", "reshape", "stop_gradient")
_DISPATCH_PER_PYTHON = 5
_JAX_OPERATIONS = ("jax/_src/numpy/", "jax/_src/lax/", "optax/")
_KERNEL_FILES = ("tensorflow/python/ops/gen_", "tensorflow/python/eager/execute.py")


def _unknown(*_: object) -> None:
    return None


def _anomaly(measures: Measures, _: Layers, switch: Switch) -> float | None:
    """It stores a traceback for each operation, and checks each gradient for NaN."""
    if switch.time_ratio is None or not measures.steps:
        return None
    backward = statistics.fmean(step.backward for step in measures.steps)
    return switch.seconds + backward * (1 - switch.time_ratio)


def _python_overhead(measures: Measures, *_: object) -> float:
    """Compiling removes the model's time in Python, and in kernels that compute nothing."""
    samples = measures.loop["model"]
    on_host = [item for item in samples if not item.origin.device]
    kernels = [item for item in on_host if item.stack[-1].file.startswith(_KERNEL_FILES)]
    kernels = [item for item in kernels if item.stack[-1].function not in _EMPTY_KERNELS]
    in_python = total(on_host) - total(kernels)
    # TensorFlow's dispatch is native code, which samples cannot tell from a small kernel.
    light = [item for item in kernels if not _HEAVY_KERNELS.search(item.stack[-1].function)]
    saved = in_python + min(total(light), _DISPATCH_PER_PYTHON * in_python)
    return saved * min(1.0, measures.model / (total(samples) or 1))


def _single_operations(measures: Measures, *_: object) -> float:
    """The model's time in JAX operations that Python sends one by one."""
    on_host = (item for item in measures.loop["model"] if item.origin.device != TRAINING)
    return total(i for i in on_host if any(f.file.startswith(_JAX_OPERATIONS) for f in i.stack))


def _padding(measures: Measures, layers: Layers, switch: Switch) -> float:
    """Attention grows faster than the length, so this is a low estimate."""
    return (measures.model - layers.fixed(layers.sites)) * (1 - (switch.time_ratio or 0.0))


def _other_precision(measures: Measures, layers: Layers, switch: Switch) -> float | None:
    """The trial ran the products. On a CPU, narrower numbers speed the other operations up too."""
    if switch.time_ratio is None:
        return None
    affected = [site for site in layers.sites if site.flops or switch.name == "float64"]
    seconds = sum(map(layers.seconds, affected))
    if measures.gpu_busy is not None:
        seconds = min(seconds, measures.step * measures.gpu_busy)
    is_halving = switch.name == "float64" and not measures.is_on_gpu  # of the vectors' lanes
    return seconds * max(0.0, 1 - max(switch.time_ratio, 0.5 * is_halving))


def _recomputation(measures: Measures, *_: object) -> float:
    def is_recomputing(frame: Frame) -> bool:
        return frame.file == "torch/utils/checkpoint.py" and frame.function.endswith("recompute_fn")

    return total(item for item in measures.loop["model"] if any(map(is_recomputing, item.stack)))


class _Kind(NamedTuple):
    cause: str
    statement: str
    advice: str
    saving: Saving = _unknown
    caveat: str = ""
    needs_edit: bool = False


def _debug(statement: str, advice: str, saving: Saving = _unknown) -> _Kind:
    return _Kind("debug_setting", statement, advice, saving)


def _eager(statement: str, advice: str, needs_edit: bool = False) -> _Kind:
    return _Kind("eager_execution", statement, advice, _python_overhead, "", needs_edit)


def _precision(statement: str, advice: str) -> _Kind:
    return _Kind("precision", statement, advice, _other_precision, _ROUNDING, True)


_PROFILE_LESS = "profile only a few steps"
_KINDS = {
    "anomaly_detection": _debug(
        "autograd's anomaly detection is on", "turn detect_anomaly off", _anomaly
    ),
    "torch_profiler": _debug("PyTorch's profiler is recording every step", _PROFILE_LESS),
    "tf_profiler": _debug("TensorFlow's profiler is on", _PROFILE_LESS)._replace(needs_edit=True),
    "jax_profiler": _debug("JAX's profiler is on", _PROFILE_LESS)._replace(needs_edit=True),
    "python_profiler": _debug("a Python profiler or debugger is on", "run without it"),
    "tracemalloc": _debug("tracemalloc is tracing every allocation", "do not start tracemalloc"),
    "mkldnn_off": _debug("oneDNN is turned off", "torch.backends.mkldnn.enabled = True"),
    "cuda_launch_blocking": _debug("CUDA_LAUNCH_BLOCKING is 1", "unset CUDA_LAUNCH_BLOCKING"),
    "deterministic_algorithms": _debug(
        "only deterministic GPU kernels are allowed", "torch.use_deterministic_algorithms(False)"
    )._replace(caveat="runs no longer repeat exactly"),
    "tf_check_numerics": _debug(
        "every operation's result is checked", "remove tf.debugging.enable_check_numerics()"
    ),
    "tf_data_debug": _debug("tf.data is in debug mode", "remove enable_debug_mode()"),
    "jax_debug_nans": _debug("JAX checks every result for NaN", "turn jax_debug_nans off"),
    "jax_checks": _debug(
        "JAX's internal checks are on", "turn jax_enable_checks and leak checks off"
    ),
    "tf_run_eagerly": _eager("tf.functions run eagerly", "tf.config.run_functions_eagerly(False)"),
    "keras_run_eagerly": _eager(
        "the Keras model runs eagerly", "compile() with run_eagerly=False and jit_compile='auto'"
    ),
    "jax_disable_jit": _eager("jax.jit is disabled", "turn jax_disable_jit off"),
    "tf_not_compiled": _eager(
        "the training step runs eagerly", "put the whole step in a function with @tf.function", True
    ),
    "jax_not_compiled": _eager(
        "the training step is not compiled", "put the whole step in a function with @jax.jit", True
    ),
    "jax_partly_compiled": _eager(
        "only the gradients are compiled, and not the rest of the step",
        "put the whole step, with the update of the weights, in a function with @jax.jit",
        True,
    )._replace(saving=_single_operations),
    "padding": _Kind(
        "padding",
        "the batches are padded far beyond their longest sequence",
        "pad each batch only to its longest, as padding='longest' and DataCollatorWithPadding do",
        _padding,
        needs_edit=True,
    ),
    "float64": _precision("the model computes in float64", "float32 for the model and the batches"),
    "half_on_cpu": _precision(
        "the model computes in half precision, which is slow on this CPU",
        "float32, with no autocast",
    ),
    "no_mixed_precision": _precision(
        "the model computes in float32, without mixed precision", "torch.autocast('cuda')"
    ),
    "no_tf32": _precision(
        "matrix products do not use TF32", "torch.set_float32_matmul_precision('high')"
    ),
    "gradient_checkpointing": _Kind(
        "recomputation",
        "gradient checkpointing runs the forward pass twice",
        "turn gradient checkpointing off, if the memory allows",
        _recomputation,
        needs_edit=True,
    ),
}
_OWN_OPTIONS = {
    ("Trainer", "no_mixed_precision"): "bf16=True in TrainingArguments",
    ("Trainer", "no_tf32"): "tf32=True in TrainingArguments",
    ("Trainer", "half_on_cpu"): "bf16=False in TrainingArguments",
    ("Lightning", "no_mixed_precision"): "Trainer(precision='bf16-mixed')",
    ("Lightning", "half_on_cpu"): "Trainer(precision='32-true')",
    ("Lightning", "float64"): "Trainer(precision='32-true')",
    ("Lightning", "anomaly_detection"): "Trainer(detect_anomaly=False)",
    ("Lightning", "torch_profiler"): "Trainer(profiler=None)",
    ("Keras", "float64"): "keras.config.set_floatx('float32'), and no float64 dtype on the layers",
}
_EXPLAINED_BY = {
    "python_profiler": {"torch_profiler"},  # which sets one for with_stack=True
    "tf_not_compiled": {"tf_run_eagerly", "keras_run_eagerly"},
    "jax_partly_compiled": {"jax_not_compiled", "jax_disable_jit", "keras_run_eagerly"},
    "jax_not_compiled": {"jax_disable_jit", "keras_run_eagerly"},
}


def _finding(measures: Measures, layers: Layers, switch: Switch) -> Finding | None:
    kind, step = _KINDS[switch.name], measures.step
    saved = kind.saving(measures, layers, switch)
    if saved is not None and saved < MIN_SHARE * step:
        return None
    saved = saved and min(saved, measures.model)
    advice = _OWN_OPTIONS.get((measures.driver, switch.name), kind.advice)
    change: dict[str, int | str] = {} if kind.needs_edit else {"switch_off": switch.name}
    where = f" (see {switch.where})" if switch.where else ""
    cost = f", which costs {percent(saved / step)} of the step" if saved else ""
    after = step - (saved or 0.0)
    return Finding(
        verdict="model-bound",
        cause=kind.cause,
        subject=switch.name,
        headline=f"Slowed by a setting: {measures.of_step(measures.model)} is spent in the model.",
        explanation=f"{kind.statement}{where}{cost}.",
        seconds_at_stake=saved or max(MIN_SHARE * step, measures.model / 2),
        remedies=(remedy("setting", advice, step, after, change=change, caveat=kind.caveat),),
    )


def find(measures: Measures, layers: Layers) -> list[Finding]:
    on = {switch.name: switch for switch in measures.rank.switches if switch.name in _KINDS}
    # The samples show if these are on.
    on |= {name: Switch(name) for name in ("gradient_checkpointing", "jax_partly_compiled")}
    own = [switch for name, switch in on.items() if not _EXPLAINED_BY.get(name, set()) & {*on}]
    return [finding for switch in own if (finding := _finding(measures, layers, switch))]
