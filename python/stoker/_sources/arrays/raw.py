"""Files of bare numbers, such as the tokens that `ndarray.tofile` writes for nanoGPT."""

from __future__ import annotations

import codecs
import re
import struct
from typing import Any

import numpy as np

from stoker._errors import ArgumentError, ArgumentTypeError, DecodeError

RAW_ENDING = re.compile(r"\.(bin|raw)$", re.IGNORECASE)

# These start files that are not text, or have zeros in it, and that the table reader takes.
_TABLE_MAGIC = (b"\x1f\x8b\x08", b"PAR1", b"ARROW1", b"FEA1")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_NOT_IN_TEXT = re.compile(rb"[\x00-\x08]")

# llm.c starts its shards with 256 int32: a number that gives the type, a version and the count.
_LLM_C_HEADER_BYTES = 1024
_LLM_C_TYPES: dict[int, np.dtype[Any]] = {20240520: np.dtype("<u2"), 20240801: np.dtype("<u4")}


def looks_raw(start: bytes) -> bool:
    """Whether a file that starts with these bytes is no table."""
    return not start.startswith(_TABLE_MAGIC + _BYTE_ORDER_MARKS) and bool(
        _NOT_IN_TEXT.search(start)
    )


def number_type(dtype: Any) -> str:
    """Returns the name that a saved pipeline holds, which keeps any unusual byte order."""
    try:
        found = np.dtype(dtype)
    except TypeError:
        found = np.dtype(object)
    if found.kind not in "biufc" and found.name != "bfloat16":
        raise ArgumentTypeError(f"dtype must be a type of number, such as 'uint16'; got {dtype!r}.")
    return str(found.name if found.isnative else found.str)


def find_numbers(
    path: str, start: bytes, size: int, dtype: str | None
) -> tuple[np.dtype[Any], int]:
    """Returns the numbers' type and their offset, given the file's first bytes and its size."""
    magic, _, count = struct.unpack_from("<3i", start.ljust(12, b"\0"))
    if (stated := _LLM_C_TYPES.get(magic)) is not None:
        if size != _LLM_C_HEADER_BYTES + count * stated.itemsize:
            raise DecodeError(
                f"{path}: its llm.c header announces {count:,} tokens of {stated}, but the file "
                f"has {size:,} bytes."
            )
        if dtype is not None and np.dtype(dtype).itemsize != stated.itemsize:
            raise ArgumentError(f"{path}: its llm.c header says {stated}; leave dtype= out.")
        return stated, _LLM_C_HEADER_BYTES
    if dtype is None:
        raise ArgumentError(
            f"{path}: a raw file does not say what type its numbers have. Pass dtype= to windows, "
            "such as dtype='uint16' for GPT-2's tokens."
        )
    if size % (width := np.dtype(dtype).itemsize):
        raise DecodeError(
            f"{path}: its {size:,} bytes are not a whole number of {dtype} values, which have "
            f"{width} bytes each. It is cut short, or has another dtype."
        )
    return np.dtype(dtype), 0
