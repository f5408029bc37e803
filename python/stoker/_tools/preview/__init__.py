"""`Pipeline.preview()`: a grid of samples as the model gets them."""

from __future__ import annotations

import math
import os
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core, ops
from stoker._errors import ArgumentError, ReadError
from stoker._loader import Loadable
from stoker._pipeline.fields import CHANNEL_COUNTS
from stoker._tools.preview import lettering
from stoker._tools.preview.objects import with_objects
from stoker._tools.preview.pictures import LEAST_SIDE, Pixels, as_seen, resized
from stoker._values import whole_number

Sample = dict[str, NDArray[Any]]
Work = Sequence[dict[str, Any]]  # the ops' descriptions

MOST_SAMPLES = 1024
GAP = 6
PAPER, INK = 255, 40
_PICTURES = ("image", "clip")
_ANNOTATIONS = ("mask", "boxes", "keypoints")

# A text chunk after the PNG header tells an earlier preview from an image of the user's.
_PNG_HEADER_BYTES = 33
_MARK_TEXT = b"tEXtSoftware\0stoker preview"
_MARK = (
    struct.pack(">I", len(_MARK_TEXT) - 4) + _MARK_TEXT + struct.pack(">I", zlib.crc32(_MARK_TEXT))
)


def is_preview(path: Path) -> bool:
    """Whether `Preview.save` wrote this file."""
    try:
        with path.open("rb") as file:
            return file.read(_PNG_HEADER_BYTES + len(_MARK)).endswith(_MARK)
    except OSError:
        return False


@dataclass(frozen=True, repr=False, eq=False)
class Preview:
    """A notebook shows it as a picture."""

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
        file = bytes(_core.encode_png(self.pixels))
        return file[:_PNG_HEADER_BYTES] + _MARK + file[_PNG_HEADER_BYTES:]

    def __repr__(self) -> str:
        return f"<stoker preview of {len(self.captions)} samples; save(path) writes it>"


def preview(
    pipe: Loadable, count: int = 16, *, columns: int | None = None, epoch: int = 0, **options: Any
) -> Preview:
    """The first `count` samples of an epoch. `options` are those of `Pipeline.loader`."""
    count = whole_number(count, "preview: count", 1, MOST_SAMPLES)
    if columns is not None:
        columns = whole_number(columns, "preview: columns", 1, MOST_SAMPLES)
    kinds = {name: kind for name, kind in pipe.fields.items() if kind in _PICTURES + _ANNOTATIONS}
    if not set(kinds.values()) & {*_PICTURES, "mask"}:
        raise ArgumentError(f"preview: there is no picture among {', '.join(pipe.fields)}.")
    label = "label" if "label" in pipe.fields else "index"
    work = pipe._info.ops
    fields = [*kinds, label, *(pipe.fields.keys() & {"labels"})]

    tiles, captions, panels = [], [], 1
    classes = pipe.classes
    chosen = _with_corner_boxes(pipe, work).select(fields)
    for sample in _first_samples(chosen, fields, count, epoch, options):
        numbers = np.ravel(sample.get("labels", ()))
        names = [_name(k, classes) for k in numbers if numbers.dtype.kind in "iu"]
        parts = _panels(sample, kinds, work, names)
        tiles.append(_arrange(parts, panels := len(parts), gap=1))
        captions.append(_caption(sample[label], classes if label == "label" else []))
    if not tiles:
        raise ArgumentError("preview: the pipeline has no batch; it has too few samples.")

    width = max(LEAST_SIDE, *(tile.shape[1] for tile in tiles))
    cells = [_captioned(tile, text, width) for tile, (_, text) in zip(tiles, captions, strict=True)]
    across = min(len(cells), columns or math.ceil(math.sqrt(len(cells) / panels)))
    return Preview(_arrange(cells, across, GAP), [text for text, _ in captions])


def _with_corner_boxes(pipe: Loadable, work: Work) -> Loadable:
    formats = {op["field"]: op["format"] for op in work if op["op"] == "ConvertBoxes"}
    return pipe.map(
        [ops.ConvertBoxes("xyxy", form, name) for name, form in formats.items() if form != "xyxy"]
    )


def _first_samples(
    pipe: Loadable, fields: list[str], count: int, epoch: int, options: dict[str, Any]
) -> list[Sample]:
    kinds = pipe.fields
    image = next((name for name in fields if kinds.get(name) in _PICTURES), "")
    is_annotated = any(kinds.get(name) in _ANNOTATIONS for name in fields)
    # Lists leave out the padding, and let the pictures differ in size.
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


def _panels(sample: Sample, kinds: dict[str, str], work: Work, names: list[str]) -> list[Pixels]:
    """Views and (H, W) masks stand side by side, and objects are drawn over the first of them."""
    has_picture = any(kind in _PICTURES for kind in kinds.values())

    def is_object(kind: str, shape: tuple[int, ...]) -> bool:
        if kind == "mask":
            return has_picture and len(shape) == 3 and shape[2] not in CHANNEL_COUNTS
        return kind in _ANNOTATIONS

    objects = {name: kind for name, kind in kinds.items() if is_object(kind, sample[name].shape)}
    seen = [as_seen(sample[name], kinds[name], work) for name in kinds if name not in objects]
    first, *others = map(resized, seen)
    return [with_objects(first, seen[0].shape[:2], sample, objects, names), *others]


def _name(label: int, classes: Sequence[str]) -> str:
    """As it can be drawn: a number stands for a name in another alphabet."""
    name = classes[label] if 0 <= label < len(classes) else str(label)
    return lettering.drawable(name) or f"CLASS {label}"


def _caption(target: NDArray[Any], classes: Sequence[str]) -> tuple[str, str]:
    """In full, and as it can be drawn."""
    values = np.asarray(target).ravel()
    if values.dtype.kind == "f" and len(values) > 1 and len(values) == len(classes or values):
        values = values - values.min()  # takes label smoothing away
        likeliest = np.argsort(-values, kind="stable")[:3]
        shares = {int(k): values[k] / values.sum() for k in likeliest if values[k] > 0}
        is_mixed = len(set(shares.values())) > 1
        parts = [(k, f" {share:.0%}" if is_mixed else "") for k, share in shares.items()]
    elif values.dtype.kind in "iu":
        parts = [(int(k), "") for k in values[:3]]
    else:
        return (text := ", ".join(f"{value:.4g}" for value in values[:3])), text.upper()
    return (
        " + ".join((classes[k] if 0 <= k < len(classes) else str(k)) + share for k, share in parts),
        " + ".join(_name(k, classes) + share for k, share in parts),
    )


def _captioned(tile: Pixels, text: str, width: int) -> Pixels:
    """Small letters are used where large ones do not fit."""
    zoom = 2 if 2 * lettering.ADVANCE * max(len(text), 16) <= width else 1
    ink = lettering.ink_of(text, width, zoom)
    height = tile.shape[0]
    cell = np.full((height + GAP + 2 * lettering.HEIGHT, width, 3), PAPER, np.uint8)
    cell[:height, : tile.shape[1]] = tile
    cell[height + GAP // 2 :][: ink.shape[0], : ink.shape[1]][ink] = INK
    return cell


def _arrange(cells: Sequence[Pixels], across: int, gap: int) -> Pixels:
    height, width = (max(cell.shape[axis] for cell in cells) + gap for axis in (0, 1))
    down = math.ceil(len(cells) / across)
    sheet = np.full((down * height - gap, across * width - gap, 3), PAPER, np.uint8)
    for number, cell in enumerate(cells):
        row, column = divmod(number, across)
        sheet[row * height :, column * width :][: cell.shape[0], : cell.shape[1]] = cell
    return sheet
