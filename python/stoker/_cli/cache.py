from __future__ import annotations

import enum
import json
from typing import Annotated, Any

import typer

from stoker import _core
from stoker._cli import _options as options


class Action(str, enum.Enum):
    show = "show"
    clear = "clear"


def command(
    action: Annotated[Action, typer.Argument(help="What to do with the cache.")] = Action.show,
    clear: Annotated[bool, typer.Option("--clear", help="The same as `clear`.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show what the disk cache holds, or clear it.

    STOKER_CACHE_DIR chooses its folder and STOKER_CACHE_LIMIT its size. Clearing deletes only the
    files that stoker wrote, and is safe while training runs.
    """
    report: dict[str, Any] = {"folder": _core.cache_folder()}
    if clear or action is Action.clear:
        report["deleted"] = _total(_core.clear_cache())
    contents = _core.cache_contents()
    report |= {"limit": _core.cache_limit(), **_total(contents), "contents": contents}
    print(json.dumps(report, indent=2) if as_json else _describe(report))


def _total(contents: list[dict[str, Any]]) -> dict[str, int]:
    return {figure: sum(kind[figure] for kind in contents) for figure in ("files", "bytes")}


def _size(count: int) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count} bytes"


def _amount(figures: dict[str, Any]) -> str:
    return f"{_size(figures['bytes'])} in {figures['files']:,} file{'s' * (figures['files'] != 1)}"


def _describe(report: dict[str, Any]) -> str:
    if not report["folder"]:
        return "There is no cache, because there is no home folder. Set STOKER_CACHE_DIR."
    folder = report["folder"].encode(errors="backslashreplace").decode()
    if "deleted" in report:
        return f"Deleted {_amount(report['deleted'])} from {folder}"
    lines = [f"The cache in {folder} holds {_amount(report)}."]
    lines += [f"  {kind['title']}: {_amount(kind)}" for kind in report["contents"] if kind["files"]]
    lines.append(
        f"Its limit is {_size(report['limit'])}, which STOKER_CACHE_LIMIT changes. "
        "`stoker cache clear` empties it."
    )
    return "\n".join(lines)
