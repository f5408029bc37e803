"""Drop-ins for Keras's loaders, and callbacks. Only the callbacks need Keras.

This package uses only stoker's public API.
"""

import importlib
from typing import Any

from stoker.keras._dataframe import DataFrameIterator
from stoker.keras._dataset import EagerArray
from stoker.keras._flows import DirectoryIterator, NumpyArrayIterator
from stoker.keras._generator import ImageDataGenerator
from stoker.keras._image_dataset import ImageDataset, image_dataset_from_directory
from stoker.keras._iterator import Iterator
from stoker.keras._timeseries import TimeseriesDataset, timeseries_dataset_from_array

__all__ = [
    "DataFrameIterator",
    "DirectoryIterator",
    "EagerArray",
    "ImageDataGenerator",
    "ImageDataset",
    "Iterator",
    "NumpyArrayIterator",
    "TimeseriesDataset",
    "image_dataset_from_directory",
    "timeseries_dataset_from_array",
]

_CALLBACKS = (
    "BaseBenchmarkLogger",
    "BenchmarkFileLogger",
    "DoctorCallback",
    "ExamplesPerSecondCallback",
    "LoggingMetricCallback",
)


def __getattr__(name: str) -> Any:
    if name == "callbacks" or name in _CALLBACKS:
        callbacks = importlib.import_module("stoker.keras.callbacks")
        return callbacks if name == "callbacks" else getattr(callbacks, name)
    raise AttributeError(f"module 'stoker.keras' has no attribute {name!r}")
