"""What the JAX and TensorFlow hooks share: telling compiled functions that train from the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ..frames import CallSite


class Programs:
    """One function may train at one call and evaluate at another, by a static argument."""

    def __init__(self, is_late: bool) -> None:
        """If the watching `is_late`, the training step may have been traced before it began."""
        self._at_site: dict[tuple[int, CallSite], bool] = {}
        self._anywhere: dict[int, bool] = {}
        self._unknown_may_train = is_late

    def traced(self, function: object, site: CallSite, has_gradients: bool) -> None:
        self._at_site[id(function), site] = self._anywhere[id(function)] = has_gradients
        self._unknown_may_train &= not has_gradients

    def is_known_to_train(self, function: object) -> bool:
        return self._anywhere.get(id(function), False)

    def trains(self, function: object, site: CallSite) -> bool:
        known = self._at_site.get((id(function), site))
        return self._anywhere.get(id(function), self._unknown_may_train) if known is None else known


def batch_size(shapes: Iterable[tuple[int, ...]]) -> int | None:
    """The commonest first dimension of a training function's data."""
    sizes = Counter(shape[0] for shape in shapes if shape)
    return max(sizes, key=lambda size: (sizes[size], size), default=None)
