"""Checks arguments, and converts Python objects to the few types that the engine takes."""

from __future__ import annotations

import enum
import numbers
import operator
import os
import re
import sys
import unicodedata
from collections.abc import KeysView, Mapping, ValuesView
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import ArgumentError, ArgumentTypeError

AnyPath = str | os.PathLike[str]

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def comes_from(value: object, package: str) -> bool:
    """Whether the value's class or one of its bases is defined in `package`. Imports nothing."""
    return any(base.__module__.partition(".")[0] == package for base in type(value).__mro__)


def as_array(value: Any) -> NDArray[Any]:
    """np.asarray, which also takes tensors that are on a GPU, in bfloat16 or part of a graph."""
    if not isinstance(value, np.ndarray) and comes_from(value, "torch"):
        value = value.detach().cpu()
        if str(value.dtype) == "torch.bfloat16":
            import ml_dtypes

            bits = value.view(sys.modules["torch"].int16).numpy()
            return np.asarray(bits.view(ml_dtypes.bfloat16))
        value = value.numpy()
    return np.asarray(value)


def as_torch(array: NDArray[Any]) -> Any:
    """torch.from_numpy, which also takes bfloat16."""
    torch = sys.modules["torch"]
    try:
        return torch.from_numpy(array)
    except TypeError:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)


def whole_number(value: Any, owner: str, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    """Checks an integer argument that the engine does not check. `owner` names it in errors."""
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{owner} must be a whole number; got {value!r:.80}.") from None
    if not least <= number <= most:
        raise ArgumentError(f"{owner} must be from {least} to {most}; got {number}.")
    return number


def byte_count(size: object, owner: str) -> int:
    """Parses a number of bytes, or text such as "500MB" or "1.5 GiB"."""
    if isinstance(size, str) and (found := _SIZE.fullmatch(size)):
        power = " kmgt".index((found[2] or " ").lower())
        return int(float(found[1]) * int((1024 if found[3] else 1000) ** power))
    if isinstance(size, bool) or not isinstance(size, numbers.Real) or not 0 <= float(size) < 2**63:
        raise ArgumentError(f"{owner} must be a number of bytes, or like '8GB'; got {size!r}.")
    return int(float(size))


def path_text(path: AnyPath) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise ArgumentTypeError(f"expected a path; got {path!r:.80}.")
    return os.path.expanduser(os.fsdecode(path))


def composed(name: str) -> str:
    """Normalizes a name to NFC, because macOS writes an accented letter as two characters."""
    return unicodedata.normalize("NFC", name)


def simplify(value: Any) -> tuple[str, Any]:
    """Called by bindings/values.cpp for any object that it cannot convert itself.

    Returns ("array", (dtype, shape, buffer)), ("plain", a simpler value), or ("object", None).
    """
    if isinstance(value, np.generic):
        return "plain", value.item()
    if isinstance(value, np.dtype) or (isinstance(value, type) and hasattr(value, "dtype")):
        return "plain", np.dtype(value).name
    if isinstance(value, np.ndarray) or hasattr(type(value), "__array__"):
        array = as_array(value)
        if array.dtype.kind in "OUS":
            return "plain", array.tolist()
        dense = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        return "array", (array.dtype.name, array.shape, dense.reshape(-1).view(np.uint8))
    if hasattr(type(value), "_is_op"):
        return "plain", value._description
    if isinstance(value, os.PathLike):
        return "plain", os.fsdecode(value)
    if isinstance(value, (bytearray, memoryview)):
        return "plain", bytes(value)
    if isinstance(value, (range, KeysView, ValuesView)):
        return "plain", list(value)
    if isinstance(value, Mapping):
        return "plain", dict(value)
    if isinstance(value, enum.Enum):  # such as torchvision's InterpolationMode
        return "plain", value.name.lower()
    if type(value).__name__ in ("dtype", "DType"):  # PyTorch's and TensorFlow's
        return "plain", getattr(value, "name", str(value).removeprefix("torch."))
    return "object", None
