"""Tells TFRecord and tar shards from other files, for `stoker.open` and `stoker.videos`.

Shards often have no ending, so they are detected by their first bytes, and their folders by the
manifests beside them.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ReadError, StorageTimeoutError
from stoker._io.files import Files, read_file, without_query
from stoker._io.shards import MANIFEST_NAME
from stoker._sources.shards import tar_shards, tfrecords

_START_BYTES = 4096
_MOST_FILES_TRIED = 8
_SHARD_NAME = re.compile(r"\.(tar|tgz|tfrec|record)|-\d+-of-\d+", re.IGNORECASE)


class Shards(NamedTuple):
    source: Callable[..., Pipeline]
    path: str  # to call it with
    start: bytes = b""  # of the first one, if that was read


def start_of(files: Files, path: str) -> bytes:
    """A file's first bytes, inflated if it is compressed."""
    return _starts(files, path)[-1]


def _starts(files: Files, path: str) -> list[bytes]:
    start = bytes(files.storage.read_start(path, _START_BYTES))
    try:
        return [start, zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(start, _START_BYTES)]
    except zlib.error:
        return [start]


def shards_by_content(files: Files, path: str, found: Iterable[str]) -> Shards | None:
    """Looks at the first few of the files that were `found` at `path`."""
    for file in sorted(found)[:_MOST_FILES_TRIED]:
        for start in _starts(files, file):
            if format := _core.shard_format(start):
                return Shards(tar_shards if format == "tar" else tfrecords, path, start)
    return None


def shards_by_name(path: str, first: str) -> Shards | None:
    """For files whose content is of no known format. The source then reports the damage."""
    if shard := _SHARD_NAME.search(os.path.basename(without_query(first))):
        return Shards(tar_shards if shard[0].lower() in (".tar", ".tgz") else tfrecords, path)
    return None


def packed_shards(files: Files, path: str, options: Mapping[str, Any]) -> Shards | None:
    manifest = f"{path.rstrip('/')}/{MANIFEST_NAME}"
    if not files.is_file(manifest):
        return None
    is_tar = re.search(rb'"shard_format"\s*:\s*"tar"', read_file(manifest, options))
    return Shards(tar_shards if is_tar else tfrecords, path)


def prepared_shards(files: Files, path: str, names: Sequence[str]) -> Shards | None:
    """Those of a TensorFlow Datasets folder, whose children are `names`."""
    versions = [name for name in names if re.fullmatch(r"\d+\.\w+\.\w+/", name)]
    infos = (f"{path.rstrip('/')}/{name}dataset_info.json" for name in ["", *versions])
    return Shards(tfrecords, path) if any(map(files.is_file, infos)) else None


def shards_among(files: Files, path: str, names: Sequence[str]) -> Shards | None:
    folder = path.rstrip("/") + "/"
    # Archives that were unpacked into class folders are often left beside them, but not uploaded.
    if any(name.endswith("/") for name in names) and (
        not _core.is_url(path) or files.is_folder(path)
    ):
        return None
    found = (folder + name for name in names if _SHARD_NAME.search(name) and name[-1] != "/")
    return shards_by_content(files, folder if _core.is_url(path) else path, found)


def children_if_listed(files: Files, folder: str) -> list[str]:
    """A TFDS folder needs no listing, and the source that opens any other reports the failure."""
    try:
        return files.storage.children(folder)
    except StorageTimeoutError:
        raise
    except ReadError:
        return []
