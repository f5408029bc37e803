"""Sources of images, and reading one image."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from numpy.typing import NDArray
from typing_extensions import Unpack

from stoker import _core
from stoker._api import Pipeline
from stoker._values import AnyPath, path_text

IMAGE_EXTENSIONS = tuple(f".{name}" for name in _core.image_extensions())
Background = int | Sequence[int] | Literal["black", "white"] | None


class DecodeOptions(TypedDict, total=False):
    """How files become pixels. Every source of images takes these; see `read_image`."""

    color: Literal["rgb", "gray", "rgba", "index", "stored"]
    depth: Literal[0, 8, 16]
    bits: int | None
    background: Background
    exif: bool
    max_pixels: int
    reduced_decoding: float | None


class SourceOptions(DecodeOptions, total=False):
    """Those of a source whose files may be remote."""

    storage_options: Mapping[str, Any] | None
    timeout: float


def image_folder(
    path: AnyPath,
    classes: Sequence[str] | None = None,
    *,
    labels: bool = True,
    extensions: Sequence[str] | None = None,
    captions: str | None = None,
    missing_caption: str | None = None,
    encoding: str | None = None,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """The images in a folder or a zip file, labelled by its sub-folders if it has any.

    Args:
        classes: The sub-folders to read, in the labels' order. By default all are read and sorted,
            and a validation or test folder is numbered like the training folder beside it.
        labels: False reads every image below the folder, with no label.
        extensions: The endings of the names to read, in any letter case. A file's format is
            detected from its content.
        captions: The ending of the text file beside each image, such as ".txt". Its text is the
            field `caption`, which follows the image and any label.
        missing_caption: The caption of an image that has no such file. By default that image is a
            bad sample.
        encoding: That of captions with no byte order mark. By default it is UTF-8.
        options: Those of `read_image`, and reduced_decoding=2. A folder at gs://, s3:// or
            https:// also takes storage_options and timeout=60.

    Example:
        stoker.image_folder("photos.zip/train", captions=".txt")
    """
    return Pipeline._open(
        "image_folder",
        path=path_text(path),
        classes=classes,
        labels=labels,
        extensions=extensions,
        captions=captions,
        missing_caption=missing_caption,
        encoding=encoding,
        **options,
    )


def image_files(
    paths: Sequence[AnyPath], root: AnyPath = "", **options: Unpack[SourceOptions]
) -> Pipeline:
    """The images at these paths or URLs, in the order given and without labels.

    Args:
        root: The folder that relative paths start from.
        options: As for `image_folder`.
    """
    return Pipeline._open("image_files", paths=paths, root=path_text(root), **options)


def synthetic(
    count: int = 1024,
    size: int | Sequence[int] = 224,
    classes: int = 1000,
    *,
    channels: int = 3,
    seed: int = 0,
) -> Pipeline:
    """Labelled noise that costs no reading or decoding, to find a model's own ceiling."""
    return Pipeline._open(
        "synthetic", count=count, size=size, classes=classes, channels=channels, seed=seed
    )


def read_image(file: AnyPath | bytes, **decode: Unpack[DecodeOptions]) -> NDArray[Any]:
    """One image, from its path or its bytes, as an (H, W, C) array.

    Args:
        color: "rgb" (the default), "gray", "rgba", "index" for a mask's values, or "stored" for
            the file's own bands and values.
        depth: 8 (the default) gives uint8, and 16 gives uint16. With color="gray", 0 gives uint16
            for a 16-bit grey file and uint8 for any other.
        bits: The depth of the data in a 16-bit or 32-bit file, such as 12.
        background: The colour that shows through transparent pixels: "white", "black", a grey
            level or (red, green, blue). By default alpha is dropped.
        exif: False leaves the image as it is stored, instead of turning it upright.
        max_pixels: A larger image is refused.
    """
    given = path_text(file) if isinstance(file, (str, os.PathLike)) else file
    pixels: NDArray[Any] = _core.read_image(given, dict(decode))
    return pixels
