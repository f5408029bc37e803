"""Arrow columns in the flat form that src/record/columnar/loaded_column.h reads."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stoker._io.tables import arrow
from stoker._sources.hugging_face.leaves import UNKNOWN
from stoker._sources.hugging_face.shard import MEMORY_POOL, Piece
from stoker._values import composed

UNLABELLED = -1
_PRESENT, _NULL, _BAD = range(3)

Integers = NDArray[np.int64]


@dataclass
class Cells:
    """Each row's array, end to end."""

    values: NDArray[Any]
    counts: Integers  # of values in each row
    shapes: Integers  # (rows, rank)
    is_null: NDArray[np.bool_] | None = None
    problems: dict[int, str] = field(default_factory=dict)  # by row

    @property
    def row_of_value(self) -> Integers:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def refuse(self, rows: NDArray[Any], problem: str) -> None:
        for row in np.unique(rows).tolist():
            self.problems.setdefault(row, problem)

    def refuse_values(self, is_wrong: NDArray[np.bool_], problem: Callable[[int], str]) -> None:
        if is_wrong.any():
            rows = self.row_of_value
            for position in np.flatnonzero(is_wrong).tolist():
                self.problems.setdefault(int(rows[position]), problem(position))


def flatten(piece: Piece) -> tuple[pa.Array, list[Integers]]:
    """The innermost values, and the lengths of the lists at each depth. A null list is empty."""
    values, members, levels = piece.values, piece.members, []
    assert not isinstance(values, str)
    while True:
        if isinstance(values.type, pa.BaseExtensionType):
            values = values.storage
        elif pa.types.is_dictionary(values.type):
            entries = values.dictionary  # Arrow cannot take from views of strings.
            is_view = pa.types.is_string_view(entries.type)
            values = (entries.cast(pa.large_string()) if is_view else entries).take(values.indices)
        elif pa.types.is_struct(values.type):
            values, members = (
                pc.struct_field(values, [members[0]], memory_pool=MEMORY_POOL),
                members[1:],
            )
        elif arrow.is_list(values.type):
            lengths = pc.list_value_length(values, memory_pool=MEMORY_POOL)
            levels.append(np.where(_nulls(lengths), 0, arrow.to_numpy(lengths)).astype(np.int64))
            values = values.flatten()
        else:
            return values, levels


def _nulls(values: pa.Array) -> NDArray[np.bool_]:
    return arrow.to_numpy(values.is_null()) if values.null_count else np.zeros(len(values), bool)


def _shaped(values: NDArray[Any], levels: list[Integers], rows: int, shape: Sequence[int]) -> Cells:
    cells = Cells(values, np.ones(rows, np.int64), np.tile(np.array(shape, np.int64), (rows, 1)))
    if len(levels) != len(shape):
        cells.refuse(np.arange(rows), "its lists are nested otherwise than the first file's")
        levels = levels if len(values) != rows else []
    row_of = np.arange(rows)
    for axis, lengths in enumerate(levels):
        if axis < len(shape):
            extents = cells.shapes[:, axis]
            if shape[axis] == UNKNOWN:
                extents[:] = 0
                extents[row_of] = lengths
            expected = "one length" if shape[axis] == UNKNOWN else f"the length {shape[axis]}"
            cells.refuse(row_of[extents[row_of] != lengths], f"its lists must all have {expected}")
        row_of = np.repeat(row_of, lengths)
    cells.counts = np.bincount(row_of, minlength=rows)
    return cells


def numbers(piece: Piece, dtype: str, shape: Sequence[int], fill: int | None = None) -> Cells:
    """A null becomes `fill`, or NaN among reals, and otherwise makes its row bad."""
    values, levels = flatten(piece)
    if pa.types.is_decimal(values.type) or pa.types.is_null(values.type):
        values = values.cast(pa.float64())
    if not arrow.is_number(values.type):
        raise ValueError(f"it holds {values.type}, but the first file has numbers")
    is_null = _nulls(values)
    stored = np.where(is_null, False, arrow.to_numpy(values))
    with np.errstate(all="ignore"):
        cells = _shaped(stored.astype(dtype), levels, piece.rows, shape)
    if cells.values.dtype.kind == "f":
        cells.values[is_null] = np.nan
        return cells
    cells.refuse_values(cells.values != stored, lambda i: f"{stored[i]} does not fit in {dtype}")
    if fill is None:
        cells.refuse_values(is_null, lambda _: "there is no value")
    else:
        cells.values[is_null] = fill
    return cells


def strings(piece: Piece) -> Cells:
    """Text or bytes. Lists of text become JSON, and dates become text."""
    values, levels = flatten(piece)
    if "binary" not in str(values.type):
        values = pc.cast(values, pa.large_string(), memory_pool=MEMORY_POOL)
    if levels:
        items = values.to_pylist()
        for lengths in reversed(levels):
            ends = np.cumsum(lengths).tolist()
            items = [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        values = arrow.from_texts([json.dumps(row, ensure_ascii=False) for row in items])
    values = pc.cast(values, pa.large_binary(), memory_pool=MEMORY_POOL)
    _, offsets, content = values.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset)
    counts = np.diff(bounds)
    flat = np.frombuffer(content or b"", np.uint8)[bounds[0] : bounds[-1]]
    return Cells(flat, counts, counts[:, None], _nulls(values))


def nulls(piece: Piece) -> Cells:
    counts = np.zeros(piece.rows, np.int64)
    return Cells(np.zeros(0, np.uint8), counts, counts[:, None], np.ones(piece.rows, bool))


def class_name(text: str | None) -> str | None:
    """None for a row with no label."""
    name = composed((text or "").strip())
    return None if name in ("", str(UNLABELLED)) else name


def named_labels(piece: Piece, shape: Sequence[int], number_of: Mapping[str, int]) -> Cells:
    values, levels = flatten(piece)
    encoded = values.cast(pa.large_string()).dictionary_encode(null_encoding="encode")
    names = [class_name(text) for text in encoded.dictionary.to_pylist()]
    codes = arrow.to_numpy(encoded.indices)
    found = [UNLABELLED if name is None else number_of.get(name, -2) for name in names]
    cells = _shaped(np.array(found, np.int64)[codes], levels, piece.rows, shape)
    cells.refuse_values(
        cells.values < UNLABELLED,
        lambda i: f"{names[codes[i]]!r:.60} is not among the {len(number_of):,} classes",
    )
    return cells


def numbered_labels(piece: Piece, shape: Sequence[int], renumbered: Integers) -> Cells:
    """`renumbered` has the label for each stored one, or -2 if that class was left out."""
    cells = numbers(piece, "int64", shape, UNLABELLED)
    stored = cells.values
    is_known = (stored >= 0) & (stored < len(renumbered))
    cells.values = np.where(is_known, renumbered[np.where(is_known, stored, 0)], -2)
    cells.values[stored == UNLABELLED] = UNLABELLED
    cells.refuse_values(
        cells.values < UNLABELLED,
        lambda i: f"the label {stored[i]} is not among the {renumbered.max() + 1:,} classes",
    )
    return cells


def multi_hot(labels: Cells, width: int) -> Cells:
    rows = len(labels.counts)
    marks = np.zeros((rows, width), np.float32)
    is_class = labels.values >= 0
    marks[labels.row_of_value[is_class], labels.values[is_class]] = 1
    counts = np.full(rows, width)
    return Cells(marks.reshape(-1), counts, counts[:, None], problems=labels.problems)


def boxes(piece: Piece, rank: int) -> Cells:
    """A row has a list of boxes, or with a `rank` of 1 a single box or none."""
    cells = numbers(piece, "float32", (UNKNOWN, 4) if rank == 2 else (UNKNOWN,))
    if rank == 1:
        cells.refuse(np.flatnonzero(cells.counts % 4), "a box must have four numbers")
        cells.shapes = np.column_stack([cells.counts // 4, np.full(piece.rows, 4)])
    return cells


def keypoints(piece: Piece) -> Cells:
    """Each object has one list of x, y and visibility in turn, as in COCO."""
    cells = numbers(piece, "float32", (UNKNOWN, UNKNOWN))
    objects, lengths = cells.shapes.T
    problem = "keypoints must be triples of x, y and a visibility of 0, 1 or 2"
    cells.refuse(np.flatnonzero(lengths % 3), problem)
    starts = np.repeat(np.cumsum(cells.counts) - cells.counts, cells.counts)
    is_visibility = (np.arange(len(starts)) - starts) % 3 == 2
    cells.refuse_values(is_visibility & ~np.isin(cells.values, (0, 1, 2)), lambda _: problem)
    cells.shapes = np.column_stack([objects, lengths // 3, np.full(piece.rows, 3)])
    return cells


def pack(
    pieces: Sequence[Piece], convert: Callable[[Piece], Cells], shape: Sequence[int]
) -> tuple[Integers, NDArray[np.uint8]]:
    """The head and the content of a part."""
    heads, contents, size = [], [], 0

    def add(content: NDArray[Any]) -> int:
        nonlocal size
        contents.append(np.ascontiguousarray(content).view(np.uint8))
        size += content.nbytes
        return size - content.nbytes

    def refuse(rows: NDArray[Any], problem: str) -> None:
        rows[..., :3] = _BAD, add(np.frombuffer(problem.encode(errors="replace"), np.uint8)), size

    for piece in pieces:
        if not piece.rows:
            continue
        head = np.zeros((piece.rows, 3 + len(shape)), np.int64)
        heads.append(head)
        if isinstance(piece.values, str):
            refuse(head, piece.values)
            continue
        try:
            cells = convert(piece)
        except (ValueError, pa.ArrowException) as error:
            refuse(head, str(error))
            continue
        sizes = cells.counts * cells.values.itemsize
        head[:, 2] = np.cumsum(sizes) + add(cells.values)
        head[:, 1] = head[:, 2] - sizes
        head[:, 3:] = cells.shapes
        if cells.is_null is not None:
            head[cells.is_null, 0] = _NULL
        for row, problem in cells.problems.items():
            refuse(head[row], problem)
    head = np.concatenate(heads)
    is_regular = UNKNOWN not in shape and not head[:, 0].any()
    return head[:0] if is_regular else head, np.concatenate(contents)
