from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from stoker._api import Pipeline
from stoker._errors import ArgumentTypeError
from stoker._sources.arrays.files import is_text_file, members_of
from stoker._sources.arrays.lending import Lender
from stoker._values import path_text


def arrays(
    source: Any = None,
    /,
    *,
    kinds: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    **fields: Any,
) -> Pipeline:
    """Samples that are rows of arrays, as in `arrays(image=x, label=y)`. No array is copied.

    A field is a NumPy array, memory map, CPU tensor, or the path of an .npy or .npz file; or a list
    of numbers, of strings, of image files' bytes, or of arrays that may differ in length.

    Args:
        source: An .npz file, a dict, a data frame or a structured array, whose arrays become the
            fields. With fields too, strings choose among them: `arrays("mnist.npz",
            image="x_train")`.
        kinds: Such as `{"x": "image"}`. By default images are the fields with "image" in their
            name, and uint8 arrays of shape (N, H, W, 1, 3 or 4).
        classes: What the labels 0, 1, ... stand for. A `label` of strings becomes numbers into this
            list, which by default holds them sorted.
    """
    if source is not None:
        fields = _fields_from(source, fields)
    names = None if classes is None else [str(name) for name in classes]
    lent = {str(name): _lent(value, str(name), names) for name, value in fields.items()}
    return Pipeline._open("arrays", fields=lent, kinds=kinds, classes=names)


def _lent(value: Any, name: str, classes: Sequence[str] | None) -> Any:
    if isinstance(value, (str, os.PathLike)):
        path = path_text(value)
        return {"file": path, "table": {}} if is_text_file(path) else {"file": path, "field": name}
    if isinstance(value, dict) and "file" in value:
        return value
    return Lender(value, f"arrays: {name!r}", classes)


def _fields_from(source: Any, chosen: dict[str, Any]) -> dict[str, Any]:
    if isinstance(source, (str, os.PathLike)):
        path = path_text(source)
        names = members_of(path)
        source = {name: {"file": path, "member": name} for name in names or ()}
    elif hasattr(source, "keys"):
        names = list(source.keys())
    else:
        names = getattr(getattr(source, "dtype", None), "names", None)
    if names is None:
        raise ArgumentTypeError("arrays: name each array, as in arrays(image=x, label=y).")
    if not any(isinstance(value, str) for value in chosen.values()):
        return {**{name: source[name] for name in names}, **chosen}
    for value in chosen.values():
        if isinstance(value, str) and value not in names:
            known = ", ".join(map(str, names))
            raise ArgumentTypeError(f"arrays: there is no array {value!r}; there are {known:.400}.")
    return {
        name: source[value] if isinstance(value, str) else value for name, value in chosen.items()
    }
