"""The recipes for detectors. They give uint8 images, since each model scales its own input."""

from __future__ import annotations

from stoker import ops
from stoker._loader import Loadable
from stoker._progress import log_warning


def mosaic(source: Loadable, batch_size: int | None) -> Loadable:
    work = (
        ops.Mosaic(640, scale=(0.5, 1.5), translate=0.1, center=(0, 1), min_visibility=0.1),
        *_without_specks(source),
        ops.HSVJitter(),
        ops.HorizontalFlip(),
    )
    return source.shuffle(seed=0).map(*work).batch(batch_size or 16)


def copy_paste(source: Loadable, batch_size: int | None) -> Loadable:
    has_masks = {"boxes", "masks"} <= source.fields.keys()
    if not has_masks:
        log_warning("the data set has no mask for each object, so nothing is pasted.")
    work = (
        ops.ScaleJitter(1024),
        ops.RandomCrop(1024, pad_if_needed=True, fill=128),
        ops.HorizontalFlip(),
        *([ops.CopyPaste()] if has_masks else []),
        *_without_specks(source),
    )
    return source.shuffle(seed=0).map(*work).batch(batch_size or 16)


def letterbox(source: Loadable, batch_size: int | None) -> Loadable:
    return source.map(ops.Letterbox(640)).batch(batch_size or 16)


def _without_specks(source: Loadable) -> list[ops.DropSmallBoxes]:
    return [ops.DropSmallBoxes(2)] if "boxes" in source.fields.values() else []
