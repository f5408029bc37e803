"""Sources of images with masks, boxes or keypoints, and of clips."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Literal

from typing_extensions import Unpack

from stoker._api import Pipeline
from stoker._sources.images import SourceOptions
from stoker._values import AnyPath, path_text

Color = tuple[int, int, int]


def image_pairs(
    images: AnyPath,
    masks: AnyPath,
    *,
    image_suffix: str = "",
    mask_suffix: str | None = None,
    palette: Sequence[Color | int] | Mapping[Color, int] | Mapping[int, int] | None = None,
    mask_depth: Literal[8, 16] = 8,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """Each `image` of one folder with the `mask` of the same name in another.

    A mask is (H, W): a palette image's indices, or a grey image's values.

    Args:
        image_suffix: What the images' names end in before the extension, and the masks' do not.
        mask_suffix: The ending of the masks' names; by default nothing or, failing that, "_mask".
        palette: The masks' colours or grey values in the labels' order, as in `[0, 255]`, or a dict
            of them and their labels. JPEG masks need it, and their pixels take the nearest entry.
        mask_depth: 16 reads masks with values above 255, as uint16.
        options: Those of `image_folder`.
    """
    return Pipeline._open(
        "image_pairs",
        images=path_text(images),
        masks=path_text(masks),
        image_suffix=image_suffix,
        mask_suffix=mask_suffix,
        palette=_colors_in(palette) if isinstance(palette, Iterable) else palette,
        palette_labels=palette.values() if isinstance(palette, Mapping) else [],
        mask_depth=mask_depth,
        **options,
    )


def _colors_in(palette: Iterable[object]) -> list[object]:
    return [(entry,) * 3 if isinstance(entry, Integral) else entry for entry in palette]


def coco(
    json: AnyPath,
    root: AnyPath,
    *,
    classes: Sequence[str | int] | Mapping[str, int] | Mapping[int, int] | None = None,
    contiguous: bool = False,
    masks: bool | None = None,
    keep_crowds: bool = True,
    keep_empty: bool = True,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """The images that a COCO annotation file lists, with their objects.

    A batch holds `image`, `boxes` as (left, top, right, bottom), `labels` and any `keypoints`.
    There are also `masks`, `iscrowd`, `area`, `image_id`, `original_size` and `aspect_ratio`.

    Args:
        root: The folder that the file's image names start from.
        classes: The categories to keep, by name or id, in the labels' order; or a dict of them and
            their labels. By default all are kept, and the labels are their ids. A validation or
            test file takes the labels of the training file beside it.
        contiguous: Labels the categories 1, 2, ... by rising id, which leaves 0 for the background.
        masks: True puts them in the batch, and False saves their memory. Otherwise `select` may.
        keep_crowds: False leaves out the objects marked `iscrowd`.
        keep_empty: False leaves out the images that have no object.
        options: Those of `image_folder`.
    """
    return Pipeline._open(
        "coco",
        json=path_text(json),
        root=path_text(root),
        classes=classes.keys() if isinstance(classes, Mapping) else classes,
        labels=classes.values() if isinstance(classes, Mapping) else None,
        contiguous=contiguous,
        masks=masks,
        keep_crowds=keep_crowds,
        keep_empty=keep_empty,
        **options,
    )


def clips(
    path: AnyPath,
    frames: int,
    *,
    stride: int = 1,
    step: int | None = None,
    sampling: Literal["windows", "random", "spread"] = "windows",
    seed: int = 0,
    classes: Sequence[str] | None = None,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """Clips of (frames, H, W, C) from `path/video/frame.jpg` or `path/class/video/frame.jpg`.

    Args:
        stride: From one frame of a clip to the next. A video that is too short repeats its last
            frame.
        step: From one window's start to the next; by default they do not overlap.
        sampling: Every window of each video; one a video, at a "random" start in each epoch; or one
            whose frames are "spread" evenly over the video.
        seed: The seed of the random starts.
        classes: The class folders to read, in the labels' order, as for `image_folder`.
        options: Those of `image_folder`.
    """
    return Pipeline._open(
        "clips",
        path=path_text(path),
        frames=frames,
        stride=stride,
        step=step,
        sampling=sampling,
        seed=seed,
        classes=classes,
        **options,
    )
