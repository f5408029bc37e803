"""Opens a file of either format."""

from __future__ import annotations

from stoker import _core
from stoker._errors import DecodeError
from stoker._sources.hugging_face.arrow_shard import ArrowShard
from stoker._sources.hugging_face.leaves import Leaf, features_of, leaves_of
from stoker._sources.hugging_face.parquet_shard import ParquetShard
from stoker._sources.hugging_face.shard import (
    Shard,
    StoredFile,
)

_USUAL_FOOTER_BYTES = 64 << 10


def open_shard(storage: _core.Storage, entry: _core.FileEntry, is_remote: bool) -> Shard:
    try:
        file = StoredFile(storage, entry)
        if not entry.path.partition("?")[0].lower().endswith((".arrow", ".feather")):
            tail = file.range(max(entry.size - _USUAL_FOOTER_BYTES, 0), _USUAL_FOOTER_BYTES)
            if tail.endswith(b"PAR1"):
                return ParquetShard(file, tail, is_remote)
        start = file.range(0, 64)
        if start.startswith((b"\xff\xff\xff\xff", b"ARROW1")):
            return ArrowShard(file, 8 if start.startswith(b"ARROW1") else 0, is_remote)
        if start.startswith(b"version https://git-lfs"):
            raise DecodeError("this is a Git LFS pointer; fetch the data with git lfs pull")
        if start.startswith(b"PAR1"):
            raise DecodeError("the Parquet file is cut short")
        raise DecodeError("this is neither a Parquet nor an Arrow file")
    except DecodeError as error:
        return Shard(entry.path, str(error).rstrip("."))


def leaves_in_file(storage: _core.Storage, path: str) -> list[Leaf] | None:
    """None if the Parquet or Arrow file does not open."""
    schema = open_shard(storage, storage.entry(path), False).schema
    return None if schema is None else list(leaves_of(schema, features_of(schema)).values())
