"""Changes of each value by itself, as tables.

torch's own function is run on the 256 values that a channel can have. The table that results gives
exactly what it would have given on the image, whatever the function is.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from stoker._recording.recording import Recording, UnsupportedError, require, white_of

DTYPES = {name: getattr(torch, name) for name in ("uint8", "float32", "float16", "bfloat16")}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

_MOST_CACHED = 512
_PLAIN = (bool, int, float, str, type(None), torch.dtype, torch.device, torch.memory_format)

# By function, table and arguments: the new table, its dtype and white, and whether it is in place.
_results: dict[Any, tuple[bytes, str, float, bool]] = {}


@functools.cache
def _identity(channels: int) -> bytes:
    return np.tile(np.arange(256, dtype=np.float32), channels).tobytes()


def _key_of(value: Any, channels: int) -> Any:
    """Refuses what could differ from pixel to pixel."""
    if isinstance(value, _PLAIN):
        return type(value), value
    if isinstance(value, (list, tuple)):
        require(len(value) <= channels)
        is_plain = {float}.issuperset(map(type, value))
        return tuple(value) if is_plain else tuple(_key_of(item, channels) for item in value)
    if type(value) is torch.Tensor:
        require(value.numel() <= channels and value.is_cpu and not value.requires_grad)
    else:
        require(isinstance(value, (np.ndarray, np.generic)) and value.size <= channels)
    return value.dtype, value.shape, *(value if value.ndim == 1 else value.reshape(-1)).tolist()


def map_values(
    recording: Recording, function: Callable[..., Any], *args: Any, **kwargs: Any
) -> tuple[Recording, bool]:
    """Records `function(image, *args, **kwargs)`. Also says whether that returned the image."""
    levels = recording.before_table()
    channels = recording.channels
    table = recording.table or _identity(channels)
    arguments = [_key_of(value, channels) for value in (*args, *kwargs.values())]
    key = (function, table, recording.dtype, torch.get_default_dtype(), *kwargs, *arguments)
    found = _results.get(key)
    if found is None:
        values = torch.tensor(np.frombuffer(table, np.float32), device="cpu")
        given = values.to(DTYPES[recording.dtype]).view(channels, 1, 256)
        try:
            result = function(given, *args, **kwargs)
        except Exception:
            raise UnsupportedError from None  # the image may lack the value at fault
        require(type(result) is torch.Tensor and result.shape == (channels, 1, 256))
        require(result.dtype in DTYPE_NAMES and result.is_cpu)
        entries = result.float().numpy()
        white = 255.0 if result.dtype == torch.uint8 else white_of(entries)
        found = entries.tobytes(), DTYPE_NAMES[result.dtype], white, result is given
        if len(_results) >= _MOST_CACHED:
            _results.clear()
        _results[key] = found
    is_unchanged = found[1] == "uint8" and found[0] == _identity(channels)
    return levels if is_unchanged else levels.look_up(*found[:3]), found[3]
