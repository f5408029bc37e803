"""Times the layers of a Keras model on JAX or TensorFlow, where a step is one compiled program.

Each distinct layer is compiled and run alone, forward and backward, on dummy values of the
shapes that it sees. That happens after the training, and leaves the model's variables alone.
"""

from __future__ import annotations

import dataclasses
import math
import sys
import time
from collections.abc import Callable
from typing import Any

from ..clocks import now
from ..origins import describe_function
from ..patches import Patches
from .costs import best_seconds, measure_speeds, time_ratio

_BUDGET_SECONDS = 12.0
_LARGER_BATCH = 4
_MANY_OPERATIONS = 16
_TIMED_RECURRENT = 4


@dataclasses.dataclass(frozen=True)
class Spec:
    shape: tuple[int, ...]
    dtype: str


def describe_arrays(keras: Any, value: Any) -> Any:
    def describe(item: Any) -> Any:
        if not hasattr(item, "shape") or not hasattr(item, "dtype"):
            return item
        shape = tuple(int(size or 1) for size in item.shape)
        return Spec(shape, keras.backend.standardize_dtype(item.dtype))

    return keras.tree.map_structure(describe, value)


@dataclasses.dataclass
class _Call:
    layer: Any
    arguments: Any
    needs_input_gradient: bool
    outputs: Any = None
    children: list[_Call] = dataclasses.field(default_factory=list)


class _Jax:
    def __init__(self, model: Any) -> None:
        self._jax = sys.modules["jax"]
        self._is_compiled = model.jit_compile and not model.run_eagerly

    def count_operations(self, function: Callable[..., Any], values: list[Any]) -> int:
        return len(self._jax.make_jaxpr(function)(values).eqns)

    def with_gradient(self, function: Any, wanted: list[Any], others: list[Any]) -> Any:
        def run(wanted: list[Any], others: list[Any]) -> Any:
            outputs, pull_back = self._jax.vjp(lambda wanted: function(wanted, others), wanted)
            return outputs, pull_back(outputs)

        compiled = self._jax.jit(run) if self._is_compiled else run
        return lambda: self.wait(compiled(wanted, others))

    def wait(self, value: Any) -> None:
        self._jax.block_until_ready(value)


class _TensorFlow:
    def __init__(self, model: Any) -> None:
        self._tf, self._model = sys.modules["tensorflow"], model

    def count_operations(self, function: Callable[..., Any], values: list[Any]) -> int:
        graph = self._tf.function(function, autograph=False).get_concrete_function(values).graph
        return sum(op.type not in ("Const", "Placeholder") for op in graph.get_operations())

    def with_gradient(self, function: Any, wanted: list[Any], others: list[Any]) -> Any:
        def run(wanted: list[Any], others: list[Any]) -> Any:
            with self._tf.GradientTape() as tape:
                tape.watch(wanted)
                outputs = function(wanted, others)
            return outputs, tape.gradient(outputs, wanted, outputs) if wanted and outputs else None

        if self._model.run_eagerly:
            return lambda: self.wait(run(wanted, others))
        compiled = self._tf.function(run, jit_compile=bool(self._model.jit_compile))
        concrete = compiled.get_concrete_function(wanted, others)
        return lambda: self.wait(concrete(wanted, others))

    def wait(self, _: Any) -> None:
        self._tf.test.experimental.sync_devices()


class _Experiment:
    def __init__(self, keras: Any, model: Any) -> None:
        self._keras, self._model = keras, model
        self._backend = (_Jax if keras.backend.backend() == "jax" else _TensorFlow)(model)
        self._results: dict[str, dict[str, float]] = {}
        self._recurrent: list[tuple[int, dict[str, float]]] = []  # with their numbers of weights
        self._started = now(), time.process_time()
        one = keras.ops.ones((1,))
        self._is_gpu = is_gpu = "cpu" not in str(one.device).lower()
        self._launch = best_seconds(self._backend.with_gradient(lambda w, _: w, [one], []), is_gpu)
        self._speeds = measure_speeds(keras.ops.ones, self._backend.wait, is_gpu)

    def _specs(self, value: Any) -> list[Spec]:
        return [item for item in self._keras.tree.flatten(value) if isinstance(item, Spec)]

    def _dummy(self, spec: Any, scale: int = 1) -> Any:
        shape = (spec.shape[0] * scale, *spec.shape[1:]) if spec.shape else ()
        return self._keras.ops.full(shape, 0.01 if "float" in spec.dtype else 0, dtype=spec.dtype)

    def _apply(self, call: _Call, weights: list[Any], state: list[Any], inputs: list[Any]) -> Any:
        tree, values = self._keras.tree, iter(inputs)
        args, kwargs = tree.map_structure(
            lambda item: next(values) if isinstance(item, Spec) else item, call.arguments
        )
        outputs = call.layer.stateless_call(weights, state, *args, **kwargs)[0]
        return [
            item for item in tree.flatten(outputs) if "float" in str(getattr(item, "dtype", ""))
        ]

    def _values(self, call: _Call, scale: int = 1) -> tuple[list[Any], list[Any], list[Any]]:
        return (
            [self._dummy(variable) for variable in call.layer.trainable_variables],
            [self._dummy(variable) for variable in call.layer.non_trainable_variables],
            [self._dummy(spec, scale) for spec in self._specs(call.arguments)],
        )

    def _count_operations(self, call: _Call) -> int:
        values = list(self._values(call))
        return int(self._backend.count_operations(lambda v: self._apply(call, *v), values))

    def trace(self, inputs: Any) -> _Call:
        """The tree of layer calls, down to the library's own layers."""
        keras = self._keras
        root = _Call(self._model, ((inputs,), {}), needs_input_gradient=False)
        open_calls = [root]
        constants: dict[int, Any] = {}  # tensors that depend on no weight

        def record(original: Any, layer: Any, *args: Any, **kwargs: Any) -> Any:
            parent = open_calls[-1]
            if not self._is_composite(parent.layer):
                return original(layer, *args, **kwargs)
            tensors = [
                item for item in keras.tree.flatten((args, kwargs)) if hasattr(item, "shape")
            ]
            is_constant = all(id(tensor) in constants for tensor in tensors)
            call = _Call(layer, describe_arrays(keras, (args, kwargs)), not is_constant)
            parent.children.append(call)
            open_calls.append(call)
            try:
                outputs = original(layer, *args, **kwargs)
            finally:
                open_calls.pop()
            call.outputs = describe_arrays(keras, outputs)
            if is_constant and not layer.trainable_variables:
                constants.update({id(tensor): tensor for tensor in keras.tree.flatten(outputs)})
            return outputs

        def run(values: list[Any]) -> Any:
            constants.update({id(tensor): tensor for tensor in values[-1]})
            return self._apply(root, *values)

        patches = Patches()
        patches.wrap(keras.layers.Layer, "__call__", record)
        try:
            self._backend.count_operations(run, list(self._values(root)))
        finally:
            patches.undo()
        return root

    def _is_composite(self, layer: Any) -> bool:
        return isinstance(layer, self._keras.Model) or bool(describe_function(layer.call)[1])

    def _compile(self, call: _Call, scale: int) -> Callable[[], object]:
        weights, state, inputs = self._values(call, scale)
        chosen = [call.needs_input_gradient and "float" in str(value.dtype) for value in inputs]

        def function(wanted: list[Any], others: list[Any]) -> Any:
            varying = iter(wanted[len(weights) :])
            merged = [next(varying) if c else x for c, x in zip(chosen, others[1], strict=True)]
            return self._apply(call, wanted[: len(weights)], others[0], merged)

        wanted = weights + [value for value, c in zip(inputs, chosen, strict=True) if c]
        run: Callable[[], object] = self._backend.with_gradient(function, wanted, [state, inputs])
        return run

    @property
    def _is_out_of_time(self) -> bool:
        # Under CPU contention, wall time alone would run out with little measured.
        return (
            min(now() - self._started[0], time.process_time() - self._started[1]) > _BUDGET_SECONDS
        )

    def measure(self, call: _Call) -> dict[str, float] | None:
        """The cost of a call with its children. None once the time for experiments is spent."""
        layer = call.layer
        name, where = _name_of(layer)
        settings = {k: v for k, v in vars(layer).items() if isinstance(v, int | str | tuple)}
        settings = {k: v for k, v in settings.items() if k != "name" and not k.startswith("_")}
        shapes = [variable.shape for variable in layer.variables]
        key = repr(
            (name, settings, shapes, call.arguments, call.outputs, call.needs_input_gradient)
        )
        if key in self._results:
            return self._results[key]
        inputs, outputs = self._specs(call.arguments), self._specs(call.outputs)
        is_recurrent = _is_recurrent(self._keras, layer)
        if is_recurrent and (len(self._recurrent) >= _TIMED_RECURRENT or self._is_out_of_time):
            return self._like_timed_recurrent(layer, inputs[0].shape[1])
        if self._is_out_of_time:
            return None
        operations = self._count_operations(call) if where or self._model.run_eagerly else 1
        if is_recurrent:
            operations = inputs[0].shape[1]
        whole = best_seconds(run := self._compile(call, 1), self._is_gpu, repeats=7)
        seconds = max(0.0, whole - self._launch)
        fixed = 0.0
        if operations >= _MANY_OPERATIONS or self._model.run_eagerly:
            try:
                ratio = time_ratio(run, self._compile(call, _LARGER_BATCH), repeats=11)
                growth = whole * (ratio - 1) / (_LARGER_BATCH - 1)
            except Exception:  # the layer has the batch size built in
                growth = seconds
            fixed = seconds - min(seconds, max(0.0, growth))
        sweep = (outputs if "Conv" in name else inputs) or [Spec((1,), "")]
        matrices = sum(math.prod(shape) for shape in shapes if len(shape) > 1)
        flops = 0.0 if "Embedding" in name else 6.0 * math.prod(sweep[0].shape[:-1]) * matrices
        size = 4.0 * sum(math.prod(spec.shape) for spec in outputs)
        self._results[key] = {
            "operations": operations,
            "forward": seconds,
            "fixed": fixed,
            "flops": flops,
            "bytes": size,
            "least": self._speeds.least_seconds(flops, 6 * size),
        }
        if is_recurrent:
            self._recurrent.append((layer.count_params(), self._results[key]))
        return self._results[key]

    def _like_timed_recurrent(self, layer: Any, length: int) -> dict[str, float] | None:
        """Dozens of recurrent layers take too long to compile, and their costs are much alike.

        The overhead grows with the length of the sequence, and the rest with the weights too.
        """
        if not self._recurrent:
            return None
        count = len(self._recurrent)
        estimate = dict.fromkeys(self._recurrent[0][1], 0.0)
        for weights, cost in self._recurrent:
            longer, larger = length / cost["operations"], layer.count_params() / max(1, weights)
            for field, value in cost.items():
                growing = value - cost["fixed"] if field == "forward" else value
                growing *= field not in ("operations", "fixed")
                estimate[field] += longer * (value + growing * (larger - 1)) / count
        return estimate


def _is_recurrent(keras: Any, layer: Any) -> bool:
    return isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional)


def _name_of(layer: Any) -> tuple[str, str]:
    name, where = describe_function(getattr(layer, "function", layer.call))
    return (name, where) if where else (type(layer).__name__, "")


def _flatten(call: _Call) -> list[_Call]:
    return [*(inner for child in call.children for inner in _flatten(child)), call]


def time_layers(keras: Any, model: Any, inputs: Any) -> dict[str, Any]:
    experiment = _Experiment(keras, model)
    root = experiment.trace(inputs)
    calls = [
        call
        for call in _flatten(root)
        if _name_of(call.layer)[1] or not isinstance(call.layer, keras.Model)
    ]

    def urgency(call: _Call) -> tuple[bool, bool, int]:
        is_suspect = bool(_name_of(call.layer)[1]) or _is_recurrent(keras, call.layer)
        return bool(call.children), not is_suspect, -call.layer.count_params()

    totals = {id(call): experiment.measure(call) for call in sorted(calls, key=urgency)}

    def parts(call: _Call) -> list[dict[str, float] | None]:
        found = [[totals[id(c)]] if id(c) in totals else parts(c) for c in call.children]
        return [cost for group in found for cost in group]

    sites: dict[tuple[str, str], dict[str, Any]] = {}
    for call in calls:
        total, inner = totals[id(call)], parts(call)
        if total is None or None in inner:
            continue
        name, where = _name_of(call.layer)
        blank: dict[str, Any] = {
            "name": name,
            "kind": "code" if where else "layer",
            "where": where,
            "members": [],
        }
        site = sites.setdefault((name, where), blank)
        site["members"].append(call.layer.name)
        site["calls"] = len(site["members"])
        for field, value in total.items():
            own = max(0.0, value - sum(cost[field] for cost in inner if cost))
            site[field] = site.get(field, 0.0) + own
    return {"sites": list(sites.values()), "is_complete": None not in totals.values()}
