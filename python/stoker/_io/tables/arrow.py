"""Arrow arrays to and from NumPy, through their buffers.

pyarrow's own conversions, and any Python number passed to one of its functions, import pandas where
it is installed. That takes longer than reading a million rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A read-only view of numbers or flags. What stands in the place of a null is undefined."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    is_real = pa.types.is_floating(array.type)
    dtype = np.dtype(f"float{array.type.bit_width}" if is_real else str(array.type))
    return np.frombuffer(
        array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize
    )


def from_numpy(values: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_bytes(items: list[bytes]) -> pa.Array:
    offsets = pa.py_buffer(np.cumsum([0, *map(len, items)], dtype=np.int64))
    buffers = [None, offsets, pa.py_buffer(b"".join(items))]
    return pa.Array.from_buffers(pa.large_binary(), len(items), buffers)


def from_texts(texts: list[str]) -> pa.Array:
    encoded = [text.encode(errors="surrogateescape") for text in texts]
    return from_bytes(encoded).view(pa.large_string())


def take(array: pa.Array, rows: NDArray[Any]) -> pa.Array:
    return array.take(from_numpy(rows))


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which texts contain the pattern, which is in RE2's syntax."""
    if not len(texts):
        return np.zeros(0, bool)
    return to_numpy(pc.match_substring_regex(texts, pattern))


def is_filled(texts: pa.Array) -> NDArray[np.bool_]:
    return to_numpy(pc.binary_length(texts)) > 0


def is_list(type: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_list(type) or types.is_large_list(type) or types.is_fixed_size_list(type))


def is_number(type: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(type) or types.is_floating(type) or types.is_boolean(type))
