"""The file that describes a YOLO data set: data.yaml, or Darknet's obj.data."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from stoker import _core
from stoker._errors import ArgumentError, DecodeError, naming_errors
from stoker._io.files import Files
from stoker._sources.detection.folders import Folder, split_named

CONFIG_ENDINGS = (".yaml", ".yml", ".data")

_LARGEST_CONFIG = 4 << 20
_DEEPEST_YAML = 100
_MOST_CLASSES = 1 << 20
_USUAL_CONFIGS = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml", "obj.data")
_DESCRIBES_CLASSES = re.compile(rb"""(^|[\s{,])["']?(names|nc|classes)["']?\s*[:=]""")
_DESCRIBES_SPLITS = re.compile(rb"""(^|[\s{,])["']?(train|val|valid|test)["']?\s*[:=]""")
_NOTHING = ("", "~", "null", "none")


@dataclass
class YoloConfig:
    file: str = ""
    base: str = ""  # what the splits' paths start from, as written
    splits: dict[str, list[str]] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    names_file: str = ""  # as written
    class_count: int | None = None
    kpt_shape: list[int] = field(default_factory=list)
    flip_pairs: list[list[int]] = field(default_factory=list)


def configs_in(folder: Folder) -> list[str]:
    """The files that describe a data set, and not a model or a training run."""
    if usual := folder.file(*_USUAL_CONFIGS):
        return [usual]
    return [
        path for path in folder.files_ending(*CONFIG_ENDINGS) if describes_yolo(folder.files, path)
    ]


def describes_yolo(files: Files, path: str) -> bool:
    start = bytes(files.storage.read_start(path, 1 << 16)).replace(b"\0", b"")
    start = start.lstrip(b"\xef\xbb\xbf\xff\xfe")
    return bool(_DESCRIBES_CLASSES.search(start) and _DESCRIBES_SPLITS.search(start))


def find_config(folder: Folder) -> str | None:
    found = configs_in(folder)
    if len(found) > 1:
        names = ", ".join(path.rpartition("/")[2] for path in found)
        raise ArgumentError(f"{folder}: several files describe a data set ({names}). Name one.")
    return found[0] if found else None


def read_config(folder: Folder, path: str, split: str | None) -> YoloConfig:
    """Any key may be a split's, so one with an unusual name counts only if it is `split`."""
    text = folder.read_text(path, _LARGEST_CONFIG)
    with naming_errors(_core.printable_address(path)):
        is_darknet = path.lower().endswith(".data")
        given = _parse_darknet(text) if is_darknet else _parse_yaml(text)
        entries = {key.lower(): value for key, value in given.items() if not _is_nothing(value)}
        config = YoloConfig(path, base=_text(entries.get("path", ""), "path"))
        for key, value in entries.items():
            if split_named(key) or (split is not None and key == str(split).lower()):
                paths = value if isinstance(value, list) else [value]
                config.splits[key] = [_text(each, key) for each in paths]
        _read_classes(entries, config)
        _read_keypoints(entries, config)
    return config


def _parse_darknet(text: str) -> dict[str, Any]:
    pairs = (line.partition("#")[0].partition("=") for line in text.split("\n"))
    return {key.strip(): value.strip() for key, equals, value in pairs if equals}


def _parse_yaml(text: str) -> dict[str, Any]:
    """Every value stays text, so that the classes "no" and "007" keep their names.

    An alias shares its anchor's value and is never copied, so no file expands.
    """
    import yaml

    # PyYAML refuses tabs, and text that is copied from a web page has no-break spaces.
    text = text.replace("\t", "  ").replace("\xa0", " ")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST_YAML:
                line = event.start_mark.line + 1
                raise DecodeError(f"line {line}: it is nested more than {_DEEPEST_YAML} deep.")
        documents = [each for each in yaml.load_all(text, yaml.BaseLoader) if each]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        advice = " Put a path with backslashes in single quotes." * ("escape" in str(error))
        line = mark.line + 1 if mark else 1
        raise DecodeError(f"line {line}: the YAML is damaged: {error.problem}.{advice}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise DecodeError(f"line {line}: it holds a control character.") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise DecodeError("it should hold one mapping, with keys such as train, val and names.")
    return documents[0]


def _read_classes(entries: dict[str, Any], config: YoloConfig) -> None:
    count = entries.get("nc", entries.get("classes"))
    names = entries.get("names", count if isinstance(count, (list, dict)) else [])
    if isinstance(count, str):
        config.class_count = _whole(count, "nc")
    if isinstance(names, dict):
        numbered = {_whole(key, "each key of names"): value for key, value in names.items()}
        names = [numbered.get(i, str(i)) for i in range(max(numbered) + 1)]
    if isinstance(names, list):
        config.names = [_text(name, "names") for name in names]
    elif re.search(r"\.(names|txt|labels|list)$", names, re.IGNORECASE):
        config.names_file = names
    else:
        config.names = [name.strip() for name in names.split(",")]
    if config.names and config.class_count not in (None, len(config.names)):
        raise DecodeError(f"nc is {config.class_count}, but names has {len(config.names)}.")


def _read_keypoints(entries: dict[str, Any], config: YoloConfig) -> None:
    config.kpt_shape = _wholes(entries.get("kpt_shape", []), "kpt_shape")
    if not config.kpt_shape:
        return
    if len(config.kpt_shape) != 2 or config.kpt_shape[1] not in (2, 3):
        raise DecodeError("kpt_shape must be the number of keypoints, and 2 or 3.")
    order = _wholes(entries.get("flip_idx", []), "flip_idx")
    swaps = all(other < len(order) and order[other] == i for i, other in enumerate(order))
    if order and (len(order) != config.kpt_shape[0] or not swaps):
        raise DecodeError(
            f"flip_idx must give each of the {config.kpt_shape[0]} keypoints the one that it swaps "
            "with in a mirror, or itself."
        )
    config.flip_pairs = [[i, other] for i, other in enumerate(order) if i < other]


def _is_nothing(value: Any) -> bool:
    return value.lower() in _NOTHING if isinstance(value, str) else not value


def _text(value: Any, key: str) -> str:
    if not isinstance(value, str):
        raise DecodeError(f"{key} must hold text, and not a list or a mapping.")
    return value.strip()


def _whole(value: Any, key: str) -> int:
    found = re.fullmatch(r"0*([0-9]{1,7})(\.0*)?", _text(value, key))
    if not found or int(found[1]) > _MOST_CLASSES:
        raise DecodeError(
            f"{key} must be a whole number up to {_MOST_CLASSES:,}; got {value!r:.40}."
        )
    return int(found[1])


def _wholes(values: Any, key: str) -> list[int]:
    items = re.findall(r"[^\s,()]+", values) if isinstance(values, str) else values
    return [_whole(item, key) for item in items]
