"""What other libraries' transforms need to keep a sample's boxes, masks and labels together."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from stoker._errors import ShapeError
from stoker._pipeline.fields import FieldList


def has_channels(mask: Any, size: tuple[int, ...]) -> bool:
    """Whether a mask is (height, width, channels), and not a stack of masks."""
    return bool(mask.ndim == 3 and mask.shape[:2] == size and mask.shape[1:] != size)


def object_fields(info: FieldList) -> tuple[list[Any], tuple[str, ...]]:
    """The fields that may have a row for each box, and the names of those known to."""
    plain = [each for each in info.fields if each.kind in ("array", "label")]
    known = tuple(
        each.name
        for each in plain
        if (each.is_named_per_object if each.per_object is None else each.per_object)
    )
    return [each for each in plain if each.per_object is not False], known


def keep_objects(
    given: Mapping[str, Any],
    names: Iterable[str],
    per_object: Collection[str],
    kept: Any,
    count: int,
) -> dict[str, Any]:
    """The rows of the boxes that are left, out of `count`."""
    results = {}
    for name in names:
        if name in per_object:
            results[name] = given[name][kept]
        elif len(kept) < count and given[name].shape[:1] == (count,):
            raise ShapeError(
                f"a box was dropped, and {name!r} has as many rows as there are boxes. Say "
                f"whether they belong together, with annotations(per_object=[{name!r}]) or "
                "per_object=[]."
            )
    return results
