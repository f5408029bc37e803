"""Feed training from the files you already have, at the speed of the hardware."""

import importlib
from typing import Any

from stoker import _core, _old_pickles, ops
from stoker._api import Pipeline
from stoker._errors import (
    ArgumentError,
    ArgumentTypeError,
    DecodeError,
    DeviceError,
    Error,
    NotFoundError,
    ReadError,
    ShapeError,
    StateError,
    StorageTimeoutError,
    UsageError,
)
from stoker._io.files import list_zip
from stoker._loader import Loader
from stoker._loader.frameworks.keras_protocol import KerasDataset
from stoker._pipeline.op import transform
from stoker._pipeline.schedule import schedule
from stoker._sources.annotated import clips, coco, image_pairs
from stoker._sources.arrays import arrays, windows
from stoker._sources.arrays.lending import to_numpy
from stoker._sources.dataset import from_dataset
from stoker._sources.detection import voc, yolo
from stoker._sources.hugging_face.source import huggingface
from stoker._sources.images import (
    IMAGE_EXTENSIONS,
    image_files,
    image_folder,
    read_image,
    synthetic,
)
from stoker._sources.joining import concat, mix
from stoker._sources.opening import open as open
from stoker._sources.shards import tar_shards, tfrecords
from stoker._sources.table.source import table
from stoker._sources.video.reading import VideoInfo, read_video, video_info
from stoker._sources.video.source import VIDEO_EXTENSIONS, videos

__version__: str = _core.VERSION

_old_pickles.install()

# `open` is not listed, so that `from stoker import *` leaves the built-in alone.
__all__ = [
    "IMAGE_EXTENSIONS",
    "VIDEO_EXTENSIONS",
    "ArgumentError",
    "ArgumentTypeError",
    "DecodeError",
    "DeviceError",
    "Error",
    "KerasDataset",
    "Loader",
    "NotFoundError",
    "Pipeline",
    "ReadError",
    "ShapeError",
    "StateError",
    "StorageTimeoutError",
    "UsageError",
    "VideoInfo",
    "arrays",
    "clips",
    "coco",
    "concat",
    "from_dataset",
    "huggingface",
    "image_files",
    "image_folder",
    "image_pairs",
    "list_zip",
    "mix",
    "ops",
    "read_image",
    "read_video",
    "schedule",
    "synthetic",
    "table",
    "tar_shards",
    "tfrecords",
    "to_numpy",
    "transform",
    "video_info",
    "videos",
    "voc",
    "windows",
    "yolo",
]


def __getattr__(name: str) -> Any:
    """What is slow to import loads on first use."""
    if name in ("doctor", "keras", "similarity", "torch"):
        return importlib.import_module(f"stoker.{name}")
    if name == "watch":
        return importlib.import_module("stoker.doctor").watch
    raise AttributeError(f"module 'stoker' has no attribute {name!r}")
