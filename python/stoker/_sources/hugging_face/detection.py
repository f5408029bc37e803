"""Tells `stoker.open` whether a path is for `huggingface`."""

from __future__ import annotations

import inspect
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from stoker._errors import ReadError, StorageTimeoutError
from stoker._io.files import Files, without_query
from stoker._sources.hugging_face.layout import DATA_ENDING, METADATA_NAME, media_in
from stoker._sources.hugging_face.source import huggingface
from stoker._sources.hugging_face.splits import is_split_name
from stoker._sources.images import SourceOptions

_OPTIONS = {*inspect.signature(huggingface).parameters, *SourceOptions.__annotations__}
_MOST_TRIED = 4
_DEEPEST_FOLDER = 4  # as in the cache's NAME/SUBSET/VERSION/HASH
_HEADER_BYTES = 64 << 10


def is_data_set_file(files: Files, path: str, options: Mapping[str, Any]) -> bool:
    """Whether a file, or the first that fits a pattern, is Arrow or has Hugging Face's images."""
    if not DATA_ENDING.search(without_query(path)) or not options.keys() <= _OPTIONS:
        return False
    if not without_query(path).lower().endswith(".parquet"):
        return True
    found = files.storage.find(path) if files.is_pattern(path) else [path]
    return _has_image_column(files, found)


def _has_image_column(files: Files, paths: Sequence[str]) -> bool:
    """If none of the first files opens, `huggingface` will say why."""
    from stoker._sources.hugging_face.shards import leaves_in_file  # This imports pyarrow.

    for path in paths[:_MOST_TRIED]:
        if (leaves := leaves_in_file(files.storage, path)) is not None:
            return any(leaf.is_image or leaf.is_video for leaf in leaves)
    return True


def is_data_set_folder(
    files: Files, folder: str, names: Sequence[str], options: Mapping[str, Any]
) -> bool:
    """`names` are the folder's children. A folder of classes is left to `image_folder`."""
    if not options.keys() <= _OPTIONS:
        return False
    if "dataset_dict.json" in names or {"snapshots/", "blobs/"} <= set(names):
        return True
    folders = [name for name in names if name.endswith("/")]
    splits = [name for name in folders if is_split_name(name[:-1])]
    if len(folders) - len(splits) < 2:
        places = (folder + name for name in splits[:_MOST_TRIED])
        if _has_metadata(files, folder, names) or any(
            _has_metadata(files, place, _children(files, place)) for place in places
        ):
            return True
    if folders == ["data/"]:
        below = folder + "data/"
        if is_data_set_folder(files, below, _children(files, below), options):
            return True
    # A repository may have pictures for its README beside its folders of tables.
    may_have_pictures = "README.md" in names
    for depth in range(_DEEPEST_FOLDER + 1):
        if _has_images(names) and not may_have_pictures:
            break
        folders = sorted(name for name in names if name.endswith("/"))
        tables = sorted(name for name in names if DATA_ENDING.search(name))
        if tables and not METADATA_NAME.search(tables[0]):
            # `table` reads neither Arrow nor numbered shards in sub-folders.
            if not tables[0].lower().endswith(".parquet") or (depth and "-of-" in tables[0]):
                return True
            return _has_image_column(files, [folder + name for name in tables])
        if not folders:
            break
        folder += "data/" if "data/" in folders else folders[0]
        names, may_have_pictures = _children(files, folder), False
    return False


def _has_images(names: Sequence[str]) -> bool:
    return bool(media_in(names))


def _children(files: Files, folder: str) -> list[str]:
    try:
        return files.storage.children(folder)
    except StorageTimeoutError:
        raise
    except ReadError:  # The source that opens the folder reports it.
        return []


def _has_metadata(files: Files, folder: str, names: Sequence[str]) -> bool:
    """Other tools write files of that name too, without the column `file_name`."""
    from_start = (
        bytes(files.storage.read_start(posixpath.join(folder, name), _HEADER_BYTES))
        for name in filter(METADATA_NAME.search, names)
    )
    return any(
        start.startswith(b"PAR1") or re.search(b"(?i)file[_ ]name", start.replace(b"\0", b""))
        for start in from_start
    )
