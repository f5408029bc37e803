"""Ops and pipelines as text that reads like the Python that makes them."""

from __future__ import annotations

import functools
import textwrap
from typing import Any

from stoker import _core

_MOST_ITEMS = 8


def show_pipeline(description: dict[str, Any]) -> str:
    source, steps = description["source"], description["steps"]
    if source["source"] == "joined" and steps and steps[0]["step"] in ("concat", "mix"):
        parts = [show_pipeline(part) for part in source["parts"]]
        listed = textwrap.indent(",\n".join([*parts, *_arguments("step", steps[0], False)]), "  ")
        first, steps = f"{steps[0]['step']}(\n{listed},\n)", steps[1:]
    elif source["source"] == "video_field":
        own = {name: value for name, value in source.items() if name != "parts"}
        given = [show_pipeline(source["parts"][0]), *_arguments("source", own, False)]
        first = "videos(\n" + textwrap.indent(",\n".join(given), "  ") + ",\n)"
    else:
        first = _call("source", source)
    return "\n  .".join([first, *map(_show_step, steps)])


def show(value: Any) -> str:
    """Formats any part of a description, with long lists cut short and secrets hidden."""
    if isinstance(value, list):
        shown = [show(item) for item in value[:_MOST_ITEMS]]
        return f"[{', '.join(shown)}{', ...' if len(value) > _MOST_ITEMS else ''}]"
    if isinstance(value, str):
        return repr(_core.hide_secrets(_core.printable_address(value)))
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return f"<{value.dtype} array {value.shape}>"
    if not isinstance(value, dict):
        return repr(value)
    if "schedule" in value and "op" not in value:
        points = ", ".join(f"{time}: {show(each)}" for time, each in value["schedule"])
        by = ", by='step'" if value.get("by") == "step" else ""
        return (
            f"schedule({{{points}}}{by}{', interpolate=True' if value.get('interpolate') else ''})"
        )
    if isinstance(value.get("op"), str):
        return repr(value["function"]) if "function" in value else _call("op", value)
    return "{" + ", ".join(f"{name!r}: {_entry(name, each)}" for name, each in value.items()) + "}"


def _show_step(step: dict[str, Any]) -> str:
    if step["step"] == "map":
        return f"map({', '.join(map(show, step['ops']))})"
    if step["step"] == "select" and step["fields"]:
        return f"select({', '.join(map(show, step['fields']))})"
    return _call("step", step)


def _call(tag: str, description: dict[str, Any]) -> str:
    return f"{description[tag]}({', '.join(_arguments(tag, description, tag != 'op'))})"


def _arguments(tag: str, description: dict[str, Any], may_be_bare: bool) -> list[str]:
    """Formats the arguments that differ from their defaults. A sole required one has no name."""
    defaults = _defaults(tag, description[tag])
    given = {name: value for name, value in description.items() if name != tag}
    required = [name for name in given if name not in defaults]
    bare = [show(given.pop(required[0]))] if may_be_bare and len(required) == 1 else []
    return bare + [
        f"{name}={_entry(name, value)}"
        for name, value in given.items()
        if name not in defaults or not _is_same(value, defaults[name])
    ]


def _is_same(value: Any, default: Any) -> bool:
    # The first test avoids copying a list of a million paths to compare it with None.
    return (value is None) == (default is None) and _core.are_equal(value, default)


def _entry(name: str, value: Any) -> str:
    if name == "storage_options" and isinstance(value, dict):
        value = dict.fromkeys(value, "...")
    return show(value)


@functools.cache
def _defaults(tag: str, name: str) -> dict[str, Any]:
    if tag == "op":  # Internal ops are not declared.
        declared = {op["name"]: op["parameters"] for op in _core.describe_ops()}.get(name, [])
    else:
        describe = _core.describe_source if tag == "source" else _core.describe_step
        declared = describe(name)["parameters"]
    return {each["name"]: each["default"] for each in declared if not each["required"]}
