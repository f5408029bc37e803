"""A program written against a release keeps working: nothing in public_surface.json may go or move.

Run this file to add what is new.
"""

import inspect
import json
from pathlib import Path

import typer

import stoker
from stoker._cli import build_app

PINNED = Path(__file__).with_name("public_surface.json")


def parameters(thing):
    try:
        declared = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name if p.kind < p.KEYWORD_ONLY else f"{p.name}=" for p in declared]


def surface():
    found = {}
    for prefix, owner, names in [
        ("", stoker, stoker.__all__),
        ("ops.", stoker.ops, stoker.ops.__all__),
        ("Pipeline.", stoker.Pipeline, dir(stoker.Pipeline)),
        ("Loader.", stoker.Loader, dir(stoker.Loader)),
    ]:
        found |= {prefix + n: parameters(getattr(owner, n)) for n in names if n[0] != "_"}
    del found["Pipeline"], found["Loader"]  # users do not call these
    for name, command in typer.main.get_command(build_app()).commands.items():
        flags = [flag for each in command.params for flag in each.opts if flag.startswith("-")]
        found[f"stoker {name}"] = [f"{flag}=" for flag in flags]
    return found


def breaks(pinned, present):
    """Names that end in "=" may come in any order; the others keep their places."""
    positional = [name for name in pinned if name[-1] != "="]
    return present[: len(positional)] != positional or not set(pinned) <= set(present)


def test_nothing_public_has_gone_or_moved():
    present = surface()
    pinned = json.loads(PINNED.read_text())
    assert [n for n in pinned if n not in present or breaks(pinned[n], present[n])] == []


def test_a_moved_or_missing_argument_is_a_break():
    assert not breaks(["size", "p="], ["size", "fill", "q=", "p="])
    assert breaks(["size", "fill"], ["fill", "size"])
    assert breaks(["size", "p="], ["size"])


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(surface().items())]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
