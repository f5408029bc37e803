"""Measures what a PyTorch model would gain from fewer threads or another precision.

Its products and convolutions are run again after the training, on dummy values of their shapes.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..quota import usable_cores
from ..session import Session
from .costs import mean_seconds

_MAX_PRODUCTS = 16
_MAX_SIGNATURES = 500


class _Spec(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any
    requires_grad: bool


@dataclass
class _Product:
    function: Any
    args: list[Any]
    kwargs: dict[str, Any]
    dtype: Any  # of the result, which autocast can change
    flops: float = 0.0
    calls: int = 0


class Trials:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._products: dict[str, _Product] = {}

    def offer(self, function: Any, args: Any, kwargs: Any, result: Any, flops: float) -> None:
        args, kwargs = self._specs(args), {name: self._specs(v) for name, v in kwargs.items()}
        key = repr((function, args, kwargs))
        if key in self._products or len(self._products) < _MAX_SIGNATURES:
            product = self._products.setdefault(key, _Product(function, args, kwargs, result.dtype))
            product.flops += flops
            product.calls += 1

    def _specs(self, value: Any) -> Any:
        if isinstance(value, self._torch.Tensor):
            return _Spec(tuple(value.shape), value.dtype, value.requires_grad)
        return [self._specs(item) for item in value] if type(value) in (list, tuple) else value

    def _values(self, spec: Any, dtype: Any) -> Any:
        if not isinstance(spec, _Spec):
            return [self._values(item, dtype) for item in spec] if type(spec) is list else spec
        if not spec.dtype.is_floating_point:
            return self._torch.zeros(spec.shape, dtype=spec.dtype, device=self._device)
        values = self._torch.full(spec.shape, 0.01, dtype=dtype, device=self._device)
        return values.requires_grad_(spec.requires_grad)

    def schedule(self, session: Session, device: Any) -> None:
        torch, self._device = self._torch, device
        self._costliest = sorted(self._products.values(), key=lambda p: -p.flops)[:_MAX_PRODUCTS]
        if not self._costliest:
            return
        dtype = self._dtype = self._costliest[0].dtype
        session.setting("dtype of the products", str(dtype).removeprefix("torch."))

        def plan(name: str, trial: Callable[[], float]) -> None:
            session.switch(name, lasts=True)
            session.experiments[name] = lambda: session.journal.add("trial", (name, trial()))

        if dtype == torch.float64:
            plan("float64", functools.partial(self._with_dtype, torch.float32))
        elif device.type == "cpu" and dtype in (torch.float16, torch.bfloat16):
            plan("half_on_cpu", functools.partial(self._with_dtype, torch.float32))
        elif device.type == "cuda" and dtype == torch.float32:
            generation = torch.cuda.get_device_capability(device)[0]
            if generation >= 7:  # it has tensor cores
                half = torch.bfloat16 if generation >= 8 else torch.float16
                plan("no_mixed_precision", functools.partial(self._with_dtype, half))
            if generation >= 8 and torch.get_float32_matmul_precision() == "highest":
                plan("no_tf32", self._with_tf32)
        ranks = os.environ.get("LOCAL_WORLD_SIZE", "1")
        fitting = max(1, int(usable_cores() / (int(ranks) if ranks.isdigit() else 1)))
        if device.type == "cpu" and torch.get_num_threads() > fitting:
            session.experiments["the threads"] = lambda: session.fact(
                "threads", self._with_threads(fitting)
            )

    def _seconds(self, dtype: Any) -> float:
        torch, total = self._torch, 0.0
        with torch.random.fork_rng(devices=self._gpus), torch.enable_grad():
            for product in self._costliest:
                args = self._values(product.args, dtype)
                kwargs = {name: self._values(v, dtype) for name, v in product.kwargs.items()}
                run = functools.partial(self._run, product.function, args, kwargs)
                total += product.calls * mean_seconds(run, 1 / len(self._costliest))
        return total

    @property
    def _gpus(self) -> list[Any]:
        return [self._device] if self._device.type == "cuda" else []

    def _run(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        torch = self._torch
        result = function(*args, **kwargs)
        result = result[0] if isinstance(result, tuple) else result
        flat = [item for arg in args for item in (arg if type(arg) is list else [arg])]
        if leaves := [item for item in flat if getattr(item, "requires_grad", False)]:
            torch.autograd.grad(result, leaves, torch.ones_like(result), allow_unused=True)
        for gpu in self._gpus:
            torch.cuda.synchronize(gpu)

    def _with_dtype(self, dtype: Any) -> float:
        return self._seconds(dtype) / self._seconds(self._dtype)

    def _with_setting(self, change: Callable[[Any], None], used: Any, other: Any) -> float:
        before = self._seconds(self._dtype)
        change(other)
        try:
            return self._seconds(self._dtype) / before
        finally:
            change(used)

    def _with_tf32(self) -> float:
        return self._with_setting(self._torch.set_float32_matmul_precision, "highest", "high")

    def _with_threads(self, fitting: int) -> dict[str, Any]:
        used = self._torch.get_num_threads()
        ratio = self._with_setting(self._torch.set_num_threads, used, fitting)
        return {"used": used, "fitting": fitting, "time_ratio": ratio}
