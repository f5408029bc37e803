"""The states of the generators that data sets and samplers draw from."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
import torch

# By generator, its state as bytes and numbers, which compare quickly.
RawState = dict[str, Any]


def raw_state() -> RawState:
    """Of the global generators of Python, NumPy and torch."""
    state: RawState = {"python": random.getstate(), "torch": _bytes_of(torch.get_rng_state())}
    numpy_state: Any = np.random.get_state(legacy=False)
    if numpy_state["bit_generator"] == "MT19937":  # the user may have set another
        words, position = numpy_state["state"]["key"].tobytes(), numpy_state["state"]["pos"]
        state["numpy"] = (words, position, numpy_state["has_gauss"], numpy_state["gauss"])
    return state


def changed_since(last: RawState) -> RawState:
    """Also brings `last` up to date."""
    changed = {name: state for name, state in raw_state().items() if last.get(name) != state}
    last.update(changed)
    return changed


def restore_raw(state: RawState) -> None:
    if "python" in state:
        version, words, gauss = state["python"]
        random.setstate((version, tuple(words), gauss))
    if "torch" in state:
        torch.set_rng_state(_tensor_of(state["torch"]))
    if "numpy" in state:
        words, position, has_gauss, gauss = state["numpy"]
        np.random.set_state(
            ("MT19937", np.frombuffer(words, np.uint32), position, has_gauss, gauss)
        )


def _bytes_of(tensor: Any) -> bytes:
    return bytes(tensor.numpy().tobytes())


def _tensor_of(data: bytes) -> Any:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _samplers_of(loader: Any) -> list[Any]:
    """The loader itself, and its samplers, however they are nested."""
    found = [loader]
    for owner in found:
        for name in ("batch_sampler", "sampler"):
            inner = getattr(owner, name, None)
            if inner is not None and not any(inner is each for each in found):
                found.append(inner)
    return found


class Generators:
    """What decides a loader's order: the global generators, its samplers' own, and the epoch."""

    def __init__(self, loader: Any) -> None:
        owners = _samplers_of(loader)
        generators = [getattr(owner, "generator", None) for owner in owners]
        self._generators = [each for each in generators if isinstance(each, torch.Generator)]
        self._counting = [each for each in owners if type(getattr(each, "epoch", None)) is int]

    def state(self) -> RawState:
        return raw_state() | {
            "generators": [_bytes_of(generator.get_state()) for generator in self._generators],
            "epochs": [sampler.epoch for sampler in self._counting],
        }

    def restore_draws(self, state: RawState) -> None:
        restore_raw(state)
        for generator, saved in zip(self._generators, state.get("generators", ()), strict=False):
            generator.set_state(_tensor_of(saved))

    def restore_epochs(self, state: RawState) -> None:
        for sampler, epoch in zip(self._counting, state.get("epochs", ()), strict=False):
            sampler.epoch = epoch
