"""Tells the engine what a data set holds, and decodes for it what it cannot read by itself.

src/source/hugging_face takes the plan. It is made again whenever a saved pipeline is opened.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import hashlib
import itertools
import os
import posixpath
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import ArgumentError, ArgumentTypeError, DecodeError, naming_errors
from stoker._io.files import STORAGE_OPTIONS, Files, without_query
from stoker._io.tables import arrow
from stoker._progress import log_warning
from stoker._sources.hugging_face import cells
from stoker._sources.hugging_face.arrow_shard import MemoryShard
from stoker._sources.hugging_face.card import ColumnPath
from stoker._sources.hugging_face.fields import Field, FieldChooser
from stoker._sources.hugging_face.layout import (
    METADATA_NAME,
    find_layout,
    refuse_missing_shards,
    training_files_beside,
)
from stoker._sources.hugging_face.leaves import Features, Leaf, features_in, features_of, leaves_of
from stoker._sources.hugging_face.parquet_shard import ParquetShard
from stoker._sources.hugging_face.shard import ROWS_IN_PART, Piece, Shard
from stoker._sources.hugging_face.shards import open_shard
from stoker._sources.hugging_face.splits import choose_split
from stoker._sources.table.labels import warn_of_look_alikes

_T = TypeVar("_T")
_R = TypeVar("_R")

_CODECS = {1: "snappy", 2: "gzip", 4: "brotli", 6: "zstd", 7: "lz4_raw"}  # by Parquet's numbers
_REMOTE_THREADS = 32
# A column beyond either size would take too much of the disk as a temporary file.
_LARGEST_SPILLED_ROW = 16 << 10
_LARGEST_SPILLED_COLUMN = 4 << 30
_LARGEST_SPILLED_CHUNK = 16 << 20  # of bytes that the engine could read by itself
_SMALLEST_VIDEO_IN_RANGES = 32 << 10


@dataclass
class Split:
    title: str
    shards: list[Shard]
    features: Features = field(default_factory=dict)  # beyond those in the shards' schemas
    root: str = ""  # where the relative paths of images start, if not beside their shard
    rows: NDArray[np.int64] | None = None  # those of the shards that a Dataset has kept
    training_shards: Callable[[], list[Shard]] = list  # if this is another split


def make_plan(arguments: dict[str, Any], storage: _core.Storage) -> dict[str, Any]:
    path = arguments["path"]
    if isinstance(path, (str, list)):
        split = open_files(path, arguments, storage)
    else:
        split = _open_dataset(path.dataset, arguments)
    leaves = shared_leaves(split)
    image_columns = getattr(split.shards[0], "image_columns", ())
    with naming_errors(split.title):
        chooser = FieldChooser(
            leaves, arguments, lambda leaf: _names_in(split, leaf), image_columns
        )
        fields = chooser.choose()
    return _Planner(split, arguments).plan(fields)


def _in_parallel(function: Callable[[_T], _R], items: Sequence[_T], is_remote: bool) -> list[_R]:
    if not is_remote or len(items) < 2:
        return list(map(function, items))
    pool = concurrent.futures.ThreadPoolExecutor(_REMOTE_THREADS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def open_files(
    path: str | list[str], arguments: Mapping[str, Any], storage: _core.Storage
) -> Split:
    first = path if isinstance(path, str) else next(iter(path), "")
    is_remote = _core.is_url(first)
    files = Files(first, storage=storage)
    layout = find_layout(files, path, arguments["split"], arguments["config"], arguments)
    name = choose_split(layout.splits, arguments["split"], first)

    def open_split(name: str, paths: list[str]) -> list[Shard]:
        if paths and METADATA_NAME.search(without_query(paths[0])):
            from stoker._sources.hugging_face.metadata import MetadataShard

            only = layout.listed_folders.get(name)
            return _in_parallel(lambda each: MetadataShard(each, arguments, only), paths, is_remote)
        entries = storage.entries(paths)
        return _in_parallel(lambda entry: open_shard(storage, entry, is_remote), entries, is_remote)

    if layout.is_folder:
        refuse_missing_shards(layout.files_of(name))
    with naming_errors(posixpath.join(layout.root, "README.md")):
        features = layout.card.features(layout.subset) | features_in(layout.features)
    split = Split(first, open_split(name, layout.files_of(name)), features, layout.root)
    if name != "train" and layout.splits.get("train"):
        split.training_shards = lambda: open_split("train", layout.files_of("train"))
    elif len(layout.splits) == 1:
        split.training_shards = lambda: open_split(
            "train", training_files_beside(files, layout, layout.files_of(name), arguments)
        )
    return split


def _open_dataset(dataset: Any, arguments: Mapping[str, Any]) -> Split:
    asked, training = arguments["split"], None
    if arguments["config"] is not None:
        raise ArgumentError("huggingface: a loaded data set has one subset; drop config=.")
    if isinstance(dataset, Mapping):
        training = dataset.get("train")
        dataset = dataset[choose_split([str(name) for name in dataset], asked, "the DatasetDict")]
    elif asked is not None and getattr(dataset, "split", None) is not None:
        choose_split([str(dataset.split)], asked, "the Dataset")
    if not hasattr(dataset, "_indices"):
        raise ArgumentTypeError(
            f"huggingface: {type(dataset).__name__} cannot be read at random. Pass the data set's "
            "address instead, as in 'hf://datasets/org/name', which also downloads as it goes."
        )
    if dataset.format["type"] == "custom":
        raise ArgumentError(
            "huggingface: the Dataset has a transform, which would be left out. Pass "
            "dataset.with_format(None) and use map(), or keep it with stoker.from_dataset."
        )

    def shards_of(dataset: Any) -> list[Shard]:
        return [MemoryShard("the Dataset", dataset.data.table, str(dataset.data.table.nbytes))]

    split = Split("the Dataset", shards_of(dataset), features_in(dataset.features.to_dict()))
    if dataset._indices is not None:
        split.rows = arrow.to_numpy(dataset._indices.column(0).combine_chunks()).astype(np.int64)
    if training is not None and training is not dataset:
        split.training_shards = lambda: shards_of(training)
    return split


def shared_leaves(split: Split) -> dict[ColumnPath, Leaf]:
    """The columns of the first file that has rows, whose classes every other file must share."""
    damaged = [shard for shard in split.shards if shard.damage]
    opened = [shard for shard in split.shards if shard.schema is not None and any(shard.part_rows)]
    if not opened or (split.rows is not None and not len(split.rows)):
        first = damaged[0] if damaged else Shard(split.title, "there are no rows")
        raise DecodeError(f"{first.title}: {first.damage}.")
    if damaged:
        others = f" {len(damaged) - 1} more file(s) are damaged." if len(damaged) > 1 else ""
        log_warning(
            f"{damaged[0].title}: {damaged[0].damage}. One bad sample stands for the rows that are "
            f"lost.{others}"
        )
    assert opened[0].schema is not None
    leaves = leaves_of(opened[0].schema, {**features_of(opened[0].schema), **split.features})
    for before, shard in itertools.pairwise(opened):
        assert shard.schema is not None
        if shard.schema.equals(before.schema, check_metadata=True):
            shard.schema = before.schema  # A copy for each file would add up.
            continue
        own = leaves_of(shard.schema, {**features_of(shard.schema), **split.features})
        for path, leaf in own.items():
            known = leaves.get(path)
            if known and known.classes and leaf.classes and leaf.classes != known.classes:
                raise DecodeError(
                    f"{shard.title} declares other classes than {opened[0].title}. Open each by "
                    "itself, and join them with stoker.concat, which keeps every label's name."
                )
            if known and _is_wider(leaf, known):
                leaves[path] = leaf
    return leaves


def _is_wider(leaf: Leaf, known: Leaf) -> bool:
    """Writers that infer types give each file its own, by the values in it."""
    if pa.types.is_null(known.type):
        return not pa.types.is_null(leaf.type)
    if not (arrow.is_number(leaf.type) and arrow.is_number(known.type)) or known.classes:
        return False
    own, other = ((pa.types.is_floating(each.type), each.type.bit_width) for each in (leaf, known))
    return own > other


def _names_in(split: Split, leaf: Leaf) -> list[str]:
    """The training split's names come first, so that all splits number a class alike."""

    def sorted_names(shards: list[Shard]) -> list[str]:
        def texts(place: tuple[Shard, int]) -> list[Any]:
            pieces = place[0].read(place[1], leaf.path)
            columns = (
                cells.flatten(each)[0] for each in pieces if not isinstance(each.values, str)
            )
            return [
                t for each in columns for t in each.cast(pa.large_string()).unique().to_pylist()
            ]

        is_remote = any(_core.is_url(shard.title) for shard in shards)
        found = itertools.chain.from_iterable(_in_parallel(texts, _parts_of(shards), is_remote))
        return sorted({name for name in map(cells.class_name, set(found)) if name is not None})

    own, trained = sorted_names(split.shards), sorted_names(split.training_shards())
    names = own if set(trained).isdisjoint(own) else list(dict.fromkeys([*trained, *own]))
    warn_of_look_alikes(f"column {leaf.title!r}", names)
    return names


def _parts_of(shards: Iterable[Shard]) -> list[tuple[Shard, int]]:
    return [(shard, part) for shard in shards for part, rows in enumerate(shard.part_rows) if rows]


@dataclass
class _Column:
    path: ColumnPath
    convert: Callable[[Piece], cells.Cells] | None  # None for the paths of images
    shape: Sequence[int]


class Host:
    """What the engine calls while it reads, from any number of threads."""

    def __init__(self, split: Split, options: Mapping[str, Any]) -> None:
        self.columns: list[_Column] = []
        self.parts = _parts_of(split.shards)
        self._split = split
        self._working_folder = os.getcwd()
        self._options = {name: options[name] for name in STORAGE_OPTIONS}
        self._clients: dict[str, Any] = {}

    def __call__(self, method: str, *arguments: Any) -> Any:
        return getattr(self, method)(*arguments)

    def load(self, number: int, part: int, is_whole: bool) -> Callable[[], Any]:
        """Returns a function that gives the next slice: its rows, its head and its content."""
        column, (shard, own_part) = self.columns[number], self.parts[part]
        convert = column.convert or (lambda piece: cells.strings(self.whole_paths(shard, piece)))
        pieces = iter(shard.read(own_part, column.path))

        def next_slice() -> tuple[Any, ...]:
            taken, rows = [], 0
            for piece in pieces:
                taken.append(piece)
                rows += piece.rows
                if rows >= ROWS_IN_PART and not is_whole:
                    break
            packed = cells.pack(taken, convert, column.shape)
            pa.default_memory_pool().release_unused()
            return rows, *packed

        return next_slice

    def decompress(self, codec: int, stored: NDArray[np.uint8], size: int) -> bytes:
        try:
            content: bytes = pa.Codec(_CODECS[codec]).decompress(stored, size, asbytes=True)
        except (OSError, ValueError, pa.ArrowException) as error:
            raise DecodeError(f"its {_CODECS[codec]} data is damaged ({error})") from None
        return content

    def read(self, address: str) -> bytes:
        """The storage options are for the data set's own protocol, if it has one."""
        from stoker._io.remote import Client

        protocol = address.partition("://")[0]
        if protocol not in self._clients:
            own = self._split.title.partition("://")[0] if _core.is_url(self._split.title) else None
            is_first = protocol == own or (own is None and not self._clients)
            options = self._options if is_first else {"timeout": self._options["timeout"]}
            self._clients[protocol] = Client(address, **options)
        content: bytes = self._clients[protocol].read(address)
        return content

    def whole_paths(self, shard: Shard, piece: Piece) -> Piece:
        """Relative paths start beside the table, at the data set's top or in the working folder."""
        paths = [path or "" for path in cells.flatten(piece)[0].cast(pa.large_string()).to_pylist()]
        is_relative = [bool(p) and not p.startswith("/") and not _core.is_url(p) for p in paths]
        beside = posixpath.dirname(without_query(shard.title))
        root = beside if METADATA_NAME.search(without_query(shard.title)) else self._split.root
        if not _core.is_url(root):
            roots = [os.path.join(self._working_folder, each) for each in (root, beside, "")]
            examples = list(itertools.islice(itertools.compress(paths, is_relative), 8))
            root = next(
                (r for r in roots if any(os.path.exists(os.path.join(r, p)) for p in examples)),
                roots[0],
            )
        whole = [
            posixpath.join(root, path.removeprefix("./")) if relative else path
            for path, relative in zip(paths, is_relative, strict=True)
        ]
        return Piece(
            piece.rows, arrow.from_texts([p if p.isascii() else _as_stored(p) for p in whole])
        )


def _as_stored(path: str) -> str:
    """macOS writes an accented letter as two characters, in the table or in the file's name."""
    forms = (path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD")))
    return path if _core.is_url(path) else next(filter(os.path.exists, forms), path)


class _Planner:
    def __init__(self, split: Split, arguments: Mapping[str, Any]) -> None:
        self._split, self._arguments = split, arguments
        self._host = Host(split, arguments)
        self._shard_rows = [sum(shard.part_rows) for shard in split.shards]
        self._files = [shard.entry for shard in split.shards if shard.entry is not None]
        self._columns: list[dict[str, Any]] = []

    def plan(self, fields: list[Field]) -> dict[str, Any]:
        split, rows = self._split, sum(self._shard_rows)
        described = [self._describe(each) for each in fields]
        named = next((number for number, each in enumerate(fields) if each.is_video), 0)
        image_path = self._first_image_path(fields[named])
        names = [posixpath.basename(without_query(shard.title)) for shard in split.shards]
        kept = None if split.rows is None else hashlib.sha256(split.rows.tobytes()).hexdigest()
        files = [(f.path, f.size, f.version, f.modified_nanoseconds) for f in self._files]
        is_versioned = len(self._files) == len(names) and all(file.version for file in self._files)
        plan = {
            "host": self._host,
            "files": files,
            "columns": self._columns,
            "fields": described,
            "rows": split.rows,
            "part_ends": np.cumsum([shard.part_rows[part] for shard, part in self._host.parts]),
            "titles": [shard.title for shard in split.shards],
            "file_ends": np.cumsum(self._shard_rows),
            "sample_bytes": sum(file.size for file in self._files) // rows + 1,
            "is_remote": _core.is_url(split.title) or _core.is_url(image_path or ""),
            "is_sharded": bool(self._files) and image_path is None,
            "is_named_by_path": image_path is not None,
            "named_field": named,
            "identity": repr((names, self._shard_rows, kept)),
            "content": repr([shard.digest for shard in split.shards]),
            "version": repr(files) if is_versioned else None,
        }
        for shard in split.shards:
            if isinstance(shard, ParquetShard):
                shard.forget_footer()
        return plan

    def _first_image_path(self, image: Field) -> str | None:
        """The first image's path, if the images are files of their own."""
        shard, part = next(each for each in self._host.parts if each[0].schema is not None)
        if image.paths is None:
            return None
        if image.holds_bytes and not shard.has_only_nulls(image.path):
            return None
        for piece in shard.read(part, image.paths):
            with contextlib.suppress(ValueError, pa.ArrowException):
                if piece.rows and not isinstance(piece.values, str):
                    return str(self._host.whole_paths(shard, piece).values[0])
        return ""

    def _describe(self, own: Field) -> dict[str, Any]:
        column = _Column(own.path, own.convert, own.shape)
        described = {
            name: getattr(own, name)
            for name in (
                *("name", "title", "content", "dtype", "shape", "kind", "classes"),
                *("per_object", "padding", "selected"),
            )
        }
        described["column"] = self._add_column(column, own.dtype, own.holds_bytes, own.is_video)
        if own.paths is not None:
            paths = _Column(own.paths, None, own.shape)
            described["paths"] = self._add_column(paths, own.dtype, False)
        return described

    def _add_column(
        self, column: _Column, dtype: str, holds_bytes: bool, is_video: bool = False
    ) -> int:
        shards, rows = self._split.shards, sum(self._shard_rows)
        # One file stands for all, since there may be thousands, with hundreds of columns.
        example = max(shards[:8], key=lambda shard: sum(shard.part_rows))
        sizes = example.stored_bytes(column.path)
        row_bytes = int(sizes.sum()) // max(sum(example.part_rows), 1)
        fits_on_disk = row_bytes * rows <= _LARGEST_SPILLED_COLUMN
        is_bulky = row_bytes > _LARGEST_SPILLED_ROW or not fits_on_disk
        described: dict[str, Any] = {
            "dtype": dtype,
            "shape": column.shape,
            "fits_on_disk": fits_on_disk,
            "fetches_singly": is_video and row_bytes >= _SMALLEST_VIDEO_IN_RANGES,
        }
        # For small images, decompressing each page once is quicker than finding them in it.
        is_better_spilled = (
            not is_bulky
            and sizes.max(initial=0) <= _LARGEST_SPILLED_CHUNK
            and not _core.is_url(self._split.title)
            and example.is_compressed(column.path)
        )
        placed = self._add_places(column, described) if holds_bytes and not is_better_spilled else 0
        is_paged = is_bulky and placed < sum(sum(s.part_rows) for s in shards if not s.damage)
        described["page_bytes"] = row_bytes * max(example.part_rows) if is_paged else 0
        self._host.columns.append(column)
        self._columns.append(described)
        return len(self._columns) - 1

    def _add_places(self, column: _Column, described: dict[str, Any]) -> int:
        """Returns the number of rows that the engine can read by itself."""
        tables: dict[str, list[NDArray[np.int64]]] = {}
        first = file = 0
        for shard, rows in zip(self._split.shards, self._shard_rows, strict=True):
            places = shard.places(column.path)
            if places is not None:
                places[:, 0] += first
                number = -1 if shard.entry is None else file
                tables.setdefault(shard.form, []).append(np.insert(places, 1, number, axis=1))
            first += rows
            file += shard.entry is not None
        described |= {form: np.concatenate(own) for form, own in tables.items()}
        return sum(int(described[form][:, 2].sum()) for form in tables)
