"""The JSON file of a run. Its `diagnosis` is for people and scripts; only `run` is read back."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import types
import typing
from pathlib import Path
from typing import Any

from stoker._errors import DecodeError, NotFoundError, ReadError
from stoker.doctor.record import Run
from stoker.doctor.verdict import Diagnosis

FORMAT = "stoker-doctor"
VERSION = 1
_LARGEST_FILE = 1 << 30
_LARGEST_NUMBER = 1e30


def plain(value: Any) -> Any:
    """Converts dataclasses to dictionaries, and rounds times to nanoseconds."""
    if dataclasses.is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return round(value, 9) if isinstance(value, float) else value


def to_json(run: Run, diagnosis: Diagnosis) -> str:
    head = {"format": FORMAT, "version": VERSION, "diagnosis": plain(diagnosis)}
    body = json.dumps(plain(run), separators=(",", ":"))
    return json.dumps(head, indent=1).removesuffix("\n}") + f',\n "run": {body}\n}}\n'


def write_text(path: str | os.PathLike[str], text: str, mode: str = "w") -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, mode, encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
    except OSError as error:
        raise ReadError(f"{path}: cannot write the report: {error.strerror}.") from error


def load(path: str | os.PathLike[str]) -> Run:
    document = _read_json(Path(path))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DecodeError(f"{path}: this is not a file written by `stoker doctor --json`.")
    if document.get("version") != VERSION:
        raise DecodeError(
            f"{path}: the file is of version {document.get('version')!r}, and this stoker reads"
            f" version {VERSION}. Upgrade stoker."
        )
    try:
        run: Run = _build(Run, document.get("run"), "run")
        for rank in run.ranks:
            stacks = [s.stack for s in rank.samples] + [*rank.training_calls, *rank.inference_calls]
            if any(not 0 <= index < len(rank.frames) for stack in stacks for index in stack):
                raise ValueError("a sample names a frame that is not listed")
    except ValueError as error:
        raise DecodeError(f"{path}: the file is damaged: {error}.") from None
    return run


def _read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise DecodeError(f"{path}: the file is over 1 GiB, which no run's record is.")
        return json.loads(path.read_bytes())
    except DecodeError:
        raise
    except FileNotFoundError:
        raise NotFoundError(f"{path}: there is no such file.") from None
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise DecodeError(f"{path}: this is not valid JSON: {error}.") from None


_field_types = functools.cache(typing.get_type_hints)


def _build(kind: Any, value: Any, place: str) -> Any:
    """Checks `value` and converts it to the type `kind`, ignoring unknown fields."""
    container, parts = typing.get_origin(kind), typing.get_args(kind)
    if container in (types.UnionType, typing.Union):
        if value is None and type(None) in parts:
            return None
        kind = next((part for part in parts if type(value) is part), None) or (
            float if float in parts else parts[0]
        )
        return _build(kind, value, place)
    if container is tuple and isinstance(value, list):
        return tuple(_build(parts[0], item, f"{place}[{i}]") for i, item in enumerate(value))
    if container is dict and isinstance(value, dict):
        return {key: _build(parts[1], item, f"{place}.{key}") for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        known = {k: v for k, v in _field_types(kind).items() if k in value}
        try:
            return kind(**{k: _build(v, value[k], f"{place}.{k}") for k, v in known.items()})
        except TypeError:
            raise ValueError(f"{place} lacks a field") from None
    if kind in (int, float) and type(value) in (int, float) and abs(value) < _LARGEST_NUMBER:
        if kind is float or value == int(value):
            return value if kind is float else int(value)
    elif kind in (str, bool) and type(value) is kind:
        return value
    raise ValueError(f"{place} cannot be {json.dumps(value)[:40]}")
