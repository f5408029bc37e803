"""Finds masks in which the `ignore` value marks the objects."""

from __future__ import annotations

import contextlib

import numpy as np

from stoker import _core
from stoker._errors import ArgumentError, DecodeError, ReadError
from stoker._loader import Loadable

_MASKS_TO_READ = 256


def refuse_ignoring_every_object(pipeline: Loadable, ignore: int) -> None:
    """Raises if the masks hold only 0 and `ignore`, as black and white images do."""
    info = pipeline._info
    has_palette = info.source == "image_pairs" and info.source_argument("palette") is not None
    if ignore <= 0 or has_palette or info.ops:
        return
    source = type(pipeline)(_core.without_steps(pipeline._core))
    for field in info.fields:
        if field.ignore == ignore and (count := _count_two_valued(source, field.name, ignore)):
            raise ArgumentError(
                f"annotations: {field.name!r} holds only 0 and {ignore} in the {count:,} sample(s) "
                f"that were checked, so ignore={ignore} would ignore every object. Make the labels "
                f"0 and 1 with image_pairs(..., palette=[0, {ignore}]), or in a map() before "
                "annotations()."
            )


def _count_two_valued(source: Loadable, field: str, value: int) -> int:
    """How many masks were read, or 0 unless `value` is the only one besides 0 in all of them."""
    size = source._info.source_size
    if size == 0:
        return 0
    chosen = np.linspace(0, size - 1, min(size, _MASKS_TO_READ)).round().astype(np.int64)
    count, has_value = 0, False
    masks = source.filter(chosen).select(field).loader(threads=0)
    # A bad sample ends the check, and is reported when it is loaded.
    with contextlib.suppress(DecodeError, ReadError), masks:
        for (mask,) in masks:
            is_value = mask == value
            if np.count_nonzero(mask) > np.count_nonzero(is_value):
                return 0
            count, has_value = count + 1, has_value or bool(is_value.any())
        return count if has_value else 0
    return 0
