"""Finds out whether a data set's items are random, by reading a few of them."""

from __future__ import annotations

import contextlib
import pickle
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stoker._loader.generators import borrowed_generators, global_states, have_drawn_since

_ITEMS_TO_TRY = 32
_ITEMS_TO_REPEAT = 4
_SECONDS = 1.0  # after which a slow data set is judged by the items read so far


@dataclass(frozen=True)
class Randomness:
    uses_global_generators: bool = False
    varies: bool = False


def probe_randomness(read: Callable[[int], Any], count: int) -> Randomness:
    """Most transforms draw for every item, if only to toss a coin, so the first usually tells."""
    others = random.Random(0).sample(range(1, count), min(count, _ITEMS_TO_TRY) - 1)
    deadline = time.monotonic() + _SECONDS
    varies = False
    with borrowed_generators():
        states = global_states()
        for number, index in enumerate([0, *others]):
            with contextlib.suppress(Exception):  # the loader meets it again, and follows on_error
                item = read(index)
                if number < _ITEMS_TO_REPEAT and not varies:
                    varies = _content_of(item) != _content_of(read(index))
            if have_drawn_since(states):
                return Randomness(uses_global_generators=True, varies=True)
            if time.monotonic() > deadline:
                break
    return Randomness(varies=varies)


def _content_of(values: list[Any]) -> list[bytes]:
    return [pickle.dumps(value) for value in values]
