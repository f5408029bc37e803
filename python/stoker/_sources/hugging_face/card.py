"""The YAML at the top of a data set's README.md, which lists its subsets, files and classes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stoker._errors import DecodeError

# The column's name and those of the structs that it is in, with lists left out.
ColumnPath = tuple[str, ...]

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_DEEPEST_NESTING = 16
_MOST_ENTRIES = 1_000_000  # Aliases can make a short text stand for many more.


@dataclass(frozen=True)
class Subset:
    name: str
    is_default: bool
    folder: str
    patterns: dict[str, list[str]]  # by split; empty if the files' names show their splits


@dataclass(frozen=True)
class Card:
    subsets: list[Subset]
    infos: list[dict[str, Any]]

    def features(self, subset: str | None) -> dict[ColumnPath, dict[str, Any]]:
        """The images and class labels, in the form that Parquet files declare them in."""
        infos = [each for each in self.infos if each.get("config_name", subset) == subset]
        infos = infos or (self.infos if subset is None and len(self.infos) == 1 else [])
        return dict(_features_in(infos[0].get("features"), (), [0])) if infos else {}


def read_card(text: str) -> Card:
    found = _FRONT_MATTER.match(text)
    if found is None:
        return Card([], [])
    import yaml

    try:
        # This loader leaves every value as text, so a class called "no" keeps its name.
        content = yaml.load(found[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = text.count("\n", 0, found.start(1)) + 1 + (mark.line if mark else 0)
        problem = getattr(error, "problem", None) or error
        raise DecodeError(f"line {line} is not valid YAML: {problem}.") from None
    if not isinstance(content, dict):
        return Card([], [])
    return Card(
        [_subset(entry) for entry in _dicts(content.get("configs"))],
        _dicts(content.get("dataset_info")),
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _dicts(value: Any) -> list[dict[str, Any]]:
    return [each for each in _listed(value) if isinstance(each, dict)]


def _subset(entry: dict[str, Any]) -> Subset:
    name, folder = entry.get("config_name", "default"), entry.get("data_dir", "")
    patterns: dict[str, list[str]] = {}
    pairs: list[tuple[Any, list[Any]]] = [
        (item.get("split"), _listed(item.get("path")))
        if isinstance(item, dict)
        else ("train", [item])
        for item in _listed(entry.get("data_files"))
    ]
    for split, paths in pairs:
        if not paths or not all(isinstance(each, str) for each in (name, folder, split, *paths)):
            raise DecodeError("each entry of data_files must be a pattern, or a split and a path.")
        patterns.setdefault(split, []).extend(paths)
    if not isinstance(name, str) or not isinstance(folder, str):
        raise DecodeError("config_name and data_dir must be text.")
    return Subset(name, entry.get("default") in ("true", "True"), folder, patterns)


def _features_in(
    value: Any, path: ColumnPath, visits: list[int], depth: int = 0
) -> Iterator[tuple[ColumnPath, dict[str, Any]]]:
    visits[0] += 1
    if depth > _DEEPEST_NESTING or visits[0] > _MOST_ENTRIES:
        raise DecodeError(f"the features are nested over {_DEEPEST_NESTING} deep, or too many.")
    if value == "image":
        yield path, {"_type": "Image"}
    for entry in _dicts(value):
        own = (*path, entry["name"]) if isinstance(entry.get("name"), str) else path
        names = next((each.get("names") for each in _dicts(entry.get("class_label"))), None)
        if isinstance(names, dict):
            names = [names.get(str(number)) for number in range(len(names))]
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            yield own, {"_type": "ClassLabel", "names": names}
        for key in ("dtype", "sequence", "list", "large_list", "struct"):
            if key in entry:
                yield from _features_in(entry[key], own, visits, depth + 1)
