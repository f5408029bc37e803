from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from stoker._api import Pipeline
from stoker._errors import ArgumentError, ArgumentTypeError
from stoker._sources.arrays.files import Options, members_of, sort_of_file
from stoker._sources.arrays.lending import Lender
from stoker._values import path_text


def arrays(
    source: Any = None,
    /,
    *,
    kinds: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Pipeline:
    """Samples that are rows of arrays, as in `arrays(image=x, label=y)`. No array is copied.

    A field is a NumPy array, memory map, CPU tensor, or the path or URL of an .npy or .npz file; or
    a list of numbers, of strings, of image files' bytes, or of arrays that may differ in length.

    Args:
        source: An .npz file, a dict, a data frame or a structured array, whose arrays become the
            fields. With fields too, strings choose among them: `arrays("mnist.npz",
            image="x_train")`.
        kinds: Such as `{"x": "image"}`. By default images are the fields with "image" in their
            name, and uint8 arrays of shape (N, H, W, 1, 3 or 4).
        classes: What the labels 0, 1, ... stand for. A `label` of strings becomes numbers into this
            list, which by default holds them sorted.
        storage_options: For remote files. With those, a number named `timeout` is not a field, but
            the seconds that a read may stall.
    """
    options = {"storage_options": storage_options}
    if isinstance(fields.get("timeout"), (int, float)):
        options["timeout"] = fields.pop("timeout")
    if source is not None:
        fields = _fields_from(source, fields, options)
    names = None if classes is None else [str(name) for name in classes]
    lent = {str(name): _lent(value, str(name), names, options) for name, value in fields.items()}
    return Pipeline._open("arrays", fields=lent, kinds=kinds, classes=names, **options)


def _lent(value: Any, name: str, classes: Sequence[str] | None, options: Options) -> Any:
    if isinstance(value, (str, os.PathLike)):
        path = path_text(value)
        sort = sort_of_file(path, options)
        if sort == "raw":
            raise ArgumentError(
                f"{path}: a raw file has no type or shape. Pass np.memmap(path, dtype, 'r') in "
                "that shape, or use stoker.windows with dtype=."
            )
        return {"file": path, "table": {}} if sort == "text" else {"file": path, "field": name}
    if isinstance(value, dict) and "file" in value:
        return value
    return Lender(value, f"arrays: {name!r}", classes)


def _fields_from(source: Any, chosen: dict[str, Any], options: Options) -> dict[str, Any]:
    if isinstance(source, (str, os.PathLike)):
        path = path_text(source)
        names = members_of(path, options)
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
