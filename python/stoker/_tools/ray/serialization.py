"""Sends a pipeline to Ray's workers. Each opens the source itself, and must find the same data."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import socket
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stoker._errors import NotFoundError, StateError
from stoker._loader import Loadable
from stoker._tools.ray import import_ray


@dataclass(frozen=True)
class SerializedPipeline:
    pickled: bytes
    identity: tuple[Any, ...]
    folder: str  # where relative paths start
    serial: str  # This keeps a worker from reusing a pipeline whose files have changed since.

    @staticmethod
    def of(pipeline: Loadable) -> SerializedPipeline:
        pickled = import_ray("ray.cloudpickle").dumps(pipeline)  # It takes lambdas too.
        return SerializedPipeline(pickled, _identity(pipeline), os.getcwd(), uuid.uuid4().hex)

    @contextlib.contextmanager
    def opened(self) -> Iterator[Loadable]:
        before = os.getcwd()
        with contextlib.suppress(OSError):  # URLs and absolute paths do not need the folder
            os.chdir(self.folder)
        try:
            yield _open(self)
        finally:
            os.chdir(before)


def _identity(pipeline: Loadable) -> tuple[Any, ...]:
    with pipeline.loader(threads=0, seek_index=False) as loader:
        state = loader.state_dict()
    return state["samples"], state["source"]


@functools.lru_cache(maxsize=1)  # opening may list millions of files
def _open(serialized: SerializedPipeline) -> Loadable:
    node = socket.gethostname()
    advice = "Every node must see the same files under the same path."
    try:
        pipeline: Loadable = pickle.loads(serialized.pickled)
    except NotFoundError as error:
        raise NotFoundError(f"on the Ray node {node}: {error}\n{advice}") from None
    if (identity := _identity(pipeline)) != serialized.identity:
        raise StateError(
            f"the Ray node {node} finds other data, {identity[0]:,} samples where the driver "
            f"found {serialized.identity[0]:,}. {advice}"
        )
    return pipeline
