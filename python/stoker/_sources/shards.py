"""The sources over TFRecord and tar shards."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from typing_extensions import Unpack

from stoker._api import Pipeline
from stoker._sources.images import SourceOptions
from stoker._values import AnyPath, path_text

Key: TypeAlias = str | Literal[False] | None


class ShardOptions(SourceOptions, total=False):
    features: str | Sequence[str] | Mapping[str, str | Mapping[str, Any]] | None
    defaults: Mapping[str, Any] | None
    classes: Sequence[str] | int | None
    label_offset: int
    kinds: Mapping[str, str] | None
    counts: int | Sequence[int] | None


def tfrecords(
    pattern: AnyPath | Iterable[AnyPath],
    image: Key = None,
    label: Key = None,
    *,
    split: str | None = None,
    raw: bool = False,
    **options: Unpack[ShardOptions],
) -> Pipeline:
    """The Examples or SequenceExamples in TFRecord files: plain, gzip or zlib, local or remote.

    Args:
        pattern: Files, wildcards, braces as in "train-{000..127}", or a folder.
        image, label: Their keys. None looks for the usual ones, and False reads none. Records with
            no image give all their features.
        split: Of a folder that TensorFlow Datasets prepared; by default "train".
        raw: Gives each record's bytes as the one field `record`, whatever they hold.
        features: More keys to read, or "*" for all; or a dict from each field's name to its key, or
            to a dict of "key", "kind", "shape" and "dtype".
        defaults: By field, the value for records that lack the feature.
        classes: Their names, or their number. A label out of range raises; -1 is unlabelled.
        label_offset: The first class's number in the records, which is subtracted: 1 for ImageNet.
        kinds: By field, the kinds that are not to be guessed, such as `{"depth": "mask"}`.
        counts: The records in each shard, so that remote ones need no scan before training starts.
        options: As for `image_folder`. Images are by default decoded as `stoker pack` or TensorFlow
            Datasets recorded.
    """
    if raw and image is None:
        image = False
    return _open("tfrecords", pattern, image=image, label=label, split=split, raw=raw, **options)


def tar_shards(
    pattern: AnyPath | Iterable[AnyPath],
    image: Key = None,
    label: Key = None,
    **options: Unpack[ShardOptions],
) -> Pipeline:
    """The samples in tar files, plain or gzip, that follow WebDataset's convention.

    Members such as 0001.jpg and 0001.cls are one sample, whose features are "jpg" and "cls". The
    field `key` holds "0001". The arguments are those of `tfrecords`; "jpg;png" takes either.
    """
    return _open("tar_shards", pattern, image=image, label=label, **options)


def _open(source: str, pattern: AnyPath | Iterable[AnyPath], **arguments: Any) -> Pipeline:
    several = isinstance(pattern, Iterable) and not isinstance(pattern, (str, bytes))
    given: Iterable[Any] = pattern if several else [pattern]  # type: ignore[assignment]
    patterns = [path_text(each) for each in given]
    if isinstance(pattern, (set, frozenset)):  # whose order differs between ranks
        patterns.sort()
    for name in ("defaults", "counts"):
        if name in arguments:
            arguments[name] = _plain(arguments[name])
    return Pipeline._open(source, pattern=patterns, **arguments)


def _plain(value: Any) -> Any:
    """Converts a value to the types that JSON can hold."""
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        return _plain(value.tolist())
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, bool):
        return int(value)
    return os.fsdecode(value) if isinstance(value, bytes) else value
