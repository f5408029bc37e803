"""Sends torchvision's and timm's calls of `random` and `np.random` to the sample's generators."""

from __future__ import annotations

import random
import sys
from typing import Any

import numpy as np

from stoker._recording.patches import Patch
from stoker._recording.sample_generators import threads

_MODULES = (
    "torchvision.transforms.transforms",
    *(f"timm.data.{name}" for name in ("auto_augment", "random_erasing", "transforms")),
)


class _Random:
    def __getattr__(self, name: str) -> Any:
        return getattr(threads.generators.python if threads.generators else random, name)


class _NumPy:
    @property
    def random(self) -> Any:
        return threads.generators.legacy_numpy if threads.generators else np.random

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


def patches() -> list[Patch]:
    modules = [sys.modules[name] for name in _MODULES if name in sys.modules]
    return [
        Patch(module, name, stand_in)
        for name, original, stand_in in (("random", random, _Random()), ("np", np, _NumPy()))
        for module in modules
        if vars(module).get(name) is original
    ]
