"""The methods of Pipeline that save it, load it and print it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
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
    ) -> Self:
        """Opens the source and rebuilds the steps.

        Args:
            json: The text of `to_json`, its dict or its file.
            storage_options: The source's options, or a list of them if joined sources differed.
            addresses: The whole form of each address that had a password or a signature. A
                signature may be a new one.

        Raises:
            StateError: A secret that was left out is given neither here nor in the environment
                variable STOKER_SECRETS.
        """
        secrets = {"storage_options": storage_options, "addresses": addresses}
        if isinstance(json, Mapping):
            return cls._from_description(json, secrets)
        if isinstance(json, os.PathLike) or (isinstance(json, str) and json.endswith(".json")):
            return cls._from_file(Path(json), secrets)
        if isinstance(json, bytes):
            is_utf16 = json[:2] in (b"\xff\xfe", b"\xfe\xff")  # as Windows PowerShell saves text
            json = json.decode("utf-16" if is_utf16 else "utf-8", errors="replace")
        if not isinstance(json, str):
            raise ArgumentTypeError(f"from_json takes text or a path; got {type(json).__name__}.")
        return cls._from_description(_core.parse_json(json), secrets)

    @classmethod
    def _from_description(cls, description: Any, secrets: dict[str, Any]) -> Self:
        return cls(_core.load_pipeline(description, secrets))

    @classmethod
    def _from_file(cls, path: Path, secrets: dict[str, Any]) -> Self:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise unreadable(path, error) from None
        try:
            return cls.from_json(content, **secrets)
        except Error as error:
            raise type(error)(f"{path}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_json, (self._core.description(),)

    def __repr__(self) -> str:
        return show_pipeline(self._core.description())
