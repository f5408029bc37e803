"""`Pipeline.preview()`: a grid of samples as the model gets them."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import stoker
from stoker import _core, _lettering, ops
from stoker._errors import ArgumentError, ReadError

if TYPE_CHECKING:
    from stoker._pipeline import Pipeline

Pixels = NDArray[np.uint8]

MOST_SAMPLES = 1024
LEAST_SIDE = 96  # smaller pictures are enlarged
MOST_SIDE = 512  # larger ones are reduced
GAP = 6
PAPER, INK = 255, 40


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
        return bytes(_core.encode_png(self.pixels))

    def __repr__(self) -> str:
        return f"<stoker preview of {len(self.captions)} samples; save(path) writes it>"


def preview(
    pipe: Pipeline, count: int = 16, *, columns: int | None = None, epoch: int = 0, **options: Any
) -> Preview:
    """The first `count` samples of an epoch. `options` are those of `Pipeline.loader`."""
    for name, value in (("count", count), ("columns", 1 if columns is None else columns)):
        if not isinstance(value, int) or not 1 <= value <= MOST_SAMPLES:
            raise ArgumentError(f"preview: {name} must be from 1 to {MOST_SAMPLES}; got {value!r}.")
    shown = {name: kind for name, kind in pipe.fields.items() if kind in ("image", "clip", "mask")}
    if not shown:
        raise ArgumentError(f"preview: there is no picture among {', '.join(pipe.fields)}.")
    label = "label" if "label" in pipe.fields else "index"
    steps = pipe._core.description()["steps"]
    work = [op for step in steps if step["step"] == "map" for op in step["ops"]]

    tiles, captions = [], []
    with pipe.select(*shown, label).loader(**options) as loader:
        loader.set_epoch(epoch)
        samples = loader if pipe.batch_size is None else _unbatched(loader)
        for *pictures, target in itertools.islice(samples, count):
            parts = map(_as_seen, pictures, shown.values(), itertools.repeat(work))
            tiles.append(_arrange([_resized(part) for part in parts], len(shown), gap=1))
            captions.append(_caption(target, pipe.classes if label == "label" else []))
    if not tiles:
        raise ArgumentError("preview: the pipeline has no batch; it has too few samples.")

    width = max(LEAST_SIDE, *(tile.shape[1] for tile in tiles))
    cells = [_captioned(tile, text, width) for tile, (_, text) in zip(tiles, captions, strict=True)]
    across = min(len(cells), columns or math.ceil(math.sqrt(len(cells) / len(shown))))
    return Preview(_arrange(cells, across, GAP), [text for text, _ in captions])


def _unbatched(batches: stoker.Loader) -> Iterator[tuple[Any, ...]]:
    return (sample for batch in batches for sample in zip(*batch, strict=True))


def _as_seen(picture: NDArray[Any], kind: str, work: Sequence[dict[str, Any]]) -> Pixels:
    """As RGB bytes, whatever the ops did to its layout, type and scale."""
    if kind == "clip":
        picture = picture[0]
    layouts = [op["op"] for op in work if op["op"] in ("ChannelsFirst", "ChannelsLast")]
    if picture.ndim == 2:
        picture = picture[..., None]
    elif layouts[-1:] == ["ChannelsFirst"]:
        picture = picture.transpose(1, 2, 0)
    if kind == "mask":
        # Odd multipliers give neighbouring numbers unlike colours, and leave 0 black.
        return np.asarray(picture[..., :1].astype(np.int64) * (157, 83, 211) % 256, np.uint8)

    levels = _levels(picture, work)
    if levels.shape[2] in (2, 4):
        alpha = levels[..., -1:]
        levels = levels[..., :-1] * alpha + (1 - alpha)
    return np.asarray(np.rint(255 * np.broadcast_to(levels, (*levels.shape[:2], 3))), np.uint8)


def _levels(picture: NDArray[Any], work: Sequence[dict[str, Any]]) -> NDArray[Any]:
    """From 0 for black to 1 for white."""
    values: NDArray[Any] = np.nan_to_num(picture.astype(np.float32))
    if picture.dtype.kind == "u":
        return np.asarray(values / np.iinfo(picture.dtype).max)
    for op in reversed(work):
        if op["op"] == "Normalize":
            values = values * np.array(op["std"]) + np.array(op["mean"])
        elif op["op"] == "Rescale" and op["scale"] != 0:
            values = (values - op["offset"]) / op["scale"]
    white = next((white for white in (1, 255) if values.max() <= 2 * white), 65535)
    values = values / white
    # A user's own function may have moved them anywhere.
    if values.min() < -0.5:
        values = (values - values.min()) / (np.ptp(values) or 1)
    return np.asarray(values.clip(0, 1))


def _resized(picture: Pixels) -> Pixels:
    height, width = picture.shape[:2]
    longest = max(height, width)
    if longest > MOST_SIDE:
        size = [max(1, side * MOST_SIDE // longest) for side in (height, width)]
        return stoker.transform(np.ascontiguousarray(picture), ops.Resize(size))
    zoom = math.ceil(LEAST_SIDE / longest)
    return picture.repeat(zoom, axis=0).repeat(zoom, axis=1)


def _caption(target: NDArray[Any], classes: Sequence[str]) -> tuple[str, str]:
    """In full, and as it can be drawn: with numbers for names in other alphabets."""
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
    named = [(classes[k] if 0 <= k < len(classes) else str(k), k, share) for k, share in parts]
    return (
        " + ".join(name + share for name, _, share in named),
        " + ".join((_lettering.drawable(name) or f"CLASS {k}") + share for name, k, share in named),
    )


def _captioned(tile: Pixels, text: str, width: int) -> Pixels:
    """Small letters are used where large ones do not fit."""
    zoom = 2 if 2 * _lettering.ADVANCE * max(len(text), 16) <= width else 1
    ink = _lettering.ink_of(text, width, zoom)
    height = tile.shape[0]
    cell = np.full((height + GAP + 2 * _lettering.HEIGHT, width, 3), PAPER, np.uint8)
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
