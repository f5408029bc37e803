"""Finds real classes whose label is one that is set aside: the background's, or `ignore`."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from stoker import _core
from stoker._errors import ArgumentError, DecodeError, ReadError
from stoker._values import as_array

if TYPE_CHECKING:
    from stoker._pipeline import Pipeline
    from stoker._pipeline.base import PipelineBase

_BACKGROUND = re.compile(r"background|^_*bg_*$|^n/a$", re.IGNORECASE)
_MASKS_TO_READ = 256


class ZeroLabelCheck:
    """Refuses COCO objects with the label 0, which torchvision's detectors take for background."""

    def __init__(self, name: str) -> None:
        self._name = name

    @classmethod
    def of(cls, pipeline: PipelineBase) -> ZeroLabelCheck | None:
        """Raises if the source has such objects. Returns a check if only batches can show it."""
        info, labels = pipeline._info, pipeline._field("labels")
        names = labels.classes if labels and "iscrowd" in pipeline.fields else []
        if not names or _BACKGROUND.search(names[0]):
            return None
        if info.source == "coco" and info.source_argument("labels") is not None:
            return None  # the user chose each label
        check = cls(names[0])
        if info.calls_user_code:  # which may well add 1 to the labels
            return check
        counts = _core.object_counts(pipeline._core)
        if counts is None or counts["labelled_zero"]:
            raise check._error()
        return None

    def __call__(self, labels: Iterable[Any]) -> None:
        if any((as_array(row) == 0).any() for row in labels):
            raise self._error()

    def _error(self) -> ArgumentError:
        return ArgumentError(
            f"loader: the class {self._name!r} has the label 0, which torchvision's detectors take "
            "for the background. Open the file with coco(..., contiguous=True), or start classes= "
            'with "background". If your model has no background class, pass '
            "zero_is_background=False beside as_lists=True."
        )


def refuse_ignoring_every_object(pipeline: Pipeline, ignore: int) -> None:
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


def _count_two_valued(source: Pipeline, field: str, value: int) -> int:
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
