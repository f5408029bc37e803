"""Makes a sampler, such as one of PyTorch's, into a repeatable function of the epoch.

Epoch n is the sampler's n-th pass. Its own generators go on from pass to pass, as under a
DataLoader, and the global ones are seeded from the epoch. A resumed run repeats the earlier passes
first, because a sampler may keep any state, such as a list that it shuffles in place.
"""

from __future__ import annotations

import hashlib
import itertools
import numbers
import pickle
import random
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import ArgumentError, ArgumentTypeError
from stoker._loader.generators import (
    borrowed_generators,
    find_generators,
    global_states,
    have_drawn_since,
    seed_generators,
)

_MOST_REPEATED_PASSES = 10_000  # A later epoch is a seed, and not a count of earlier ones.
_KEPT_BYTES = 128 << 20
_LONGEST_UNSIZED = 20_000_000  # indices; a sampler with no len() that gives more never ends


@dataclass(frozen=True, eq=False)
class EpochOrder:
    indices: NDArray[np.int64]
    batch_sizes: NDArray[np.int64] | None
    digest: str

    def arguments(self) -> dict[str, Any]:
        return {"indices": self.indices, "batch_sizes": self.batch_sizes}


class RepeatableSampler:
    """It uses the user's own object, so changes that are made between epochs take effect."""

    def __init__(self, sampler: Iterable[Any], seed: int) -> None:
        self.sampler, self._seed = sampler, seed
        self.__qualname__ = f"the sampler {type(sampler).__name__}"  # for the engine's messages
        self._layers = _layers_of(sampler)
        self.rank, self.world = _share_of(self._layers)
        self._generators = find_generators(sampler)
        self._states = {0: [_state_of(generator) for generator in self._generators]}
        self._passes = 0
        self._orders: dict[int, EpochOrder] = {}
        self._attributes: list[dict[str, Any]] = []
        self._epoch_left: Any = 0
        self._chosen_epoch: int | None = None
        self._has_drawn = False
        first = self.order_of(0)
        self.has_batches = first.batch_sizes is not None
        if first.indices.size == 0:
            raise ArgumentError(f"sampled: the {type(sampler).__name__} gives no indices.")
        # The search also finds the generators of a data set that the sampler only refers to.
        used = [n for n, state in enumerate(self._states[0]) if _differ(state, self._states[1][n])]
        self._generators = [self._generators[n] for n in used]
        self._states = {epoch: [each[n] for n in used] for epoch, each in self._states.items()}
        has_epochs = any(hasattr(layer, "set_epoch") for layer in self._layers)
        self.is_random = self._has_drawn or bool(used) or has_epochs

    def __call__(self, epoch: int) -> dict[str, Any]:
        return self.order_of(epoch).arguments()

    def __eq__(self, other: object) -> bool:
        is_same = isinstance(other, RepeatableSampler) and self.sampler is other.sampler
        return is_same and self._seed == other._seed  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f"<{type(self.sampler).__name__}>"

    def order_of(self, epoch: int) -> EpochOrder:
        if epoch not in self._orders:
            self._note_chosen_epoch()
            if epoch <= _MOST_REPEATED_PASSES and (self._generators or not self._is_stateless):
                for earlier in range(self._passes, epoch):
                    self._draw(earlier)
            self._orders[epoch] = self._draw(epoch)
            sizes = [order.indices.nbytes for order in self._orders.values()]
            if len(sizes) > 2 and sum(sizes) > _KEPT_BYTES:
                del self._orders[next(iter(self._orders))]
        return self._orders[epoch]

    def refresh(self) -> None:
        """Forgets the orders that were drawn early, as by a look, if the sampler has changed."""
        pairs = zip(self._attributes, map(_attributes_of, self._layers), strict=True)
        changes = (old.get(name) is not value for old, new in pairs for name, value in new.items())
        if self._is_stateless or any(changes):
            self._orders.clear()

    def take_chosen_epoch(self) -> int | None:
        """The epoch that the user has given the sampler's `set_epoch` since the last pass."""
        self._note_chosen_epoch()
        epoch, self._chosen_epoch = self._chosen_epoch, None
        return epoch

    @property
    def _is_stateless(self) -> bool:
        modules = (type(layer).__module__ for layer in self._layers)
        return all(module.startswith(("torch.utils.data", "builtins")) for module in modules)

    def _own_epoch(self) -> Any:
        found = (getattr(each, "epoch", 0) for each in self._layers if hasattr(each, "set_epoch"))
        return next(found, 0)

    def _note_chosen_epoch(self) -> None:
        epoch = self._own_epoch()
        if isinstance(epoch, numbers.Integral) and epoch != self._epoch_left and int(epoch) >= 0:
            self._chosen_epoch = self._epoch_left = int(epoch)

    def _draw(self, epoch: int) -> EpochOrder:
        outside = [_state_of(generator) for generator in self._generators]
        with borrowed_generators():
            try:
                seed_generators(self._generators, (self._seed, epoch))
                for generator, state in zip(
                    self._generators, self._states.get(epoch, ()), strict=False
                ):
                    _set_state(generator, state)
                before = global_states()
                for layer in self._layers:
                    if hasattr(layer, "set_epoch"):
                        layer.set_epoch(epoch)
                order = _read_order(self.sampler)
                self._has_drawn |= have_drawn_since(before)
                if epoch < _MOST_REPEATED_PASSES:
                    self._states[epoch + 1] = [_state_of(each) for each in self._generators]
                    self._passes = max(self._passes, epoch + 1)
            finally:
                for generator, state in zip(self._generators, outside, strict=True):
                    _set_state(generator, state)
                self._epoch_left = self._own_epoch()
                self._attributes = [_attributes_of(layer) for layer in self._layers]
        return order


def _layers_of(sampler: Any) -> list[Any]:
    """The sampler and those that it wraps, outermost first."""
    layers = [sampler]
    for layer in layers:
        for name in ("sampler", "batch_sampler"):
            inner = getattr(layer, name, None)
            if isinstance(inner, Iterable) and not any(inner is each for each in layers):
                layers.append(inner)
    return layers


def _share_of(layers: list[Any]) -> tuple[int, int]:
    """The rank and world size of a sampler that gives one rank's share, like DistributedSampler."""
    for layer in layers:
        rank = getattr(layer, "rank", None)
        world = getattr(layer, "num_replicas", getattr(layer, "world_size", None))
        if isinstance(rank, numbers.Integral) and isinstance(world, numbers.Integral):
            return int(rank), int(world)
    return 0, 1


def _attributes_of(layer: Any) -> dict[str, Any]:
    return {
        name: value for name, value in getattr(layer, "__dict__", {}).items() if name != "epoch"
    }


def _read_order(sampler: Iterable[Any]) -> EpochOrder:
    indices: list[Any] = []
    sizes = []
    entries = iter(sampler)
    first = list(itertools.islice(entries, 1))
    most = None if isinstance(sampler, Sized) else _LONGEST_UNSIZED
    if first and np.ndim(first[0]) == 1:
        for batch in itertools.chain(first, entries):
            before = len(indices)
            batch = batch.tolist() if hasattr(batch, "tolist") else batch
            indices += batch if isinstance(batch, Iterable) else [None]
            sizes.append(len(indices) - before)
            if most and len(indices) > most:
                break
    else:
        indices = [*first, *itertools.islice(entries, most)]
    name = type(sampler).__name__
    if most and len(indices) > most:
        raise ArgumentError(
            f"sampled: the {name} has no len() and does not seem to end. Make each pass over it "
            "one epoch."
        )
    array = _whole_numbers(indices)
    if array is None:
        raise ArgumentTypeError(
            f"sampled: a sampler gives indices or lists of them, but the {name} gave "
            f"{indices[:4]!r:.80}."
        )
    batch_sizes = np.array(sizes, np.int64) if sizes else None
    digest = hashlib.blake2b(array.tobytes() + np.array(sizes, np.int64).tobytes(), digest_size=8)
    return EpochOrder(array, batch_sizes, digest.hexdigest())


def _whole_numbers(indices: list[Any]) -> NDArray[np.int64] | None:
    try:
        array = np.array(indices) if indices else np.zeros(0, np.int64)
    except ValueError:  # lists of unequal length
        return None
    return array.astype(np.int64) if array.ndim == 1 and array.dtype.kind in "iu" else None


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, random.SystemRandom):
        return None
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        if state is not None:
            generator.setstate(state)
    else:
        generator.set_state(state)


def _differ(first: Any, second: Any) -> bool:
    """Compares two states of a generator."""
    if hasattr(first, "equal"):  # a tensor
        return not first.equal(second)
    return pickle.dumps(first) != pickle.dumps(second)
