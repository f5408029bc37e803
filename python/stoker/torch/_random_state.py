"""The states of the generators that data sets and samplers draw from."""

from __future__ import annotations

import ctypes
import json
import random
from typing import Any

import numpy as np
import torch

# By generator, its state as bytes and numbers, which compare quickly.
RawState = dict[str, Any]

_MT19937_BYTES = 4 * 625  # its words, and the position in them


def raw_state() -> RawState:
    """Of the global generators of Python, NumPy and torch."""
    return _python_and_torch_state() | _numpy_state()


def _python_and_torch_state() -> RawState:
    version, words, gauss = random.getstate()
    return {
        # The words change only once in 624 draws, so a worker seldom has to send them.
        "python words": words[:-1],
        "python": (version, words[-1], gauss),
        "torch": _bytes_of(torch.get_rng_state()),
    }


def _numpy_state() -> RawState:
    state: Any = np.random.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":  # the user may have set another
        return {}
    words, position = state["state"]["key"].tobytes(), state["state"]["pos"]
    return {"numpy": (words, position, state["has_gauss"], state["gauss"])}


class Changes:
    """Finds the parts of the global state that a worker has to send with a batch."""

    def __init__(self) -> None:
        self._last: RawState = {}
        self._numpy_memory = b""

    def since_last(self) -> RawState:
        state = _python_and_torch_state()
        if self._may_have_used_numpy():
            state |= _numpy_state()
        changed = {name: part for name, part in state.items() if self._last.get(name) != part}
        self._last |= changed
        return changed

    def _may_have_used_numpy(self) -> bool:
        """Asking NumPy for its state takes as long as the rest of a small batch."""
        generator = np.random.mtrand.get_bit_generator()
        if type(generator) is not np.random.MT19937:
            return False
        memory = ctypes.string_at(generator.ctypes.state_address, _MT19937_BYTES)
        before, self._numpy_memory = self._numpy_memory, memory
        return memory != before or bool(self._last["numpy"][2])  # a spare normal is kept elsewhere


def restore_raw(state: RawState) -> None:
    if "python" in state:
        version, position, gauss = state["python"]
        random.setstate((version, (*state["python words"], position), gauss))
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


def _is_generator(value: Any) -> bool:
    kinds = (torch.Generator, np.random.Generator, np.random.RandomState)
    return isinstance(value, kinds) or type(value) is random.Random


def _state_of(generator: Any) -> Any:
    """In plain values, which `torch.load(weights_only=True)` accepts."""
    if isinstance(generator, torch.Generator):
        return _bytes_of(generator.get_state())
    if isinstance(generator, random.Random):
        return generator.getstate()
    is_legacy = isinstance(generator, np.random.RandomState)
    state = generator.get_state(legacy=False) if is_legacy else generator.bit_generator.state
    return json.dumps(state, default=np.ndarray.tolist)


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, torch.Generator):
        generator.set_state(_tensor_of(state))
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(json.loads(state))
    else:
        generator.bit_generator.state = json.loads(state)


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
        values = (value for owner in owners for value in getattr(owner, "__dict__", {}).values())
        self._generators = [value for value in values if _is_generator(value)]
        self._counting = [each for each in owners if type(getattr(each, "epoch", None)) is int]

    def state(self) -> RawState:
        return raw_state() | {
            "generators": [_state_of(generator) for generator in self._generators],
            "epochs": [sampler.epoch for sampler in self._counting],
        }

    def restore_draws(self, state: RawState) -> None:
        restore_raw(state)
        for generator, saved in zip(self._generators, state.get("generators", ()), strict=False):
            _restore(generator, saved)

    def has_passed(self, state: RawState) -> bool:
        """Whether a sampler has been set to a later epoch."""
        pairs = zip(self._counting, state.get("epochs", ()), strict=False)
        return any(sampler.epoch > epoch for sampler, epoch in pairs)

    def restore_epochs(self, state: RawState) -> None:
        for sampler, epoch in zip(self._counting, state.get("epochs", ()), strict=False):
            sampler.epoch = epoch
