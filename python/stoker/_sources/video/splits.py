"""Keeps a table's splits apart, and gives them all the labels of the training split."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import ArgumentError, DecodeError, NotFoundError
from stoker._io.files import Files
from stoker._io.tables import arrow
from stoker._io.tables.table import Table
from stoker._progress import log_warning
from stoker._sources.hugging_face.splits import choose_split, mixes_splits
from stoker._sources.table.samples import Request, labels_of

_SPLIT_NAMES = ("split", "subset", "set", "partition")


def rows_of_split(
    table: Table, request: Request, split: str | None
) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
    """The numbers of the chosen rows and of the training rows. None stands for all rows."""
    position = next((at for at in map(table.find, _SPLIT_NAMES) if at is not None), None)
    if position is None and split is not None:
        raise ArgumentError(f"there is no column 'split' for split=; {table.show_names()}.")
    if position is None or (split is None and position in map(table.find, request.columns)):
        return None, None
    distinct, codes = table.column(position).distinct
    names = [name.strip().lower() for name in distinct.texts()]
    if split is None and not mixes_splits(names):
        return None, None
    chosen = choose_split(sorted(set(names)), split and split.lower(), "the table")
    if split is None:
        log_warning(
            f"videos: only the rows of the split {chosen!r} are read. Choose one with split=, of "
            f"{', '.join(sorted(set(names))):.300}."
        )

    def rows_where(flags: Iterable[bool]) -> NDArray[Any]:
        return np.flatnonzero(np.array(list(flags))[codes])

    training = rows_where(_core.SplitName(name).is_training for name in names)
    return rows_where(name == chosen for name in names), training if len(training) else None


def with_rows(table: Table, rows: NDArray[Any]) -> Table:
    return replace(
        table,
        load=lambda position: arrow.take(table.load(position), rows),
        place=lambda row: table.place(int(rows[row])),
    )


def class_names(table: Table, request: Request) -> list[str]:
    """Empty if the labels are numbers, or if their names have a numbering already."""
    labels = None if request.classes or table.class_names else labels_of(table, request)
    return labels.classes if labels else []


def classes_beside(
    file: str, request: Request, read: Callable[[str], tuple[Table, Request]]
) -> list[str]:
    """Those of train.csv, for val.csv or test.csv."""
    files = Files(file, request.options)
    absolute = file if _core.is_url(file) else os.path.abspath(file)
    found = []
    for path in filter(files.is_file, _core.training_paths(files.storage, absolute)):
        try:
            found.append(class_names(*read(path)))
        except (ArgumentError, DecodeError, NotFoundError):
            continue  # It is no table of this kind.
    if any(classes != found[0] for classes in found):
        raise ArgumentError(
            "several tables beside it may be its training split, and their classes differ. Pass "
            "classes=train.classes to give it the labels of the one that you train on."
        )
    return found[0] if found else []


def aligned(own: list[str], training: list[str]) -> list[str] | None:
    """As for class folders: further classes come last, and a disjoint set keeps its numbers."""
    known = set(training)
    extra = [name for name in own if name not in known]
    if len(extra) == len(own):
        return None
    if extra:
        log_warning(
            f"videos: {len(extra)} class(es) are not in the training split, and get the labels "
            f"from {len(training)} on: {', '.join(extra):.300}."
        )
    return [*training, *extra]
