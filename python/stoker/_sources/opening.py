"""What a command's SOURCE argument means."""

from __future__ import annotations

import contextlib
import glob
import itertools
import json
import os
import re
from pathlib import Path
from typing import Any

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentError, NotFoundError, unreadable
from stoker._sources.annotated import coco
from stoker._sources.arrays import arrays
from stoker._sources.arrays.files import members_of
from stoker._sources.images import image_files, image_folder, synthetic
from stoker._sources.shard_detection import shard_format
from stoker._sources.shards import tar_shards, tfrecords
from stoker._sources.table.files import TABLE_ENDING
from stoker._sources.table.source import table
from stoker._values import path_text

_IMAGE_ENDING = re.compile(rf"\.({'|'.join(_core.image_extensions())})$", re.IGNORECASE)
_FILE_NAME = re.compile(r'"file_name"\s*:\s*("(?:[^"\\]|\\.)*")')
# Of an .npz file's pictures and their labels, as Keras, MedMNIST and numpy.savez name them.
_USUAL_ARRAYS = (
    *(("image", "label"), ("images", "labels"), ("x", "y"), ("data", "labels")),
    *(("x_train", "y_train"), ("train_images", "train_labels"), ("arr_0", "arr_1")),
)
_BY_PIPELINE = "open it in Python, and give the command the pipeline's to_json() as a file"


def open_source(text: str, **decode: Any) -> Pipeline:
    """Images, a table, shards, arrays, COCO's or a pipeline's JSON, or the word "synthetic".

    decode: The options of `read_image`, for a source of image files.
    """
    path = Path(path_text(text))
    if text == "synthetic" and not path.exists():
        refuse_image_options(decode, "synthetic has no image files")
        return synthetic()
    ending = "" if path.is_dir() else path.suffix.lower()
    if ending == ".json":
        return _open_json(path, decode)
    if ending in (".npy", ".npz"):
        refuse_image_options(decode, f"{text} has no image files")
        return _open_arrays(str(path))
    if ending and TABLE_ENDING.search(text):
        return table(text, **decode)
    if format := shard_format(path_text(text)):
        return tar_shards(text, **decode) if format == "tar" else tfrecords(text, **decode)
    matches = [str(path)] if path.exists() else sorted(glob.glob(str(path), recursive=True))
    if files := [name for name in matches if _IMAGE_ENDING.search(name) and os.path.isfile(name)]:
        return image_files(files, **decode)
    if path.is_file():
        raise ArgumentError(f"{text}: this is no image, table, shard, array or JSON file.")
    return image_folder(text, **decode)


def refuse_image_options(decode: dict[str, Any], reason: str) -> None:
    if decode:
        raise ArgumentError(f"{reason}; drop --{next(iter(decode))}.")


def _open_json(path: Path, decode: dict[str, Any]) -> Pipeline:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None
    text = content.decode(json.detect_encoding(content), errors="replace")
    if '"images"' not in text or '"stoker-pipeline"' in text:
        refuse_image_options(decode, f"{path} has its own image options")
        return Pipeline.from_json(path)
    names = [_unescaped(found[1]) for found in itertools.islice(_FILE_NAME.finditer(text), 8)]
    return coco(path, _coco_root(path, names) if names else path.parent, **decode)


def _unescaped(name: str) -> str:
    with contextlib.suppress(ValueError):  # coco() says what is wrong
        name = json.loads(name)
    return name.replace("\\", "/")


def _coco_root(path: Path, names: list[str]) -> Path:
    """The images are looked for where COCO itself and the labelling tools put them."""
    beside = path.absolute().parent
    splits = dict.fromkeys([path.stem.rpartition("_")[2], path.stem])  # instances_val2017.json
    below = ["", "images", "data", *splits, *(f"images/{split}" for split in splits)]
    for root in (base / folder for base in (beside, beside.parent) for folder in below):
        if any(os.path.isfile(root / name) for name in names):
            return root
    raise NotFoundError(
        f"{path}: its images, such as {names[0]}, are not in its folder or in a usual one near it. "
        f"To name the folder, {_BY_PIPELINE}."
    )


def _open_arrays(path: str) -> Pipeline:
    members = members_of(path)
    if members is None or len(members) == 1:
        return arrays(image=path)
    named = {name.lower(): name for name in members}
    for image, label in _USUAL_ARRAYS:
        if image in named:
            labels = {"label": named[label]} if label in named else {}
            return arrays(path, image=named[image], **labels)  # type: ignore[arg-type]
    raise ArgumentError(
        f"{path}: none of its arrays ({', '.join(members):.200}) has a usual name, such as image "
        f"or x_train. To choose one, {_BY_PIPELINE}."
    )
