"""The part of Pipeline that its groups of methods build on."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from typing_extensions import Self

from stoker import _core
from stoker._errors import ArgumentTypeError


class PipelineBase:
    def __init__(self, core: _core.Pipeline) -> None:
        if not isinstance(core, _core.Pipeline):
            raise ArgumentTypeError("a pipeline starts from a source, such as image_folder(path).")
        self._core = core
        self._info = core.info()

    @classmethod
    def _open(cls, source: str, /, **arguments: Any) -> Self:
        return cls(_core.Pipeline.open(source, arguments))

    def _then(self, step: str, /, **arguments: Any) -> Self:
        return type(self)(self._core.then(step, arguments))

    def _field(self, name: str) -> _core.FieldInfo | None:
        return next((field for field in self._info.fields if field.name == name), None)

    @property
    def fields(self) -> dict[str, str]:
        """The samples' fields, each with its kind."""
        return {field.name: field.kind for field in self._info.fields}

    @property
    def classes(self) -> list[str]:
        """The names of the labels 0, 1, and so on. Empty if the source has none."""
        return self._info.classes

    @property
    def records_per_file(self) -> list[int]:
        """The number of samples in each TFRecord or tar file of the source. Others give []."""
        return [end - start for start, end in pairwise([0, *_core.shard_ends(self._core)])]

    @property
    def batch_size(self) -> int | None:
        """The samples in a batch on one rank, or None before `batch()`."""
        return self._info.batch_size

    @property
    def num_samples(self) -> int | None:
        """The samples in an epoch over all ranks, or None if it never ends."""
        return self._info.samples
