"""Reads a TensorFlow Datasets data set, from its folder or by its name."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator
from typing import Any

from stoker import ArgumentError, UsageError, tfrecords


def read_dataset(name: str, split: str, x_key: str, y_key: str) -> Iterator[tuple[Any, Any]]:
    if os.path.isdir(name):
        features = {"x": x_key, "y": y_key}
        yield from tfrecords(name, False, False, split=split, features=features).select("x", "y")
        return
    try:
        tfds = importlib.import_module("tensorflow_datasets")
    except ImportError as error:
        raise UsageError(
            f"{name} is not a folder, and loading by name needs `pip install tensorflow-datasets`."
        ) from error
    examples, about = tfds.load(name, split=split, with_info=True)
    for argument, key in (("x_key", x_key), ("y_key", y_key)):
        if key not in about.features:
            known = ", ".join(about.features.keys())
            raise ArgumentError(f"{argument}: {name} has no feature {key!r}; it has {known}.")
    for example in examples:
        yield example[x_key], example[y_key]
