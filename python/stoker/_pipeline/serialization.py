"""The methods of Pipeline that save it, load it and print it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stoker import _core
from stoker._errors import ArgumentTypeError, Error, unreadable
from stoker._pipeline.base import PipelineBase
from stoker._showing import show_pipeline

if TYPE_CHECKING:
    from typing_extensions import Self


class Serialization(PipelineBase):
    def to_json(self) -> str:
        """The pipeline as text that every later release reads. Functions need pickle instead."""
        return self._core.to_json()

    @classmethod
    def from_json(cls, json: str | bytes | os.PathLike[str] | Mapping[str, Any]) -> Self:
        """Opens the source and rebuilds the steps, from `to_json`'s text, its dict or its file."""
        if isinstance(json, Mapping):
            return cls._from_description(json)
        if isinstance(json, os.PathLike) or (isinstance(json, str) and json.endswith(".json")):
            return cls._from_file(Path(json))
        if isinstance(json, bytes):
            is_utf16 = json[:2] in (b"\xff\xfe", b"\xfe\xff")  # as Windows PowerShell saves text
            json = json.decode("utf-16" if is_utf16 else "utf-8", errors="replace")
        if not isinstance(json, str):
            raise ArgumentTypeError(f"from_json takes text or a path; got {json!r:.80}.")
        return cls._from_description(_core.parse_json(json))

    @classmethod
    def _from_description(cls, description: Any) -> Self:
        return cls(_core.Pipeline.from_description(description))

    @classmethod
    def _from_file(cls, path: Path) -> Self:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise unreadable(path, error) from None
        try:
            return cls.from_json(content)
        except Error as error:
            raise type(error)(f"{path}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_json, (self._core.description(),)

    def __repr__(self) -> str:
        return show_pipeline(self._core.description())
