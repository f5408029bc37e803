"""Seeds the random generators that a data set draws from, and notices when it does."""

from __future__ import annotations

import contextlib
import hashlib
import pickle
import random
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Key = tuple[int, ...]  # what a sample's seeds are derived from

_MOST_SEARCHED = 2000  # objects, breadth first; a generator is rarely more than a few levels down
_LONGEST_SEARCHED_LIST = 64  # a longer one holds samples, and not transforms
_ITEMS_TO_TRY = 32
_ITEMS_TO_REPEAT = 4
_SECONDS_TO_PROBE = 1.0  # A slow data set is then judged by the items read so far.

_borrowing = threading.RLock()


def global_states() -> tuple[Any, ...]:
    """Returns the states of the generators of `random`, NumPy and, if it is imported, PyTorch."""
    torch = sys.modules.get("torch")
    return random.getstate(), np.random.get_state(), torch.get_rng_state() if torch else None


def have_drawn_since(states: tuple[Any, ...]) -> bool:
    now = global_states()
    if now[0] != states[0] or not all(map(np.array_equal, now[1], states[1])):
        return True
    return states[2] is not None and not states[2].equal(now[2])


@dataclass(frozen=True)
class Randomness:
    uses_global_generators: bool = False
    varies: bool = False


def probe_randomness(read: Callable[[int], Any], count: int) -> Randomness:
    """Reads a few items to find out whether they are random.

    Most transforms draw a number for every item, so the first one usually shows it.
    """
    others = random.Random(0).sample(range(1, count), min(count, _ITEMS_TO_TRY) - 1)
    deadline = time.monotonic() + _SECONDS_TO_PROBE
    varies = False
    with borrowed_generators():
        states = global_states()
        for number, index in enumerate([0, *others]):
            with contextlib.suppress(Exception):  # The loader reports it later, by on_error.
                item = read(index)
                if number < _ITEMS_TO_REPEAT and not varies:
                    varies = [*map(pickle.dumps, item)] != [*map(pickle.dumps, read(index))]
            if have_drawn_since(states):
                return Randomness(uses_global_generators=True, varies=True)
            if time.monotonic() > deadline:
                break
    return Randomness(varies=varies)


@contextlib.contextmanager
def borrowed_generators() -> Iterator[None]:
    """Puts the global generators back afterwards, so that the user's own draws do not change."""
    with _borrowing:
        python, numpy, torch = global_states()
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)
            if torch is not None:
                sys.modules["torch"].set_rng_state(torch)


@contextlib.contextmanager
def seeded_generators(owner: object, key: Key) -> Iterator[None]:
    with borrowed_generators():
        seed_generators(find_generators(owner), key)
        yield


def seed_generators(private: Sequence[Any], key: Key) -> None:
    """Seeds the global generators and the `private` ones, each differently."""
    data = hashlib.shake_128(repr(key).encode()).digest(8 * (3 + len(private)))
    seeds = np.frombuffer(data, "<u8").tolist()
    random.seed(seeds[0])
    np.random.seed(divmod(seeds[1], 2**32))
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seeds[2])
    for generator, seed in zip(private, seeds[3:], strict=True):
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(seed).state
        elif isinstance(generator, np.random.RandomState):
            generator.seed(divmod(seed, 2**32))
        elif isinstance(generator, random.Random):
            generator.seed(seed)
        else:
            generator.manual_seed(seed)


def find_generators(owner: object) -> list[Any]:
    """The generators that an object holds, such as those inside its transforms.

    Each worker process gets a copy of them, so unseeded they would all repeat the same draws.
    """
    kinds: tuple[type, ...] = (np.random.Generator, np.random.RandomState, random.Random)
    if torch := sys.modules.get("torch"):
        kinds += (torch.Generator,)
    queue, seen, found = [owner], {id(owner)}, []
    for value in queue:
        if isinstance(value, kinds):
            found.append(value)
        elif len(queue) < _MOST_SEARCHED:
            for part in _parts_of(value):
                if id(part) not in seen:
                    seen.add(id(part))
                    queue.append(part)
    return found


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple, dict)):
        items = value.values() if isinstance(value, dict) else value
        return list(items) if len(value) <= _LONGEST_SEARCHED_LIST else []
    if isinstance(value, types.MethodType):
        return [value.__self__]
    if isinstance(value, types.FunctionType):
        parts = [value.__globals__.get(name) for name in value.__code__.co_names]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that is not assigned yet
                parts.append(cell.cell_contents)
        return parts
    if isinstance(value, (type, types.ModuleType)):
        return []
    methods = [getattr(type(value), name, None) for name in ("__getitem__", "__call__")]
    return [*getattr(value, "__dict__", {}).values(), *methods]
