"""Gives a transform in `Pipeline.map` generators of its sample's own.

The libraries draw from generators that all threads share, training's included, so neither their
draws nor the model's would repeat.
"""

from __future__ import annotations

import contextlib
import functools
import random
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np


class SampleGenerators:
    """Each is made when it is first used."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    @functools.cached_property
    def python(self) -> random.Random:
        return random.Random(self.seed)

    @functools.cached_property
    def numpy(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @functools.cached_property
    def legacy_numpy(self) -> np.random.RandomState:
        return np.random.RandomState(self.numpy.bit_generator)

    @functools.cached_property
    def torch(self) -> Any:
        return sys.modules["torch"].Generator().manual_seed(self.python.getrandbits(63))


class _Threads(threading.local):
    generators: SampleGenerators | None = None


threads = _Threads()


@functools.cache
def _torch_mode() -> Any:
    """A mode belongs to its thread, and sees every call of torch there."""
    import torch

    functions = "rand randn randint randperm multinomial bernoulli normal poisson _sample_dirichlet"
    methods = "uniform_ normal_ random_ bernoulli_ exponential_ multinomial"
    drawing = {getattr(torch, name) for name in functions.split()}
    drawing |= {getattr(torch.Tensor, name) for name in methods.split()}
    # Older releases of these take no generator.
    fillers = {torch.rand_like: torch.Tensor.uniform_, torch.randn_like: torch.Tensor.normal_}

    class OwnGenerator(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            own = threads.generators
            if own is not None and kwargs.get("generator") is None:
                if function in drawing:
                    kwargs = kwargs | {"generator": own.torch}
                elif function in fillers:
                    return fillers[function](torch.empty_like(*args, **kwargs), generator=own.torch)
            return function(*args, **kwargs)

    return OwnGenerator


@contextlib.contextmanager
def drawing_from(seed: int, with_torch: bool) -> Iterator[None]:
    outer, threads.generators = threads.generators, SampleGenerators(seed)
    try:
        with _torch_mode()() if with_torch else contextlib.nullcontext():
            yield
    finally:
        threads.generators = outer
