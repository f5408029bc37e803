"""The standard pipelines that `--recipe` names."""

from __future__ import annotations

from collections.abc import Callable

from stoker import ops
from stoker._errors import ArgumentError
from stoker._loader import Loadable
from stoker._tools import detection_recipes

DEFAULT_RECIPE = "imagenet-train"
VIDEO_RECIPE = "video-clips"
VIDEO_STRIDE = 4


def _imagenet_train(source: Loadable, batch_size: int | None) -> Loadable:
    work = (ops.RandomResizedCrop(224), ops.HorizontalFlip(), _normalize(source))
    return source.shuffle(seed=0).map(*work).batch(batch_size or 64)


def _imagenet_eval(source: Loadable, batch_size: int | None) -> Loadable:
    work = (ops.Resize(256), ops.CenterCrop(224), _normalize(source))
    return source.map(*work).batch(batch_size or 64)


def _video_clips(source: Loadable, batch_size: int | None) -> Loadable:
    return _imagenet_train(source, batch_size or 8)


def _keras_affine(source: Loadable, batch_size: int | None) -> Loadable:
    work = (
        ops.Resize((299, 299), interpolation="nearest"),
        ops.KerasAugment(10, 0.2, 0.2, shear_range=0.2, horizontal_flip=True),
        ops.Rescale(1 / 255),
    )
    return source.shuffle(seed=0).map(*work, *_one_hot(source)).batch(batch_size or 32)


def _records_randaugment(source: Loadable, batch_size: int | None) -> Loadable:
    work = (ops.DistortedBoxCrop(224), ops.RandAugment(2, 5, "tensorflow"))
    return source.shuffle(seed=0).map(*work, *_one_hot(source)).batch(batch_size or 128)


def _timm_recipe(source: Loadable, batch_size: int | None) -> Loadable:
    work = (
        ops.RandomResizedCrop(224, interpolation="random"),
        ops.HorizontalFlip(),
        ops.TimmAugment("rand-m9-mstd0.5-inc1", fill=(124, 116, 104)),
        _normalize(source),
        ops.RandomErasing(p=0.25, scale=(0.02, 1 / 3), ratio=(0.3, 1 / 0.3), value="random"),
    )
    mixing = [ops.CutMixOrMixUp(smoothing=0.1)] if source.classes else []
    return source.shuffle(seed=0).map(*work, *mixing).batch(batch_size or 64)


def _diffusion(source: Loadable, batch_size: int | None) -> Loadable:
    kinds = source.fields
    image = next((name for name, kind in kinds.items() if kind in ("image", "clip")), "image")
    captions = [name for name, kind in kinds.items() if kind == "text"]
    labels = [name for name, kind in kinds.items() if kind == "label"]
    return (
        source.aspect_buckets(batch_size or 8, resolution=1024, seed=0)
        .map(ops.HorizontalFlip(), ops.Normalize(0.5, 0.5))
        .select(image, *(captions or labels), f"{image}_original_size", f"{image}_crop_top_left")
    )


def _multi_crop(source: Loadable, batch_size: int | None) -> Loadable:
    work = (ops.MultiCrop(), _normalize(source))
    return source.shuffle(seed=0).map(*work).batch(batch_size or 64)


def _in_color(source: Loadable) -> Loadable:
    """Converts grey arrays to RGB. Image files are already decoded as RGB."""
    image = source._field("image") if source._info.source == "arrays" else None
    is_gray = image and image.shape and image.shape[2:] in ([], [1])
    return source.map(ops.Grayscale(3)) if is_gray else source


def _normalize(source: Loadable) -> ops.Normalize | ops.Cast:
    """ImageNet's figures are for RGB. Other bands only become floats."""
    images = (field for field in source._info.fields if field.kind in ("image", "clip"))
    shape = next((each.shape and each.shape[each.kind == "clip" :] for each in images), None)
    is_stored = source._core.description()["source"].get("color") == "stored"
    is_other = shape is not None and len(shape) == 3 and shape[2] in (1, 2, 4)
    return ops.Cast("float32") if is_stored or is_other else ops.Normalize.imagenet()


def _one_hot(source: Loadable) -> list[ops.OneHot]:
    return [ops.OneHot()] if source.classes else []


RECIPES: dict[str, Callable[[Loadable, int | None], Loadable]] = {
    "imagenet-train": _imagenet_train,
    "imagenet-eval": _imagenet_eval,
    "keras-affine": _keras_affine,
    "records-randaugment": _records_randaugment,
    "timm-recipe": _timm_recipe,
    "diffusion": _diffusion,
    "multi-crop": _multi_crop,
    VIDEO_RECIPE: _video_clips,
    "detection-mosaic": detection_recipes.mosaic,
    "detection-copy-paste": detection_recipes.copy_paste,
    "detection-eval": detection_recipes.letterbox,
}


def apply_recipe(source: Loadable, name: str, batch_size: int | None = None) -> Loadable:
    if name not in RECIPES:
        raise ArgumentError(f"there is no recipe named {name!r}. Choose from {', '.join(RECIPES)}.")
    return RECIPES[name](_in_color(source), batch_size)
