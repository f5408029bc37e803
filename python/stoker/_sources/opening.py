"""`stoker.open`, which detects what a path holds and calls the source for it.

Tables, arrays and JSON are detected by the path's ending. Shards often have no ending, so they are
detected by their first bytes, and their folders by the manifests beside them. Any other folder
goes to `image_folder`, whose errors name the right function for layouts that it does not read.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import (
    ArgumentError,
    NotFoundError,
    ReadError,
    StorageTimeoutError,
    naming_errors,
)
from stoker._io.files import Files, read_file, without_query
from stoker._io.shards import MANIFEST_NAME
from stoker._sources.annotated import coco
from stoker._sources.arrays import arrays
from stoker._sources.arrays.files import members_of
from stoker._sources.detection import detection_source, is_yolo_config, yolo
from stoker._sources.hugging_face.detection import is_data_set_file, is_data_set_folder
from stoker._sources.hugging_face.source import huggingface
from stoker._sources.images import (
    IMAGE_EXTENSIONS,
    DecodeOptions,
    image_files,
    image_folder,
    synthetic,
)
from stoker._sources.shards import tar_shards, tfrecords
from stoker._sources.table.source import TABLE_ENDING, table
from stoker._values import AnyPath, path_text

Source = Callable[..., Pipeline]

_START_BYTES = 4096
_MOST_FILES_TRIED = 8
_DEEPEST_CAPTIONS = 2
_SHARD_NAME = re.compile(r"\.(tar|tgz|tfrec|record)|-\d+-of-\d+", re.IGNORECASE)
_FILE_NAME = re.compile(r'"file_name"\s*:\s*("(?:[^"\\]|\\.)*")')
# The names that Keras, MedMNIST and numpy.savez give to images and their labels in an .npz file.
_USUAL_ARRAYS = (
    *(("image", "label"), ("images", "labels"), ("x", "y"), ("data", "labels")),
    *(("x_train", "y_train"), ("train_images", "train_labels"), ("arr_0", "arr_1")),
)
_IN_A_COMMAND = "A command takes the pipeline's to_json() as a file."


def open(path: AnyPath, **options: Any) -> Pipeline:
    """Opens a data set with the source that suits its format.

    Args:
        path: A local path or a URL. It may name a folder of images, image files, a table, TFRecord
            or tar shards, a TensorFlow Datasets folder, an .npy or .npz file, a COCO file, a YOLO
            or VOC data set or a saved pipeline. A zip file counts as a folder. Several files are
            named by a pattern. It may also name a Hugging Face data set. "synthetic" gives noise.
        options: The arguments of that source, such as `color="gray"` or `split="test"`.

    Example:
        stoker.open("shards/train-{000..127}.tar", label="cls")
    """
    path = path_text(path)
    if path == "synthetic" and not os.path.exists(path):
        refuse_image_options(options, "synthetic has no image files")
        return synthetic(**options)
    files = Files(path, options)
    is_folder = os.path.isdir(path) or ("*" not in path and files.is_folder(path))
    name = "" if is_folder else os.path.basename(without_query(path)).lower()
    if name.endswith(".json"):
        return _open_json(files, path, options)
    if name.endswith((".npy", ".npz")) and not files.is_pattern(path):
        return _open_arrays(path, options)
    if name and is_yolo_config(files, path):
        return yolo(path, **options)
    if name and is_data_set_file(files, path, options):
        return huggingface(path, **options)
    if TABLE_ENDING.search(name):
        return table(path, **options)
    is_pattern = bool(name) and files.is_pattern(path)
    if is_pattern or (name and files.is_file(path)):
        return _open_files(files, path, is_pattern, options)
    return _open_folder(files, path, options)


def refuse_image_options(options: Mapping[str, Any], reason: str) -> None:
    if given := options.keys() & DecodeOptions.__annotations__:
        raise ArgumentError(f"{reason}; drop --{min(given)}, or {min(given)}= in Python.")


def _open_files(files: Files, path: str, is_pattern: bool, options: dict[str, Any]) -> Pipeline:
    # Braces may name thousands of remote shards, and the first one shows the format.
    first = files.storage.find(_core.expand_braces(path)[0]) if is_pattern else [path]
    if source := _shard_source(files, first):
        return source(path, **options)
    found = files.storage.find(path) if is_pattern and "{" in path else first
    if images := _images_among(found):
        return image_files(images, **options)
    if is_data_set_file(files, found[0], options):
        return huggingface(path, **options)
    if all(TABLE_ENDING.search(without_query(file)) for file in found):
        return table(path, **options)
    if shard := _SHARD_NAME.search(os.path.basename(without_query(found[0]))):
        is_tar = shard[0].lower() in (".tar", ".tgz")  # The source then reports the damage.
        return (tar_shards if is_tar else tfrecords)(path, **options)
    if _core.is_url(path) and not is_pattern and "." not in os.path.basename(without_query(path)):
        return _open_folder(files, path, options)  # Some servers send its index page as a file.
    raise _unknown_format(path, found[0])


def _open_folder(files: Files, path: str, options: dict[str, Any]) -> Pipeline:
    folder = path.rstrip("/") + "/"
    if files.is_file(folder + MANIFEST_NAME):
        manifest = read_file(folder + MANIFEST_NAME, options)
        is_tar = re.search(rb'"shard_format"\s*:\s*"tar"', manifest)
        return (tar_shards if is_tar else tfrecords)(path, **options)
    try:
        names = files.storage.children(path)
    except StorageTimeoutError:
        raise
    except ReadError:  # A TFDS folder needs no listing, and image_folder reports any other.
        names = []
    if is_data_set_folder(files, folder, names, options):
        return huggingface(path, **options)
    versions = [name for name in names if re.fullmatch(r"\d+\.\w+\.\w+/", name)]
    if any(files.is_file(f"{folder}{name}dataset_info.json") for name in ["", *versions]):
        return tfrecords(path, **options)
    if source := detection_source(files, path, names, options):
        return source(path, **options)
    is_flat = not any(name.endswith("/") for name in names)
    # Archives that were unpacked into class folders are often left beside them, but not uploaded.
    if is_flat or (_core.is_url(path) and not files.is_folder(path)):
        shards = (folder + name for name in names if _SHARD_NAME.search(name) and name[-1] != "/")
        if source := _shard_source(files, shards):
            return source(folder if _core.is_url(path) else path, **options)
    if is_flat and not _images_among(names):
        if any(map(TABLE_ENDING.search, names)):
            return table(folder, **options)
        if arrays_found := [name for name in names if name.lower().endswith((".npy", ".npz"))]:
            raise _unknown_format(path, arrays_found[0])
    if "split" in options:  # image_folder has none.
        return huggingface(path, **options)
    if "captions" not in options and _has_captions(files, folder, names):
        options["captions"] = ".txt"
    return image_folder(path, **options)


def _has_captions(files: Files, folder: str, names: list[str]) -> bool:
    """Whether most images here, or else in the first sub-folder, have a .txt file of their name."""
    for _ in range(_DEEPEST_CAPTIONS):
        inner = min((name for name in names if name.endswith("/")), default=None)
        if inner is None or len(_images_among(names)) > 1:
            break
        folder += inner
        try:
            names = files.storage.children(folder)
        except StorageTimeoutError:
            raise
        except ReadError:  # image_folder reports it.
            return False
    stems = {name[:-4] for name in names if name.lower().endswith(".txt")}
    images = _images_among(names) if stems else []
    return 2 * sum(name in stems or name.rpartition(".")[0] in stems for name in images) > len(
        images
    )


def _images_among(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if without_query(path).lower().endswith(IMAGE_EXTENSIONS)]


def _shard_source(files: Files, paths: Iterable[str]) -> Source | None:
    """Returns the source for the first few files' format, if they are shards."""
    for path in sorted(paths)[:_MOST_FILES_TRIED]:
        start = bytes(files.storage.read_start(path, _START_BYTES))
        try:
            inflated = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(start, _START_BYTES)
        except zlib.error:
            inflated = b""
        if format := _core.shard_format(start) or _core.shard_format(inflated):
            return tar_shards if format == "tar" else tfrecords
    return None


def _unknown_format(path: str, example: str) -> ArgumentError:
    if without_query(example).lower().endswith((".npy", ".npz")):
        return ArgumentError(
            f"{path}: only one .npy or .npz file opens by its path. Use stoker.arrays for a "
            f"file for each field, or stoker.windows for files of sequences. {_IN_A_COMMAND}"
        )
    return ArgumentError(
        f"{path}: this is no image, table, shard, array or JSON file. Use stoker.table or "
        "stoker.windows for delimited text, or stoker.from_dataset for your own reader."
    )


def _open_json(files: Files, path: str, options: dict[str, Any]) -> Pipeline:
    content = read_file(path, options)
    text = content.decode(json.detect_encoding(content), errors="replace")
    if re.match(r"\s*\[\s*\{", text):
        return table(path, **options)
    if '"images"' not in text or '"stoker-pipeline"' in text:
        refuse_image_options(options, f"{path} has its own image options")
        options.pop("timeout", None)  # It was for reading this file.
        with naming_errors(path):
            return Pipeline.from_json(content, **options)
    if "root" not in options:
        options["root"] = _coco_root(files, without_query(path), text)
    return coco(path, **options)


def _coco_root(files: Files, path: str, text: str) -> str:
    """Looks for the first few images where COCO itself and the labelling tools put them."""
    names = [_unescaped(found[1]) for found in itertools.islice(_FILE_NAME.finditer(text), 8)]
    beside, name = os.path.split(path if _core.is_url(path) else os.path.join(os.getcwd(), path))
    stem = name.rpartition(".")[0]
    splits = dict.fromkeys([stem.rpartition("_")[2], stem])  # as in instances_val2017.json
    below = ["", "/images", "/data", *(top + s for top in ("/", "/images/") for s in splits)]
    below += [f"{folder}.zip" for folder in below[1:]]
    bases = [beside, os.path.dirname(beside)]
    if _core.names_zip_file(bases[-1]):  # COCO's annotations come in a zip file of their own.
        bases.append(os.path.dirname(bases[-1]))
    for root in (base + folder for base in bases for folder in below):
        if not names or any(files.is_file(os.path.join(root, name)) for name in names):
            return root
    raise NotFoundError(
        f"{path}: its images, such as {names[0]}, are not in its folder or in a usual one near it. "
        f"Name their folder with root=. {_IN_A_COMMAND}"
    )


def _unescaped(name: str) -> str:
    with contextlib.suppress(ValueError):  # coco() reports the damage.
        name = json.loads(name)
    return name.replace("\\", "/")


def _open_arrays(path: str, options: dict[str, Any]) -> Pipeline:
    refuse_image_options(options, f"{path} has no image files")
    members = members_of(path, options)
    if members and any(isinstance(value, str) for value in options.values()):
        return arrays(path, **options)
    if members is None or len(members) == 1:
        return arrays(image=path, **options)
    named = {name.lower(): name for name in members}
    for image, label in _USUAL_ARRAYS:
        if image in named:
            labels: dict[str, Any] = {"label": named[label]} if label in named else {}
            return arrays(path, image=named[image], **(labels | options))
    raise ArgumentError(
        f"{path}: none of its arrays ({', '.join(members):.200}) has a usual name, such as image "
        f"or x_train. Choose one with image=, or open them all with stoker.arrays. {_IN_A_COMMAND}"
    )
