"""How `stoker pack` stores each field, and describes it so that it reads back as it was."""

from __future__ import annotations

import io
import os
import tarfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stoker import _core
from stoker._errors import ArgumentError, ShapeError
from stoker._pipeline import Pipeline
from stoker._shards import encode_record

_PICTURES = ("image", "mask", "clip")
_EXTENSIONS = {b"\xff\xd8": "jpg", b"\x89P": "png", b"RI": "webp", b"GI": "gif", b"BM": "bmp"}
_EXTENSIONS |= {b"II": "tif", b"MM": "tif"}


class PackedFields:
    def __init__(
        self, pipeline: Pipeline, is_tar: bool, quality: int, forms: dict[str, Any]
    ) -> None:
        """`forms` has each array's shape and type, or gets them from settle()."""
        self._traits: dict[str, dict[str, Any]] = _core.field_traits(pipeline._core)
        self._is_tar = is_tar
        self._quality = quality
        self._forms = forms
        for name, traits in list(self._traits.items()):
            if traits["kind"] != "mask" or not traits.get("per_object", name == "masks"):
                continue
            if self._traits.pop(name)["selected"]:
                raise ArgumentError(
                    f"pack: shards cannot hold {name!r}, which has a mask for each object."
                )
        self.names = list(self._traits)

    def settle(self, samples: Sequence[Mapping[str, Any]]) -> None:
        for name, traits in self._traits.items():
            if traits["kind"] in (*_PICTURES, "text", "bytes") or not samples:
                continue
            arrays = [np.asarray(sample[name]) for sample in samples]
            largest = max(arrays, key=np.size)
            shape = list(largest.shape)
            if shape and (traits["ragged"] or any(a.shape != largest.shape for a in arrays)):
                shapes = [a.shape for a in arrays if a.size and a.ndim == largest.ndim]
                varies = [len(set(extents)) > 1 for extents in zip(*shapes, strict=True)]
                shape[varies.index(True) if any(varies) else 0] = -1
            self._forms[name] = {"shape": shape, "dtype": largest.dtype.name}

    def describe(self) -> list[dict[str, Any]]:
        """The manifest's entries."""
        entries = []
        for name, traits in self._traits.items():
            entry: dict[str, Any] = {"name": name}
            if not (name == traits["kind"] == "image" or self._is_class_number(name)):
                entry |= {key: value for key, value in traits.items() if key != "ragged"}
                entry |= {"key": self._key(name), **self._forms.get(name, {})}
                if entry["kind"] == "label":
                    entry["kind"] = "array"
                if not self._is_tar and entry.get("dtype") in ("float16", "bfloat16"):
                    entry["dtype"] = "float32"
            entries.append(entry)
        return entries

    def encode(self, position: int, sample: Mapping[str, Any]) -> bytes:
        stored = {name: self._stored(name, sample[name]) for name in self.names}
        if not self._is_tar:
            return encode_record(stored)
        members = bytearray()
        for name, value in stored.items():
            for ending, content in self._members(name, value):
                header = tarfile.TarInfo(f"{position:09}.{ending}")
                header.size = len(content)
                members += header.tobuf() + content + bytes(-len(content) % tarfile.BLOCKSIZE)
        return bytes(members)

    def _is_class_number(self, name: str) -> bool:
        form = self._forms.get(name, {"shape": [], "dtype": "int64"})
        is_whole = form["shape"] == [] and "int" in form["dtype"]
        return name == self._traits[name]["kind"] == "label" and is_whole

    def _key(self, name: str) -> str:
        if not self._is_tar:
            return name
        kind = self._traits[name]["kind"]
        ending = ".*" if kind in _PICTURES else {"text": ".txt", "bytes": ""}.get(kind, ".npy")
        return name.replace("/", "_").lower() + ending

    def _members(self, name: str, value: Any) -> list[tuple[str, bytes]]:
        key, kind = self._key(name), self._traits[name]["kind"]
        if kind in _PICTURES:
            start = "" if name == kind == "image" else key.removesuffix("*")
            numbers = [f"{i:04}." if kind == "clip" else "" for i in range(len(value))]
            return [
                (start + number + _EXTENSIONS.get(file[:2], "ppm"), file)
                for number, file in zip(numbers, value, strict=True)
            ]
        if isinstance(value, (str, bytes)):
            return [(key, os.fsencode(value))]
        if self._is_class_number(name):
            return [("cls", str(value).encode())]
        array = io.BytesIO()
        np.save(array, value)
        return [(key, array.getvalue())]

    def _stored(self, name: str, value: Any) -> Any:
        kind = self._traits[name]["kind"]
        if kind in _PICTURES and isinstance(value, list):  # the files as they were read
            return [file.tobytes() for file in value]
        if kind in _PICTURES:
            return [self._file(name, frame) for frame in (value if kind == "clip" else [value])]
        if kind == "bytes":
            return bytes(value)
        return value if kind == "text" else self._checked(name, np.asarray(value))

    def _checked(self, name: str, array: Any) -> Any:
        form = self._forms.get(name)
        if form is None:
            return array
        shape = form["shape"]
        fits = len(shape) == array.ndim and array.dtype.name == form["dtype"]
        fits = fits and all(
            one in (-1, other) for one, other in zip(shape, array.shape, strict=True)
        )
        if fits or (array.size == 0 and -1 in shape):
            return array
        raise ShapeError(
            f"pack: {name!r} is {array.dtype} {array.shape} in one sample, but {form['dtype']} "
            f"{tuple(shape)} in the first ones. Shards let only one axis of an array vary."
        )

    def _file(self, name: str, pixels: Any) -> bytes:
        channels = 1 if pixels.ndim == 2 else pixels.shape[-1]
        if pixels.dtype not in (np.uint8, np.uint16) or channels > 4 or pixels.ndim > 3:
            raise ArgumentError(
                f"pack: {name!r} is {pixels.dtype} {pixels.shape}, which no image file holds. "
                "Leave Normalize, Cast and ChannelsFirst to training."
            )
        is_photo = self._traits[name]["kind"] != "mask" and channels in (1, 3)
        if is_photo and pixels.dtype == np.uint8 and self._quality < 100:
            return _core.encode_jpeg(pixels, self._quality)
        return _core.encode_png(pixels)
