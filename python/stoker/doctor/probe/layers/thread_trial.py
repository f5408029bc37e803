"""Measures what PyTorch would gain from fewer threads, when it has more than there are cores."""

from __future__ import annotations

import functools
import os
from typing import Any

from ..quota import usable_cores
from ..session import Session
from .costs import mean_seconds

_MAX_EXAMPLES = 16


class Examples:
    """Some of the model's products and convolutions, rerun with fewer threads after training."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._calls: list[tuple[Any, list[Any], dict[str, Any]]] = []

    @functools.cached_property
    def _fitting_threads(self) -> int:
        ranks = os.environ.get("LOCAL_WORLD_SIZE", "1")
        return max(1, int(usable_cores() / (int(ranks) if ranks.isdigit() else 1)))

    def offer(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], flops: float) -> None:
        is_wanted = flops and len(self._calls) < _MAX_EXAMPLES
        if is_wanted and self._torch.get_num_threads() > self._fitting_threads and args[0].is_cpu:
            self._calls.append((func, self._detached(args), kwargs))

    def _detached(self, value: Any) -> Any:
        if isinstance(value, self._torch.Tensor):
            return value.detach().requires_grad_(value.requires_grad)
        return [self._detached(item) for item in value] if type(value) in (list, tuple) else value

    def schedule(self, session: Session) -> None:
        if self._calls:
            session.experiments["the threads"] = lambda: session.fact("threads", self._compare())

    def _run(self) -> None:
        torch = self._torch
        for func, args, kwargs in self._calls:
            result = func(*args, **kwargs)
            result = result[0] if isinstance(result, tuple) else result
            leaves = [arg for arg in args if getattr(arg, "requires_grad", False)]
            if leaves:
                torch.autograd.grad(result, leaves, torch.ones_like(result), allow_unused=True)

    def _compare(self) -> dict[str, Any]:
        torch, fitting = self._torch, self._fitting_threads
        used = torch.get_num_threads()
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            before = mean_seconds(self._run)
            torch.set_num_threads(fitting)
            try:
                after = mean_seconds(self._run)
            finally:
                torch.set_num_threads(used)
        return {"used": used, "fitting": fitting, "time_ratio": after / before}
