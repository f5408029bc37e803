"""`stoker.open`, which detects what a path holds and calls the source for it.

Tables, arrays and JSON are detected by the path's ending, and shards as shard_detection.py says.
Any other folder goes to `image_folder` or `videos`, whose errors name the right function for
layouts that they do not read.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentError, NotFoundError, naming_errors
from stoker._io.files import Files, read_file, without_query
from stoker._progress import log_warning
from stoker._sources import shard_detection
from stoker._sources.annotated import coco
from stoker._sources.arrays import arrays
from stoker._sources.arrays.files import members_of
from stoker._sources.detection import detection_source, is_yolo_config, yolo
from stoker._sources.hugging_face.detection import is_data_set_file, is_data_set_folder
from stoker._sources.hugging_face.layout import media_in
from stoker._sources.hugging_face.source import huggingface
from stoker._sources.images import (
    IMAGE_EXTENSIONS,
    DecodeOptions,
    image_files,
    image_folder,
    synthetic,
)
from stoker._sources.shard_detection import Shards, children_if_listed, start_of
from stoker._sources.table.source import TABLE_ENDING, table
from stoker._sources.video.recognition import holds_videos, is_shard_of_videos, is_table_of_videos
from stoker._sources.video.rows import LIST_ENDING
from stoker._sources.video.source import VIDEO_EXTENSIONS, videos
from stoker._values import AnyPath, path_text

DEFAULT_FRAMES = 8

_CLIP_OPTIONS = {
    "frames",
    "stride",
    "fps",
    "seconds",
    "sampling",
    "clips",
    "step",
    "start",
    "end",
    "field",
}
_DEEPEST_EXAMPLES = 2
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
            Videos, in any of these forms, give clips of 8 frames unless `frames=` says otherwise.
        options: The arguments of that source, such as `color="gray"` or `split="test"`.

    Example:
        stoker.open("shards/train-{000..127}.tar", label="cls")
    """
    path = path_text(path)
    if path == "synthetic" and not os.path.exists(path):
        refuse_image_options(options, "synthetic has no image files")
        return synthetic(**options)
    is_saved = without_query(path).lower().endswith((".json", ".npy", ".npz"))
    if options.keys() & _CLIP_OPTIONS and not is_saved:
        return _open_videos(path, options)
    rows = _open_by_format(path, options)
    if is_saved or _asks_for_files(options) or not holds_videos(rows):
        return rows
    return _open_videos(path, options)  # anew, since `videos` also reads splits and segments


def _open_videos(path: str, options: dict[str, Any]) -> Pipeline:
    options.setdefault("frames", DEFAULT_FRAMES)
    return videos(path, **options)


def _open_video_folder(path: str, examples: list[str], options: dict[str, Any]) -> Pipeline:
    if _has_captions(examples, _videos_among(examples)):
        options.setdefault("captions", ".txt")
    return _open_videos(path, options)


def _open_shards(shards: Shards, options: dict[str, Any]) -> Pipeline:
    if not is_shard_of_videos(shards.start) or _asks_for_files(options):
        return shards.source(shards.path, **options)
    clips = _open_videos(shards.path, dict(options))
    if {"bytes", "image"} & set(clips.fields.values()):  # Images come first, as in a folder.
        with contextlib.suppress(ArgumentError):
            rows = shards.source(shards.path, **options)
            if "image" in rows.fields.values():
                return rows
    return clips


def _asks_for_files(options: Mapping[str, Any]) -> bool:
    """Whether the options are for images, or for the files as they are."""
    has_image_suffix = str(options.get("suffix")).lower().endswith(IMAGE_EXTENSIONS)
    return has_image_suffix or bool(options.keys() & {"image", "raw", "features"})


def _open_by_format(path: str, options: dict[str, Any]) -> Pipeline:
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
    if _is_list_of_videos(files, path, name) and not _asks_for_files(options):
        return _open_videos(path, options)
    if TABLE_ENDING.search(name):
        rows = table(path, **{key: value for key, value in options.items() if key != "split"})
        if "split" in options and (_asks_for_files(options) or not holds_videos(rows)):
            raise ArgumentError(f"{path} has no splits; drop --split, or split= in Python.")
        return rows
    is_pattern = bool(name) and files.is_pattern(path)
    if is_pattern or (name and files.is_file(path)):
        return _open_files(files, path, is_pattern, options)
    return _open_folder(files, path, options)


def _is_list_of_videos(files: Files, path: str, name: str) -> bool:
    is_text = (TABLE_ENDING.search(name) and ".parquet" not in name) or LIST_ENDING.search(name)
    return bool(is_text) and files.is_file(path) and is_table_of_videos(start_of(files, path))


def refuse_image_options(options: Mapping[str, Any], reason: str) -> None:
    if given := options.keys() & DecodeOptions.__annotations__:
        raise ArgumentError(f"{reason}; drop --{min(given)}, or {min(given)}= in Python.")


def _open_files(files: Files, path: str, is_pattern: bool, options: dict[str, Any]) -> Pipeline:
    # Braces may name thousands of remote shards, and the first one shows the format.
    first = files.storage.find(_core.expand_braces(path)[0]) if is_pattern else [path]
    if shards := shard_detection.shards_by_content(files, path, first):
        return _open_shards(shards, options)
    found = files.storage.find(path) if is_pattern and "{" in path else first
    is_list = LIST_ENDING.search(found[0]) and _is_list_of_videos(files, found[0], found[0])
    if is_list or _are_videos(found):
        return _open_videos(path, options)
    if images := _images_among(found):
        return image_files(images, **options)
    if is_data_set_file(files, found[0], options):
        return huggingface(path, **options)
    if all(TABLE_ENDING.search(without_query(file)) for file in found):
        return table(path, **options)
    if shards := shard_detection.shards_by_name(path, found[0]):
        return _open_shards(shards, options)
    if _core.is_url(path) and not is_pattern and "." not in os.path.basename(without_query(path)):
        return _open_folder(files, path, options)  # Some servers send its index page as a file.
    raise _unknown_format(path, found[0])


def _open_folder(files: Files, path: str, options: dict[str, Any]) -> Pipeline:
    folder = path.rstrip("/") + "/"
    if shards := shard_detection.packed_shards(files, path, options):
        return _open_shards(shards, options)
    names = children_if_listed(files, path)
    if is_data_set_folder(files, folder, names, options):
        return huggingface(path, **options)
    if shards := shard_detection.prepared_shards(files, path, names):
        return _open_shards(shards, options)
    if _are_videos(names):
        return _open_video_folder(path, names, options)
    if source := detection_source(files, path, names, options):
        return source(path, **options)
    if shards := shard_detection.shards_among(files, path, names):
        return _open_shards(shards, options)
    if not any(name.endswith("/") for name in names) and not _images_among(names):
        if any(map(TABLE_ENDING.search, names)):
            return table(folder, **options)
        if arrays_found := [name for name in names if name.lower().endswith((".npy", ".npz"))]:
            raise _unknown_format(path, arrays_found[0])
    examples = _example_names(files, folder, names)
    if _are_videos(examples):
        return _open_video_folder(path, examples, options)
    if "split" in options:  # image_folder has none.
        return huggingface(path, **options)
    if "captions" not in options and _has_captions(examples, _images_among(examples)):
        options["captions"] = ".txt"
    if _videos_among(examples) and _images_among(examples):
        log_warning(f"{path}: its images are read. For its videos, pass frames= or --frames.")
    return image_folder(path, **options)


def _example_names(files: Files, folder: str, names: list[str]) -> list[str]:
    """The names here if several are images or videos, or else those in the first sub-folder."""
    for _ in range(_DEEPEST_EXAMPLES):
        inner = min((name for name in names if name.endswith("/")), default=None)
        if inner is None or len(media_in(names)) > 1:
            break
        folder += inner
        names = children_if_listed(files, folder)
    return names


def _are_videos(paths: list[str]) -> bool:
    """Videos may have one cover image among them, and class folders may have a stray video."""
    found, images = len(_videos_among(paths)), len(_images_among(paths))
    return found > sum(path.endswith("/") for path in paths) and images < min(found, 2)


def _has_captions(names: list[str], samples: list[str]) -> bool:
    """Whether most of the samples have a .txt file of their name."""
    stems = {name[:-4] for name in names if name.lower().endswith(".txt")}
    found = sum(name in stems or name.rpartition(".")[0] in stems for name in samples)
    return 2 * found > len(samples)


def _videos_among(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if without_query(path).lower().endswith(VIDEO_EXTENSIONS)]


def _images_among(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if without_query(path).lower().endswith(IMAGE_EXTENSIONS)]


def _unknown_format(path: str, example: str) -> ArgumentError:
    if without_query(example).lower().endswith((".npy", ".npz")):
        return ArgumentError(
            f"{path}: only one .npy or .npz file opens by its path. Use stoker.arrays for a "
            f"file for each field, or stoker.windows for files of sequences. {_IN_A_COMMAND}"
        )
    return ArgumentError(
        f"{path}: this is no image, table, shard, array, video or JSON file. Use stoker.table or "
        "stoker.windows for delimited text, or stoker.from_dataset for your own reader."
    )


def _open_json(files: Files, path: str, options: dict[str, Any]) -> Pipeline:
    content = read_file(path, options)
    text = content.decode(json.detect_encoding(content), errors="replace")
    if re.match(r"\s*\[\s*\{", text):
        if options.keys() & _CLIP_OPTIONS or is_table_of_videos(content[:4096]):
            return _open_videos(path, options)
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
