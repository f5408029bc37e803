"""The methods of Pipeline that save it, load it and print it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from json import detect_encoding
from typing import Any

from typing_extensions import Self

from stoker import _core
from stoker._errors import ArgumentTypeError, StateError, naming_errors
from stoker._io.files import read_file
from stoker._pipeline._repr import show_pipeline
from stoker._pipeline.base import PipelineBase


class Serialization(PipelineBase):
    def to_json(self) -> str:
        """Returns the pipeline as text that every later release reads.

        Passwords, signatures and `storage_options` are left out, and `from_json` takes them
        again. A pipeline with functions needs pickle instead.
        """
        return self._core.to_json()

    @classmethod
    def from_json(
        cls,
        json: str | bytes | os.PathLike[str] | Mapping[str, Any],
        *,
        storage_options: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        addresses: Sequence[str] | None = None,
        allow_changed_data: bool = False,
    ) -> Self:
        """Opens the source and rebuilds the steps.

        Args:
            json: The text of `to_json`, its dict or its file.
            storage_options: The source's options, or a list of them if joined sources differed.
            addresses: The whole form of each address that had a password or a signature. A
                signature may be a new one.
            allow_changed_data: Applies the steps even if the files, labels or classes have changed
                since the pipeline was saved. A split may then hold other samples.

        Raises:
            StateError: The data has changed, or a secret that was left out is given neither here
                nor in the environment variable STOKER_SECRETS.
        """
        secrets = {"storage_options": storage_options, "addresses": addresses}
        is_file = isinstance(json, os.PathLike) or (
            isinstance(json, str) and json.endswith(".json")
        )
        content = read_file(os.fspath(json)) if is_file else json  # type: ignore[arg-type]
        with naming_errors(json) if is_file else contextlib.nullcontext():
            description = _parse(content)
            if allow_changed_data:
                description = _without_data(description)
            return cls(_core.load_pipeline(description, secrets))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_json, (self._core.description(),)

    def __repr__(self) -> str:
        return show_pipeline(self._core.description())


def _parse(content: Any) -> Any:
    if isinstance(content, Mapping):
        return content
    if isinstance(content, bytes):
        try:
            content = content.decode(detect_encoding(content))
        except UnicodeDecodeError as error:
            raise StateError(f"this is not a pipeline saved from to_json(): {error}.") from None
    if not isinstance(content, str):
        raise ArgumentTypeError(f"from_json takes text or a path; got {type(content).__name__}.")
    return _core.parse_json(content)


def _without_data(description: Any) -> Any:
    """Leaves out what identifies the data, also in the pipelines that were joined."""
    if not isinstance(description, Mapping) or not isinstance(description.get("source"), Mapping):
        return description  # the engine says what is wrong with it
    source = dict(description["source"])
    if isinstance(source.get("parts"), list):
        source["parts"] = [_without_data(part) for part in source["parts"]]
    return {**description, "source": source, "data": None}
