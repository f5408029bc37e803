"""Finds a real class whose label is 0, which detectors reserve for the background."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from stoker import _core
from stoker._errors import ArgumentError
from stoker._pipeline.base import PipelineBase
from stoker._values import as_array

_BACKGROUND = re.compile(r"background|^_*bg_*$|^n/a$", re.IGNORECASE)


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
