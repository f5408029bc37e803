"""Hides the generators that Albumentations' transforms hold behind the sample's own."""

from __future__ import annotations

from typing import Any

from albumentations.core.composition import BaseCompose
from albumentations.core.transforms_interface import BasicTransform

from stoker._recording.patches import Patch
from stoker._recording.sample_generators import threads


def _own_or_held(attribute: str, own: str) -> property:
    def get(transform: Any) -> Any:
        generators = threads.generators
        return getattr(generators, own) if generators else vars(transform)[attribute]

    def hold(transform: Any, generator: Any) -> None:
        vars(transform)[attribute] = generator

    return property(get, hold)


def patches() -> list[Patch]:
    return [
        Patch(kind, attribute, _own_or_held(attribute, own))
        for kind in (BaseCompose, BasicTransform)
        for attribute, own in (("py_random", "python"), ("random_generator", "numpy"))
    ]
