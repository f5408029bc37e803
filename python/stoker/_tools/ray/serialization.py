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

from stoker._errors import NotFoundError, StateError
from stoker._loader import Loadable
from stoker._tools.ray import import_ray


@dataclass(frozen=True)
class SerializedPipeline:
    pickled: bytes
    folder: str  # where relative paths start
    serial: str  # This keeps a worker from reusing a pipeline whose files have changed since.

    @staticmethod
    def of(pipeline: Loadable) -> SerializedPipeline:
        pickled = import_ray("ray.cloudpickle").dumps(pipeline)  # It takes lambdas too.
        return SerializedPipeline(pickled, os.getcwd(), uuid.uuid4().hex)

    @contextlib.contextmanager
    def opened(self) -> Iterator[Loadable]:
        before = os.getcwd()
        with contextlib.suppress(OSError):  # URLs and absolute paths do not need the folder
            os.chdir(self.folder)
        try:
            yield _open(self)
        finally:
            os.chdir(before)


@functools.lru_cache(maxsize=1)  # opening may list millions of files
def _open(serialized: SerializedPipeline) -> Loadable:
    try:
        pipeline: Loadable = pickle.loads(serialized.pickled)
    except (NotFoundError, StateError) as error:  # The engine has compared the data.
        problem = str(error).partition("\n")[0]  # The advice below it is for saved pipelines.
        raise type(error)(
            f"on the Ray node {socket.gethostname()}: {problem}\n"
            "Every node must see the same files under the same path."
        ) from None
    return pipeline
