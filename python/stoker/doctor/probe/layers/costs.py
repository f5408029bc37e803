"""A roofline model: each operation's arithmetic and memory traffic, and the machine's speeds."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_TIME_SLICE = 0.002  # shorter runs escape the scheduler, and CPU clocks are too coarse for them
_MEAN_OVER_SECONDS = 0.5
_PRODUCTS = {"matmul", "__matmul__", "__rmatmul__", "mm", "bmm", "addmm", "baddbmm"}
_RECURRENT = {"lstm", "gru", "rnn_tanh", "rnn_relu"}
_CELL_OPERATIONS = 6  # two products, and the gates
_LOOKUPS = {"embedding", "embedding_bag", "__getitem__", "index_select", "gather", "select"}


class Speeds(NamedTuple):
    flops: float
    bytes: float

    def least_seconds(self, flops: float, size: float) -> float:
        return flops / self.flops + size / self.bytes


def best_seconds(run: Callable[[], object], is_gpu: bool, repeats: int = 5) -> float:
    """The quickest of several runs, which is the one least disturbed by other processes.

    A long run is always disturbed, but on the CPU it cannot need more than its CPU time.
    """
    run()
    times = []
    for _ in range(repeats):
        start, cpu_start = time.perf_counter(), time.process_time()
        run()
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu_start
        times.append(wall if is_gpu or wall < _TIME_SLICE else min(wall, max(cpu, _TIME_SLICE)))
    return min(times)


def time_ratio(first: Callable[[], object], second: Callable[[], object], repeats: int) -> float:
    """How many times longer `second` takes. They take turns, as the machine's speed drifts."""

    def seconds(run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    second()
    turns = [(seconds(first), seconds(second)) for _ in range(repeats)]
    return statistics.median(after / before for before, after in turns)


def mean_seconds(run: Callable[[], object], share_of_time: float) -> float:
    """The mean time of a run, which includes intermittent costs such as a quota's pauses."""
    run()
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _MEAN_OVER_SECONDS * share_of_time:
        run()
        count += 1
    return elapsed / count


def measure_speeds(ones: Callable[..., Any], wait: Callable[[Any], object], is_gpu: bool) -> Speeds:
    """Times a matrix product and a sum on the model's device, with the model's framework."""
    side, length = (2048, 1 << 23) if is_gpu else (384, 1 << 19)
    matrix, vector = ones((side, side)), ones((length,))
    return Speeds(
        flops=2 * side**3 / best_seconds(lambda: wait(matrix @ matrix), is_gpu),
        bytes=8 * length / best_seconds(lambda: wait(vector + vector), is_gpu),
    )


def tensors_in(torch: Any, value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(torch, item)


class Demand(NamedTuple):
    """The work of one forward operation. A recurrent one counts each of its time steps."""

    operations: int
    flops: float
    bytes: float
    gradient_bytes: float = 0.0  # a slice's gradient is as large as the whole tensor


def torch_demand(name: str, args: tuple[Any, ...], inputs: list[Any], outputs: list[Any]) -> Demand:
    size = sum(tensor.numel() * tensor.element_size() for tensor in outputs)
    if not inputs:
        return Demand(1, 0.0, size)
    first, result = inputs[0], outputs[0]
    if name in _LOOKUPS:
        is_activation = first.requires_grad and not first.is_leaf
        return Demand(1, 0.0, size, 4.0 * first.numel() * first.element_size() * is_activation)
    size += first.numel() * first.element_size()
    if name in _PRODUCTS and len(inputs) > 1:
        return Demand(1, 2.0 * result.numel() * inputs[-2].shape[-1], size)
    if name.startswith("conv") and len(inputs) > 1:
        sweep = first if "transpose" in name else result
        return Demand(1, 2.0 * sweep.numel() * inputs[1].numel() / inputs[1].shape[0], size)
    if name == "scaled_dot_product_attention":
        return Demand(1, 4.0 * result.numel() * inputs[1].shape[-2], size)
    if name == "einsum":
        return Demand(1, 2.0 * result.numel() * max(first.shape, default=1), size)
    if name in _RECURRENT or name.endswith(("linear", "_cell", "attention_forward")):
        matrices = [t for t in inputs[1:] if t.dim() == 2 and t.is_leaf and t.requires_grad]
        positions = first.numel() / max(1, first.shape[-1])
        flops = 2.0 * positions * sum(matrix.numel() for matrix in matrices)
        if name not in _RECURRENT:
            return Demand(_CELL_OPERATIONS if name.endswith("_cell") else 1, flops, size)
        length = first.shape[1 if first.dim() == 3 and args[-1] is True else 0]
        gates = positions * sum(matrix.shape[0] for matrix in matrices)
        return Demand(length * max(1, len(matrices) // 2), flops, size + 16 * gates)
    return Demand(1, 0.0, size)
