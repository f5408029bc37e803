"""What a command's SOURCE argument means."""

from __future__ import annotations

import re
from pathlib import Path

from stoker._images import image_folder, path_text, synthetic
from stoker._pipeline import Pipeline
from stoker._shard_detection import shard_format
from stoker._shards import tar_shards, tfrecords
from stoker._table.source import table

_TABLE_ENDING = re.compile(r"\.(csv|tsv|jsonl|ndjson|parquet)(\.gz)?$", re.IGNORECASE)


def open_source(text: str) -> Pipeline:
    """A folder of images, a table, shards, a pipeline's JSON file, or the word "synthetic"."""
    path = Path(text).expanduser()
    if text == "synthetic" and not path.exists():
        return synthetic()
    if path.suffix.lower() == ".json" and not path.is_dir():
        return Pipeline.from_json(path)
    if _TABLE_ENDING.search(text) and not path.is_dir():
        return table(text)
    if format := shard_format(path_text(text)):
        return tar_shards(text) if format == "tar" else tfrecords(text)
    return image_folder(text)
