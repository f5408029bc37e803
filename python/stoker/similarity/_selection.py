"""Chooses examples by their class."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import ArgumentError, ShapeError, to_numpy


def select_examples(
    x: Any,
    y: Any,
    class_list: Collection[Any] | None = None,
    num_examples_per_class: int | None = None,
    *,
    seed: int | None = None,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the examples of some classes, shuffled, with no repeats and a limit for each."""
    labels = labels_for(x, y)
    chosen = choose(labels, class_list, num_examples_per_class, seed_or_random(seed))
    examples = (
        [to_numpy(x[i]) for i in chosen] if isinstance(x, (list, tuple)) else to_numpy(x)[chosen]
    )
    return np.asarray(examples), labels[chosen]


def seed_or_random(seed: int | None) -> int:
    """The default comes from NumPy's global generator, which keras.utils.set_random_seed seeds."""
    return int(np.random.randint(1_000_000) if seed is None else seed)


def labels_for(x: Any, y: Any) -> NDArray[Any]:
    labels = to_numpy(y)
    if labels.ndim == 0 or labels.size != len(labels):
        raise ShapeError(f"y must hold one label for each example; its shape is {labels.shape}.")
    if len(x) != len(labels):
        raise ShapeError(f"x has {len(x):,} examples, but y has {len(labels):,}.")
    if len(unequal := np.flatnonzero(labels != labels)):
        raise ArgumentError(
            f"{len(unequal):,} of the {len(labels):,} labels are NaN, such as that of example "
            f"{unequal[0]:,}."
        )
    return labels


def choose(
    labels: NDArray[Any], classes: Collection[Any] | None, most: int | None, seed: int
) -> NDArray[np.int64]:
    """Returns the indices of the chosen examples, in a random order."""
    random = np.random.default_rng(seed)
    flat = labels.ravel()
    chosen = random.permutation(len(flat))
    if classes is not None and len(classes):
        wanted = to_numpy(list(classes))
        if len(absent := wanted[~np.isin(wanted, flat)]):
            raise ArgumentError(
                f"class_list names {absent.tolist()[0]!r}, which none of the {len(flat):,} "
                "examples has."
            )
        chosen = chosen[np.isin(flat[chosen], wanted)]
    if not most:
        return chosen
    if most < 0:
        raise ArgumentError(f"the number of examples for each class cannot be {most}.")
    by_class = chosen[np.argsort(flat[chosen], kind="stable")]
    rank_in_class = np.arange(len(by_class)) - np.searchsorted(flat[by_class], flat[by_class])
    return random.permutation(by_class[rank_in_class < most])
