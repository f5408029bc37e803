"""`Pipeline.preview()`: a grid of samples as the model gets them."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from stoker import ops
from stoker._errors import ArgumentError, ReadError
from stoker._loader import Loadable
from stoker._pipeline.fields import CHANNEL_COUNTS
from stoker._tools.preview import clips, drawing
from stoker._tools.preview.rgb import Pixels, as_rgb_bytes
from stoker._tools.video.files import has_videos
from stoker._values import whole_number

Sample = dict[str, NDArray[Any]]
Work = Sequence[dict[str, Any]]  # the ops' descriptions

MOST_SAMPLES = 1024
_GAP = 6
_IMAGES = ("image", "clip")
_ANNOTATIONS = ("mask", "boxes", "keypoints")
_SOFTWARE = "stoker preview"  # This tag in the PNG tells an earlier preview from a user's image.


def is_preview(path: Path) -> bool:
    """Whether `Preview.save` wrote this file."""
    try:
        with PngImagePlugin.PngImageFile(path) as image:
            return bool(image.info.get("Software") == _SOFTWARE)
    except (OSError, SyntaxError, ValueError):
        return False


@dataclass(frozen=True, repr=False, eq=False)
class Preview:
    """A grid of samples, which a notebook displays as an image."""

    pixels: Pixels  # (height, width, 3)
    captions: list[str]  # one for each sample, in reading order

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a PNG file."""
        file = Path(path).expanduser()
        if file.suffix.lower() != ".png":
            raise ArgumentError(f"{file}: a preview is a PNG file, so its name must end in .png.")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self._repr_png_())
        except OSError as error:
            raise ReadError(f"{file}: cannot write the file: {error.strerror}.") from None

    def _repr_png_(self) -> bytes:
        file, tags = io.BytesIO(), PngImagePlugin.PngInfo()
        tags.add_text("Software", _SOFTWARE)
        Image.fromarray(self.pixels).save(file, "PNG", pnginfo=tags)
        return file.getvalue()

    def __repr__(self) -> str:
        return f"<stoker preview of {len(self.captions)} samples; save(path) writes it>"


def preview(
    pipe: Loadable, count: int = 16, *, columns: int | None = None, epoch: int = 0, **options: Any
) -> Preview:
    """The first `count` samples of an epoch. `options` are those of `Pipeline.loader`."""
    count = whole_number(count, "preview: count", 1, MOST_SAMPLES)
    if columns is not None:
        columns = whole_number(columns, "preview: columns", 1, MOST_SAMPLES)
    kinds = {name: kind for name, kind in pipe.fields.items() if kind in _IMAGES + _ANNOTATIONS}
    if not set(kinds.values()) & {*_IMAGES, "mask"}:
        raise ArgumentError(f"preview: there is no image among {', '.join(pipe.fields)}.")
    label = "label" if "label" in pipe.fields else "index"
    work = pipe._info.ops
    fields = [*kinds, label, *(pipe.fields.keys() & {"labels"})]
    frame_numbers = clips.frame_numbers_field(pipe) if has_videos(pipe) else None
    if frame_numbers:
        fields = list(dict.fromkeys([*fields, "index", frame_numbers]))

    tiles, captions, panels = [], [], 1
    classes = pipe.classes
    chosen = _with_corner_boxes(pipe, work).select(fields)
    for sample in _first_samples(chosen, fields, count, epoch, options):
        numbers = np.ravel(sample.get("labels", ()))
        names = [_name(k, classes) for k in numbers if numbers.dtype.kind in "iu"]
        parts = _panels(sample, kinds, work, names)
        if frame_numbers and work:
            parts[:0] = filter(
                None, [clips.originals(pipe, int(sample["index"]), sample[frame_numbers])]
            )
        if "clip" not in kinds.values():
            parts = [[panel for part in parts for panel in part]]
        panels = max(map(len, parts))
        caption, drawn = _caption(sample[label], classes if label == "label" else [])
        tiles.append((clips.strips(parts), drawn))
        captions.append(caption)
    if not tiles:
        raise ArgumentError("preview: the pipeline has no batch; it has too few samples.")

    width = max(drawing.LEAST_SIDE, *(tile.width for tile, _ in tiles))
    cells = [drawing.captioned(tile, text, width) for tile, text in tiles]
    across = min(len(cells), columns or math.ceil(math.sqrt(len(cells) / panels)))
    return Preview(np.array(drawing.grid(cells, across, _GAP)), captions)


def _with_corner_boxes(pipe: Loadable, work: Work) -> Loadable:
    formats = {op["field"]: op["format"] for op in work if op["op"] == "ConvertBoxes"}
    return pipe.map(
        [ops.ConvertBoxes("xyxy", form, name) for name, form in formats.items() if form != "xyxy"]
    )


def _first_samples(
    pipe: Loadable, fields: list[str], count: int, epoch: int, options: dict[str, Any]
) -> list[Sample]:
    kinds = pipe.fields
    image = next((name for name in fields if kinds.get(name) in _IMAGES), "")
    is_annotated = any(kinds.get(name) in _ANNOTATIONS for name in fields)
    # Lists leave out the padding, and let the images differ in size.
    as_lists = bool(image and is_annotated and pipe.batch_size)
    samples: list[Sample] = []
    options.update(framework="numpy", as_lists=as_lists)
    if as_lists:
        options.update(zero_is_background=False)
    with pipe.loader(**options) as loader:
        loader.set_epoch(epoch)
        for batch in loader:
            if as_lists:
                samples += [{image: pixels, **rest} for pixels, rest in zip(*batch, strict=True)]
            else:
                rows = zip(*batch, strict=True) if pipe.batch_size else [batch]
                samples += [dict(zip(fields, row, strict=False)) for row in rows]
            if len(samples) >= count:
                break
    return samples[:count]


def _panels(
    sample: Sample, kinds: dict[str, str], work: Work, names: list[str]
) -> list[list[Image.Image]]:
    """The frames of each view and (H, W) mask. Objects are drawn over the very first."""
    has_image = any(kind in _IMAGES for kind in kinds.values())

    def is_object(kind: str, shape: tuple[int, ...]) -> bool:
        if kind == "mask":
            return has_image and len(shape) == 3 and shape[2] not in CHANNEL_COUNTS
        return kind in _ANNOTATIONS

    objects = {name: kind for name, kind in kinds.items() if is_object(kind, sample[name].shape)}
    pixels = [
        [
            as_rgb_bytes(frame, kind, [op for op in work if name in (op.get("fields") or [name])])
            for frame in (clips.shown(sample[name]) if kind == "clip" else [sample[name]])
        ]
        for name, kind in kinds.items()
        if name not in objects
    ]
    side = clips.FRAME_SIDE if "clip" in kinds.values() else drawing.MOST_SIDE
    panels = [[drawing.resized(frame, side) for frame in frames] for frames in pixels]
    drawing.draw_objects(panels[0][0], pixels[0][0].shape[:2], sample, objects, names)
    return panels


def _name(label: int, classes: Sequence[str]) -> str:
    """Returns the class's name for drawing, or its number if the font cannot draw the name."""
    name = classes[label] if 0 <= label < len(classes) else str(label)
    return drawing.drawable(name) or f"class {label}"


def _caption(target: NDArray[Any], classes: Sequence[str]) -> tuple[str, str]:
    """Returns the caption in full, and in a form that the font can draw."""
    values = np.asarray(target).ravel()
    if values.dtype.kind == "f" and len(values) > 1 and len(values) == len(classes or values):
        values = values - values.min()  # This undoes label smoothing.
        likeliest = np.argsort(-values, kind="stable")[:3]
        shares = {int(k): values[k] / values.sum() for k in likeliest if values[k] > 0}
        is_mixed = len(set(shares.values())) > 1
        parts = [(k, f" {share:.0%}" if is_mixed else "") for k, share in shares.items()]
    elif values.dtype.kind in "iu":
        parts = [(int(k), "") for k in values[:3]]
    else:
        return (text := ", ".join(f"{value:.4g}" for value in values[:3])), text
    return (
        " + ".join((classes[k] if 0 <= k < len(classes) else str(k)) + share for k, share in parts),
        " + ".join(_name(k, classes) + share for k, share in parts),
    )
