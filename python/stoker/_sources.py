"""What a command's SOURCE argument means."""

from __future__ import annotations

from pathlib import Path

from stoker._images import image_folder, path_text, synthetic
from stoker._pipeline import Pipeline
from stoker._shard_detection import shard_format
from stoker._shards import tar_shards, tfrecords


def open_source(text: str) -> Pipeline:
    """A folder of images, shards, a pipeline's JSON file, or the word "synthetic"."""
    path = Path(text).expanduser()
    if text == "synthetic" and not path.exists():
        return synthetic()
    if path.suffix.lower() == ".json" and not path.is_dir():
        return Pipeline.from_json(path)
    if format := shard_format(path_text(text)):
        return tar_shards(text) if format == "tar" else tfrecords(text)
    return image_folder(text)
