"""A program written against a release keeps working: nothing in public_surface.json may go or move.

Run this file to add what is new.
"""

import inspect
import json
from pathlib import Path

import pytest
import typer

import stoker
from stoker._cli import build_app

PINNED = Path(__file__).with_name("public_surface.json")
MADE_BY_STOKER = ("Pipeline", "Loader", "keras.ImageDataset", "keras.TimeseriesDataset")
REQUIRED = inspect.Parameter.empty
PLACE_MARKS = {
    inspect.Parameter.KEYWORD_ONLY: "--",
    inspect.Parameter.VAR_KEYWORD: "**",
    inspect.Parameter.VAR_POSITIONAL: "*",
}


def shown(default):
    """Other objects print their addresses, or differently from one version to the next."""
    is_plain = isinstance(default, (type(None), int, float, str, tuple, list))
    return "" if default is REQUIRED else f"={default!r}" if is_plain else "=..."


def parameters(thing):
    """As in ["size", "fill=0", "--p=1.0"], where "--" marks what goes only by its name."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return [f"--{base.__name__}" for base in thing.__mro__[1:-2]]
    if not callable(thing):
        return []
    return [
        PLACE_MARKS.get(each.kind, "") + each.name + shown(each.default)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]


def members(kind):
    """Those that stoker defines, and not Keras or Python."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("stoker")]
    return {name for base in bases for name in vars(base) if not name.startswith("_")}


def module_surface(module, prefix, more=()):
    found = {}
    for name in [*module.__all__, *more]:
        thing = getattr(module, name)
        found[prefix + name] = parameters(thing)
        for member in members(thing) if inspect.isclass(thing) else ():
            found[f"{prefix}{name}.{member}"] = parameters(getattr(thing, member))
    return found


def command_surface():
    return {
        f"stoker {name}": [
            flag if flag.startswith("--") else f"-{flag}" if flag.startswith("-") else "argument"
            for each in command.params
            for flag in each.opts + each.secondary_opts
        ]
        for name, command in typer.main.get_command(build_app()).commands.items()
    }


def surface():
    found = module_surface(stoker, "", more=["open", "watch"]) | command_surface()

    for name in ("ops", "doctor", "keras", "similarity", "torch"):
        found |= module_surface(getattr(stoker, name), f"{name}.")
    found |= module_surface(stoker.keras.callbacks, "keras.callbacks.")
    return found | {name: [] for name in MADE_BY_STOKER}


def breaks(pinned, present):
    placed = [name for name in pinned if not name.startswith(("--", "**"))]
    newly_needed = [name for name in present if name not in pinned and name.isidentifier()]
    return present[: len(placed)] != placed or not set(pinned) <= set(present) or bool(newly_needed)


def test_nothing_public_has_gone_or_moved():
    pytest.importorskip("keras")
    present = surface()
    pinned = json.loads(PINNED.read_text())
    broken = [name for name in pinned if name not in present or breaks(pinned[name], present[name])]
    assert {name: (pinned[name], present.get(name)) for name in broken} == {}


def test_what_counts_as_a_break():
    assert not breaks(["size", "--p=1"], ["size", "fill=0", "--q=0", "--p=1"])
    assert breaks(["size", "fill=0"], ["fill=0", "size"])
    assert breaks(["size", "--p=1"], ["size"])
    assert breaks(["size", "--p=1"], ["size", "--p=0.5"])
    assert breaks(["size"], ["size", "fill"])


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(surface().items())]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
