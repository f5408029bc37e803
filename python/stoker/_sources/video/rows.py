"""Opens whatever `stoker.videos` is given as samples that each hold a video file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentError, ArgumentTypeError, NotFoundError
from stoker._io.files import Files, without_query
from stoker._pipeline.metadata import column
from stoker._sources import shard_detection
from stoker._sources.hugging_face.detection import is_data_set_folder
from stoker._sources.hugging_face.layout import DATA_ENDING, OnlyImagesError
from stoker._sources.hugging_face.source import HeldDataset
from stoker._sources.hugging_face.splits import mixes_splits
from stoker._sources.shard_detection import Shards
from stoker._sources.table.source import TABLE_ENDING, request_of, tables_at
from stoker._values import comes_from, path_text

LIST_ENDING = re.compile(r"\.(txt|lst|list|json)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Rows:
    pipeline: Pipeline
    field: str | None
    times: Sequence[str] = ()  # the fields of each row's start and end, if it found those


@dataclass(frozen=True)
class RowOpener:
    field: str | int | None
    times: Sequence[str] | None  # the columns that start= and end= name; None if neither is given
    classes: Sequence[str] | None
    labels: bool
    extensions: Sequence[str] | None
    options: Mapping[str, Any]  # of the rows' own source

    def open(self, given: Any) -> Rows | str:
        """Returns a path if that is a plain folder of videos."""
        if comes_from(given, "datasets"):
            return self._data_set(HeldDataset(given))
        if isinstance(given, (str, os.PathLike)):
            return self._at(path_text(given))
        if isinstance(given, (bytes, bytearray, memoryview)):
            raise ArgumentTypeError("videos takes paths. stoker.read_video reads a file's bytes.")
        is_frame = isinstance(given, Mapping) or any(
            hasattr(given, name) for name in ("columns", "column_names")
        )
        if is_frame:
            return self._table(given)
        if not hasattr(given, "__iter__"):
            raise ArgumentTypeError(
                f"videos: expected paths, a table or a pipeline; got {given!r:.80}."
            )
        items = sorted(given) if isinstance(given, (set, frozenset)) else list(given)
        if not items:
            raise NotFoundError("videos: the list of files is empty.")
        if not all(isinstance(item, (str, os.PathLike)) for item in items):
            return self._table(_columns_of(items))
        paths = [path_text(item) for item in items]
        if any(map(self._is_video, paths)) or ("root" in self.options and not _is_table(paths[0])):
            return self._files(paths)
        files = Files(paths[0], self.options)
        if files.is_folder(paths[0]):
            raise ArgumentError("videos: open each folder by itself, and join them with concat.")
        return self._by_content(files, paths, paths[0])

    def _is_video(self, path: str) -> bool:
        if self.extensions is None:
            return "." in path and _core.names_video(path)
        endings = tuple(f".{ending.lstrip('.').lower()}" for ending in self.extensions)
        return without_query(path).lower().endswith(endings)

    def _at(self, path: str) -> Rows | str:
        files = Files(path, self.options)
        if os.path.isdir(path) or ("*" not in path and files.is_folder(path)):
            return self._folder(files, path)
        is_pattern = files.is_pattern(path)
        if not is_pattern and self._is_video(path):
            files.storage.entry(path)  # A typing error shows now.
            return self._files([path])
        has_ending = "." in os.path.basename(without_query(path))
        # Some servers send a folder's index page as a file.
        if is_pattern or ((has_ending or not _core.is_url(path)) and files.is_file(path)):
            return self._by_content(files, path, path)
        if _is_table(path):
            return self._table(path)  # which reports that it is missing
        return self._folder(files, path)

    def _by_content(self, files: Files, given: str | list[str], first: str) -> Rows:
        is_pattern = files.is_pattern(first)
        # Braces may name thousands of remote shards, and the first one shows the format.
        found = files.storage.find(_core.expand_braces(first)[0]) if is_pattern else [first]
        if not any(map(self._is_video, found)):
            if DATA_ENDING.search(without_query(found[0])) and self._is_for_hub(files, found[0]):
                return self._data_set(given)
            if _is_table(found[0]):
                return self._table(given)
            shards = shard_detection.shards_by_content(files, first, found)
            if shards := shards or shard_detection.shards_by_name(first, found[0]):
                return self._shards(shards, given)
        if isinstance(given, list):
            return self._files(given)
        found = files.storage.find(first) if is_pattern and "{" in first else found
        return self._files([file for file in found if self._is_video(file)] or found)

    def _folder(self, files: Files, path: str) -> Rows | str:
        if shards := shard_detection.packed_shards(files, path, self.options):
            return self._shards(shards)
        names = shard_detection.children_if_listed(files, path)
        if is_data_set_folder(files, path.rstrip("/") + "/", names, self.options):
            return self._data_set_or_folder(path)
        if any(map(self._is_video, names)) and "split" not in self.options:
            return path
        shards = shard_detection.prepared_shards(files, path, names)
        if shards := shards or shard_detection.shards_among(files, path, names):
            return self._shards(shards)
        if not any(name.endswith("/") for name in names) and any(map(TABLE_ENDING.search, names)):
            return self._table(path.rstrip("/") + "/")
        return self._data_set_or_folder(path) if "split" in self.options else path

    def _data_set_or_folder(self, path: str) -> Rows | str:
        try:
            return self._data_set(path)
        except OnlyImagesError as error:
            return error.folder

    def _is_for_hub(self, files: Files, path: str) -> bool:
        """`table` reads a Parquet file's paths, and `huggingface` its bytes, in place."""
        from stoker._sources.hugging_face.shards import leaves_in_file  # This imports pyarrow.

        leaves = leaves_in_file(files.storage, path)
        if leaves is None or not without_query(path).lower().endswith(".parquet"):
            return True
        if "root" in self.options:
            return False
        if self.field is not None:
            return any(leaf.is_bytes and leaf.title == self.field for leaf in leaves)
        has_paths = any(leaf.is_string and leaf.names_videos for leaf in leaves)
        return any(
            leaf.is_video or (leaf.is_bytes and not leaf.is_image and not has_paths)
            for leaf in leaves
        )

    def _labelled(self) -> dict[str, Any]:
        classes = {} if self.classes is None else {"classes": self.classes}
        return {**classes, **({} if self.labels else {"label": False}), **self.options}

    def _files(self, paths: list[str]) -> Rows:
        if self.field is not None or self.times:
            raise ArgumentError("videos: files have no fields for field=, start= or end= to name.")
        options = dict(self.options)
        options["root"] = path_text(options.get("root") or "")
        classes = list(self.classes or ())
        return Rows(Pipeline._open("image_files", paths=paths, classes=classes, **options), "image")

    def _table(self, given: Any) -> Rows:
        from stoker._sources.video.tables import open_video_table  # This imports pyarrow.

        options: dict[str, Any] = {"header": None, **self._labelled()}
        columns = options.get("columns", ())
        columns = [columns] if isinstance(columns, (str, int)) else list(columns)
        options["columns"] = [*columns, *(x for x in self.times or () if x not in columns)]
        split = options.pop("split", None)
        request = request_of(image=self.field, **options)
        rows, times = open_video_table(
            *tables_at(given, request.options), request, self.times, split and str(split)
        )
        return Rows(rows, "image", times)

    def _shards(self, shards: Shards, given: Any = None) -> Rows:
        rows = shards.source(given or shards.path, video=self.field or True, **self._labelled())
        if isinstance(self.field, str) and self.field in rows.fields:
            return Rows(rows, self.field)
        return Rows(rows, "video" if rows.fields.get("video") == "bytes" else None)

    def _data_set(self, path: Any) -> Rows:
        options = self._labelled()
        if options.get("split") is not None:
            options["split"] = str(options["split"])  # It may be a datasets.Split.
        rows = Pipeline._open("huggingface", path=path, video=self.field or True, **options)
        if rows.fields.get("split") == "text" and mixes_splits(
            set(column(rows, "split", "videos"))
        ):
            raise ArgumentError(
                "videos: the column 'split' has both training rows and others. Choose them first, "
                'as in stoker.videos(stoker.huggingface(path).filter(split="train"), frames=8).'
            )
        return Rows(rows, next(iter(rows.fields)))


def _columns_of(rows: list[Any]) -> dict[str, list[Any]]:
    """Of dicts, or of pairs of a path and a label."""
    if all(isinstance(row, (tuple, list)) and len(row) == 2 for row in rows):
        rows = [{"video": video, "label": label} for video, label in rows]
    if not all(isinstance(row, Mapping) for row in rows):
        raise ArgumentTypeError(
            f"videos: a list holds paths, pairs of a path and a label, or dicts; got {rows!r:.80}."
        )
    return {name: [row.get(name) for row in rows] for name in rows[0]}


def _is_table(path: str) -> bool:
    return any(ending.search(without_query(path)) for ending in (TABLE_ENDING, LIST_ENDING))
