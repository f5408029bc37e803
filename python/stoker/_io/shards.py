"""Writes TFRecord examples, and the manifest of a folder of shards."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from stoker import _core
from stoker._errors import ArgumentTypeError
from stoker._values import AnyPath, path_text

MANIFEST_NAME = "stoker-shards.json"
# The fields in which `stoker pack` keeps each row's stretch of its video, and the file it is from.
PACKED_TIMES = {"start": "packed_start", "end": "packed_end"}
PACKED_FROM = "packed_from"
INDEX_NAME = "stoker-shards.index"


def encode_record(features: Mapping[str, Any]) -> bytes:
    """One Example, framed as a record: a TFRecord file is such records end to end.

    A value is bytes, text, a number, or a list or array of one of these, which is flattened.
    """
    return _core.encode_record({key: _feature(key, value) for key, value in features.items()})


def _feature(key: str, value: Any) -> Any:
    items = value if isinstance(value, (list, tuple)) else [value]
    if items and all(isinstance(item, (bytes, str)) for item in items):
        return [item if isinstance(item, bytes) else os.fsencode(item) for item in items]
    numbers = np.asarray(value).reshape(-1)
    if numbers.dtype.kind in "US":
        return _feature(key, numbers.tolist()) if numbers.size else []
    if numbers.dtype.kind in "biu":
        return numbers.astype(np.int64)
    if numbers.dtype.kind == "f" or numbers.dtype.name == "bfloat16":
        return numbers.astype(np.float32)
    raise ArgumentTypeError(
        f"a TFRecord holds bytes, integers and floats; '{key}' is {value!r:.80}."
    )


def write_manifest(
    folder: AnyPath,
    shard_names: Sequence[str],
    format: Literal["tfrecord", "tar"],
    classes: Sequence[str] = (),
    fields: Sequence[Mapping[str, Any]] = (),
) -> None:
    """Scans finished shards, and writes their counts, offsets, classes and fields beside them."""
    _core.write_manifest(
        path_text(folder), list(shard_names), format == "tar", list(classes), list(fields)
    )
