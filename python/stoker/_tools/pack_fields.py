"""How `stoker pack` stores each field, so that it reads back exactly as it was.

A value gets the form that other readers of the format expect wherever that form is exact: an image
file, a list of numbers, a class number as text. Any other value is an NPY file. The manifest's
entries, which src/record/fields/packed_fields.h reads, say the rest.
"""

from __future__ import annotations

import gzip
import io
import itertools
import re
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._io.shards import encode_record
from stoker._loader import Loadable

Entry = dict[str, Any]

_EXTENSIONS = {b"\xff\xd8": "jpg", b"\x89P": "png", b"RI": "webp", b"GI": "gif", b"BM": "bmp"}
_EXTENSIONS |= {b"II": "tif", b"MM": "tif", b"\x93N": "npy", b"\x1f\x8b": "npy.gz"}
_OTHER_EXTENSION = "ppm"
# The formats whose signature has a place of its own, or more than two bytes.
_SIGNATURES = {(4, b"ftypavi"): "avif", (4, b"ftyp"): "heic", (0, b"qoif"): "qoi"}
_SIGNATURES |= {
    (4, b"JXL "): "jxl",
    (0, b"\xff\x0a"): "jxl",
    (4, b"jP  "): "jp2",
    (0, b"\xff\x4f"): "j2k",
}
_IMAGE_MEMBERS = [*dict.fromkeys([*_EXTENSIONS.values(), _OTHER_EXTENSION, *_SIGNATURES.values()])]
_VIDEO_MEMBERS = ["mp4", "mov", "mkv", "webm", "avi"]
_COLOR_OF_CHANNELS = {1: "gray", 3: "rgb", 4: "rgba"}
_DEPTH_OF_DTYPE = {"uint8": 8, "uint16": 16}
_MOST_AXES_OF_A_LIST = 6


@dataclass(frozen=True)
class Pixels:
    """A decoded image or clip that the user allows to be stored as JPEG."""

    array: NDArray[Any]
    quality: int


def describe_fields(
    pipeline: Loadable, is_tar: bool, samples: Sequence[Mapping[str, Any]], video: str | None = None
) -> list[Entry]:
    """The manifest's entries, from the pipeline and its first samples.

    `video` names the field that holds video files, if one does.
    """
    entries: list[Entry] = _core.describe_packed_fields(pipeline._core)
    taken = {*_IMAGE_MEMBERS, "cls", "__key__", *(_VIDEO_MEMBERS if video else ())}
    for entry in entries:
        values = [sample[entry["name"]] for sample in samples]
        if "decode" in entry:
            entry |= _decoding(entry, values)
        elif entry["kind"] not in ("text", "bytes") and values:
            entry |= _form([np.asarray(value) for value in values], entry["ragged"])
        if not is_tar:
            entry["key"] = [entry["name"]]
        else:
            entry["key"] = _VIDEO_MEMBERS if entry["name"] == video else _tar_keys(entry, taken)
    return _in_batch_order(entries, pipeline._info.columns())


def encode_sample(
    entries: Sequence[Entry], is_tar: bool, position: int, sample: Mapping[str, Any]
) -> bytes:
    """Each value is a text, bytes, an array, `Pixels`, or a list of files that are copied."""
    if not is_tar:
        return encode_record(
            {each["name"]: _feature(each, sample[each["name"]]) for each in entries}
        )
    archive = bytearray()
    for entry in entries:
        for ending, content in _members(entry, sample[entry["name"]]):
            header = tarfile.TarInfo(f"{position:09}.{ending}")
            header.size = len(content)
            archive += header.tobuf() + content + bytes(-len(content) % tarfile.BLOCKSIZE)
    return bytes(archive)


def _in_batch_order(entries: list[Entry], columns: list[str]) -> list[Entry]:
    """The shards' default batch is the pipeline's, whatever select() or an op made of it."""
    by_name = {entry["name"]: entry for entry in entries}
    selected = [by_name[name] for name in dict.fromkeys(columns) if name in by_name]
    if not selected:
        return entries
    for entry in entries:
        entry["selected"] = entry["name"] in columns
    in_order = iter(selected)
    return [next(in_order) if entry["selected"] else entry for entry in entries]


def _form(arrays: list[NDArray[Any]], is_ragged: bool) -> Entry:
    """The type of the first arrays, and their shape if at most one extent varies."""
    form: Entry = {"dtype": arrays[0].dtype.name}
    if len({array.ndim for array in arrays}) > 1 or arrays[0].ndim > _MOST_AXES_OF_A_LIST:
        return form
    extents = zip(*(array.shape for array in arrays), strict=True)
    shape = [each[0] if len(set(each)) == 1 else -1 for each in extents]
    if is_ragged and shape and -1 not in shape:
        shape[0] = -1
    return form | {"shape": shape} if shape.count(-1) <= 1 and 0 not in shape else form


def _decoding(entry: Entry, values: list[Any]) -> Entry:
    """The source's own options where its files are copied, and otherwise those that suit PNG."""
    if not values or any(isinstance(value, list) for value in values):
        return {}
    first = values[0].array if isinstance(values[0], Pixels) else np.asarray(values[0])
    is_mask = entry["kind"] == "mask"
    is_plane = entry["kind"] == "image" and first.ndim == 2
    channels = 1 if is_plane or first.ndim == 0 else first.shape[-1]
    options = {
        "color": "index" if is_mask else _COLOR_OF_CHANNELS.get(channels, "rgb"),
        "depth": _DEPTH_OF_DTYPE.get(first.dtype.name, 8),
        "bits": None,
        "background": None,
    }
    return {"decode": entry["decode"] | options} | (
        {"lacks_channel_axis": True} if is_plane else {}
    )


def _tar_keys(entry: Entry, taken: set[str]) -> list[str]:
    """Readers ignore case and cut names at dots, so each field gets a plain stem of its own."""
    if entry["name"] == entry["kind"] == "image":
        return _IMAGE_MEMBERS
    plain = re.sub(r"[^a-z0-9_-]", "_", entry["name"].lower()) or "_"
    stems = itertools.chain([plain], (f"{plain}_{number}" for number in itertools.count(2)))
    taken.add(stem := next(each for each in stems if each not in taken))
    if "decode" in entry:
        return [f"{stem}.*"]
    if entry["kind"] in ("text", "bytes"):
        return [f"{stem}.txt" if entry["kind"] == "text" else stem]
    is_class = entry["name"] == entry["kind"] == "label" and entry.get("shape") == []
    return ["cls", f"{stem}.npy"] if is_class and "int" in entry["dtype"] else [f"{stem}.npy"]


def _feature(entry: Entry, value: Any) -> Any:
    if "decode" in entry:
        return _files(entry, value)
    if entry["kind"] in ("text", "bytes"):
        return _string(value)
    array = np.asarray(value)
    if array.dtype.name in ("float16", "bfloat16"):
        is_exact = not np.isnan(array).any()
    else:
        is_exact = array.dtype.kind in "biu" or array.dtype == np.float32
    return array if is_exact and _has_form(array, entry) else _npy(array)


def _members(entry: Entry, value: Any) -> list[tuple[str, bytes]]:
    key = entry["key"][0]
    if "decode" in entry:
        files = _files(entry, value)
        start = key.removesuffix("*") if key.endswith("*") else ""
        is_numbered = entry["kind"] == "clip" or len(files) > 1
        numbers = [f"{i:04}." if is_numbered else "" for i in range(len(files))]
        return [
            (start + number + _extension(file), file)
            for number, file in zip(numbers, files, strict=True)
        ]
    if entry["key"] == _VIDEO_MEMBERS:
        return [(_video_extension(file := _string(value)), file)]
    if entry["kind"] in ("text", "bytes"):
        return [(key, _string(value))]
    array = np.asarray(value)
    if key == "cls" and _has_form(array, entry) and int(array) < 2**63:
        return [(key, b"%d" % int(array))]
    return [(entry["key"][-1], _npy(array))]


def _extension(file: bytes) -> str:
    """It is for other readers. stoker detects a format from the content."""
    found = (
        name for (at, signature), name in _SIGNATURES.items() if file.startswith(signature, at)
    )
    return _EXTENSIONS.get(file[:2]) or next(found, _OTHER_EXTENSION)


def _video_extension(file: bytes) -> str:
    if file.startswith(b"RIFF"):
        return "avi"
    if file.startswith(b"\x1a\x45\xdf\xa3"):
        return "webm" if b"webm" in file[:64] else "mkv"
    return "mp4" if file[4:8] == b"ftyp" and file[8:10] != b"qt" else "mov"


def _has_form(array: NDArray[Any], entry: Entry) -> bool:
    shape = entry.get("shape")
    if shape is None or len(shape) != array.ndim or array.dtype.name != entry["dtype"]:
        return False
    return all(wanted in (-1, own) for wanted, own in zip(shape, array.shape, strict=True))


def _string(value: Any) -> bytes:
    return value.encode(errors="surrogateescape") if isinstance(value, str) else bytes(value)


def _npy(array: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def _files(entry: Entry, value: Any) -> list[bytes]:
    if isinstance(value, list):
        return [file.tobytes() for file in value]
    array, quality = (value.array, value.quality) if isinstance(value, Pixels) else (value, 100)
    frames = list(array) if entry["kind"] == "clip" else [array]
    if not frames or not _decodes_as_it_is(frames[0], entry):
        if entry["kind"] == "mask":  # Labels compress a hundredfold.
            return [gzip.compress(_npy(array), compresslevel=1, mtime=0)]
        return [_npy(array)]
    if quality < 100 and array.dtype == np.uint8 and entry["decode"]["color"] in ("gray", "rgb"):
        return [_core.encode_jpeg(frame, quality) for frame in frames]
    return [_core.encode_png(frame) for frame in frames]


def _decodes_as_it_is(frame: NDArray[Any], entry: Entry) -> bool:
    """Whether a PNG of the frame would come back unchanged under the entry's options."""
    options = entry["decode"]
    if entry["kind"] == "mask" or entry.get("lacks_channel_axis"):
        has_shape = frame.ndim == 2
    else:
        has_shape = frame.ndim == 3 and _COLOR_OF_CHANNELS.get(frame.shape[2]) == options["color"]
    return (
        has_shape
        and 0 < frame.shape[0] * frame.shape[1] <= options["max_pixels"]
        and _DEPTH_OF_DTYPE.get(frame.dtype.name) == options["depth"]
        and options["bits"] is None
    )
