"""Keeps secrets out of a run's record, because reports get shared."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from stoker import _core
from stoker.doctor.probe.sources import SECRET

# A name and its value, as in a shell command, a header, JSON or Python.
_ASSIGNMENT = re.compile(
    r"""(?P<name>[\w.-]{1,80})\\?["']?\s*(?:=|:(?!/))\s*|(?<!\S)(?P<flag>--[\w.-]+)\s+(?!-)"""
)
_VALUE = re.compile(
    r"""\{.*\}|dict\(.*\)|"(?:[^"\\]|\\.)*"|'[^']*'|(?:Bearer |Basic |token )?\S+""", re.DOTALL
)


def text_without_secrets(text: str) -> str:
    """Hides the secrets of addresses, and the values that are given to names such as `token`."""
    text = _core.hide_secrets(text)
    shown, position = "", 0
    while found := _ASSIGNMENT.search(text, position):
        shown += text[position : found.end()]
        position = found.end()
        if SECRET.search(found["name"] or found["flag"]) and (
            value := _VALUE.match(text, position)
        ):
            shown += "..."
            position = value.end()
    return shown + text[position:]


def command_without_secrets(command: Sequence[str]) -> tuple[str, ...]:
    words = []
    for previous, word in zip(["", *command], command, strict=False):
        name, equals, _ = word.partition("=")
        follows_flag = re.fullmatch(r"-[\w.-]+", previous) and not word.startswith("--")
        if follows_flag and SECRET.search(previous):
            word = "..."
        elif equals and re.fullmatch(r"[\w.+-]+", name) and SECRET.search(name):
            word = f"{name}=..."
        else:
            word = text_without_secrets(_core.printable_address(word))
        words.append(os.fsencode(word).decode(errors="replace"))
    return tuple(words)
