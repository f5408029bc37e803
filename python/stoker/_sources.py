"""What a command's SOURCE argument means."""

from __future__ import annotations

from pathlib import Path

from stoker._images import image_folder, synthetic
from stoker._pipeline import Pipeline


def open_source(text: str) -> Pipeline:
    """A folder of images, a pipeline's JSON file, or the word "synthetic"."""
    path = Path(text).expanduser()
    if text == "synthetic" and not path.exists():
        return synthetic()
    if path.suffix.lower() == ".json" and not path.is_dir():
        return Pipeline.from_json(path)
    return image_folder(text)
