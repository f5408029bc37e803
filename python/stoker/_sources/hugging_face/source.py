from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from typing_extensions import Unpack

from stoker._api import Pipeline
from stoker._errors import ArgumentTypeError
from stoker._sources.hugging_face.layout import OnlyImagesError
from stoker._sources.images import SourceOptions, image_folder
from stoker._values import comes_from, path_text


@dataclass(frozen=True, eq=False, repr=False)
class HeldDataset:
    """A Dataset or a DatasetDict, which the engine would otherwise take for a list or a dict."""

    dataset: Any

    def __repr__(self) -> str:
        return f"<{type(self.dataset).__name__}>"


def huggingface(
    path_or_dataset: Any,
    split: str | None = None,
    *,
    config: str | None = None,
    image: str | Sequence[str] | Literal[False] | None = None,
    label: str | Literal[False] | None = None,
    boxes: str | Literal[False] | None = None,
    box_format: str | None = None,
    columns: Sequence[str] = (),
    classes: Sequence[str] | None = None,
    kinds: Mapping[str, str] | None = None,
    encoding: str | None = None,
    **options: Unpack[SourceOptions],
) -> Pipeline:
    """A Hugging Face data set, read in place from Parquet or Arrow files.

    Every column is a field, and is read only if the pipeline uses it. A batch holds the images and
    their label, masks or boxes. With no images, or none of those three, it holds every column.

    Args:
        path_or_dataset: A downloaded repository, a folder from `save_to_disk`, a folder of images
            with a metadata file, an address such as "hf://datasets/org/name", files or patterns,
            or a `datasets.Dataset` or `DatasetDict`.
        split: By default "train", or the only split.
        config: The subset, of a repository that has several.
        image: The column or columns of images, as files' bytes or as paths. By default all that
            are declared as images, and False reads none. A single one becomes the field `image`.
        label: The column that becomes the field `label`. None looks for the usual names, and False
            reads none. The label -1 means that a row has no class.
        boxes: The column that becomes the field `boxes`, such as "objects.bbox". None looks for
            the usual names, and False reads none.
        box_format: What a stored box's numbers mean, as for `ConvertBoxes`. By default it is the
            one format in which the boxes fit their images.
        columns: More fields to put in each batch.
        classes: The class names in the labels' order; by default those of the data set.
        kinds: What fields hold, where the guess is wrong, as in `{"depth": "mask"}`.
        encoding: That of a metadata file with no byte order mark; by default UTF-8.
        options: As for `image_folder`.

    Example:
        stoker.huggingface("hf://datasets/ethz/food101", split="validation")
    """
    path: Any
    if comes_from(path_or_dataset, "datasets"):
        path = HeldDataset(path_or_dataset)
    elif isinstance(path_or_dataset, (list, tuple)):
        path = [path_text(each) for each in path_or_dataset]
    elif isinstance(path_or_dataset, (str, os.PathLike)):
        path = path_text(path_or_dataset)
    else:
        raise ArgumentTypeError(
            f"huggingface: expected a path or a datasets.Dataset; got {path_or_dataset!r:.80}."
        )
    try:
        return Pipeline._open(
            "huggingface",
            path=path,
            split=None if split is None else str(split),  # It may be a datasets.Split.
            config=config,
            image=image,
            label=label,
            boxes=boxes,
            box_format=box_format,
            columns=columns,
            classes=classes,
            kinds=kinds,
            encoding=encoding,
            **options,
        )
    except OnlyImagesError as error:
        if image is not None or label or boxes or columns or kinds:
            raise
        folder = error.folder
    return image_folder(folder, classes, labels=label is None, **options)
