"""Batches in the form that detectors take: a list of images, and a list of dicts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stoker import _core
from stoker._errors import ArgumentError
from stoker._loader.background import ZeroLabelCheck
from stoker._loader.batch import batch_class
from stoker._pipeline.base import PipelineBase
from stoker._values import as_array

# With no select(), targets have these too where the source does, for torchvision's evaluation.
_EVALUATION_FIELDS = ("image_id", "area", "iscrowd", "original_size")
_IMAGE_KINDS = ("image", "clip")


def as_lists(
    pipeline: PipelineBase, options: dict[str, Any]
) -> tuple[_core.Pipeline, Callable[[list[Any]], Any]]:
    """Returns a pipeline that pads every field, and a function that unpads its batches."""
    info = pipeline._info
    if pipeline.batch_size is None or info.nesting:
        raise ArgumentError("loader: as_lists needs batch(), and no select(inputs=...).")
    kinds = pipeline.fields
    names = info.columns(options["on_error"] == "mask")
    if not info.has_selection:
        names += [name for name in _EVALUATION_FIELDS if name in kinds and name not in names]
    image = next((name for name in names if kinds.get(name) in _IMAGE_KINDS), None)
    if image is None:
        raise ArgumentError(f"loader: as_lists needs an image; the batch has {', '.join(names)}.")
    has_background = options.pop("zero_is_background", True) and "labels" in names
    check_labels = ZeroLabelCheck.of(pipeline) if has_background else None
    padded = [name for name in names if kinds.get(name, "text") not in ("text", "bytes", "label")]
    selected = list(dict.fromkeys(names + [f"{name}_shape" for name in padded]))
    core = pipeline._then("ragged", fields=padded)._then("select", fields=selected)._core
    make = batch_class(("images", "targets"))

    def pack(values: list[Any]) -> Any:
        columns = dict(zip(selected, values, strict=True))
        for name in padded:
            columns[name] = _unpadded(columns[name], as_array(columns[f"{name}_shape"]).tolist())
        if check_labels:
            check_labels(columns["labels"])
        if "image_id" in names and kinds["image_id"] != "text":  # evaluators use it as a key
            columns["image_id"] = [as_array(number).tolist() for number in columns["image_id"]]
        images = list(columns[image])
        rest = [name for name in names if name != image]
        return make(images, [{name: columns[name][i] for name in rest} for i in range(len(images))])

    return core, pack


def _unpadded(rows: Any, shapes: list[list[int]]) -> list[Any]:
    return [rows[(i, *map(slice, shape))] for i, shape in enumerate(shapes)]
