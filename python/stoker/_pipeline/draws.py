"""Seeds for ops that are called directly, with no seed."""

from __future__ import annotations

import contextvars
import itertools
import random
from collections.abc import Iterator

# Set while a pipeline calls a user's function, to seeds that follow from the sample's own.
sample_seeds: contextvars.ContextVar[Iterator[int] | None] = contextvars.ContextVar(
    "sample_seeds", default=None
)


def seeds_from(key: int) -> Iterator[int]:
    return (seed % 2**63 for seed in itertools.count(key))


def next_seed() -> int:
    """Outside a pipeline it comes from `random`, which DataLoader workers and users seed."""
    seeds = sample_seeds.get()
    return random.getrandbits(63) if seeds is None else next(seeds)
