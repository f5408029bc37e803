"""The benchmark's images: synthetic, or from a real source with ImageNet's usual preparation."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import stoker
from stoker import ArgumentError, Pipeline, image_folder, ops, synthetic
from stoker._io.files import Files

IMAGENET_CLASSES = 1000
_VALIDATION_FOLDERS = ("val", "validation", "test")


class Data(NamedTuple):
    name: str
    classes: int
    train: Pipeline
    validation: Pipeline


def _prepared(pipeline: Pipeline) -> Pipeline:
    return pipeline.map(ops.Rescale(1 / 127.5, -1)).select("image", "label")


def synthetic_data(side: int) -> Data:
    pipeline = _prepared(synthetic(size=side, classes=IMAGENET_CLASSES).repeat())
    return Data("ImageNet_Synthetic", IMAGENET_CLASSES, pipeline, pipeline)


def _splits(source: str) -> tuple[Pipeline, Pipeline]:
    root = Path(source).expanduser()
    files = Files(str(root))
    if not files.is_folder(str(root / "train")):
        whole = stoker.open(source)
        return whole, whole
    train = image_folder(root / "train")
    held_out = next(
        filter(files.is_folder, (str(root / name) for name in _VALIDATION_FOLDERS)), None
    )
    return train, image_folder(held_out, classes=train.classes) if held_out else train


def real_data(source: str, side: int) -> Data:
    train, validation = _splits(source)
    if not {"image", "label"} <= train.fields.keys() or train.batch_size is not None:
        raise ArgumentError(f"{source}: the benchmark needs single images with labels.")
    augment = (ops.RandomResizedCrop(side), ops.HorizontalFlip())
    centre = (ops.Resize(side * 8 // 7), ops.CenterCrop(side))
    return Data(
        name=source,
        classes=max(IMAGENET_CLASSES, len(train.classes)),
        train=_prepared(train.shuffle(seed=0).repeat().map(*augment)),
        validation=_prepared(validation.repeat().map(*centre)),
    )
