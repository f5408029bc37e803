"""Reads what `probe.journal` wrote."""

from __future__ import annotations

import contextlib
import functools
import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(eq=False)
class Process:
    pid: int = 0
    parent: int = 0
    topics: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    @functools.cached_property
    def facts(self) -> dict[str, Any]:
        return dict(self.topics["fact"])

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        return dict(self.topics["setting"])


def read_journals(folder: Path) -> list[Process]:
    processes: list[Process] = []
    for path in sorted(folder.glob("*.jsonl")):
        process = Process()
        # A process that was killed leaves half a line.
        with path.open("rb") as lines, contextlib.suppress(ValueError):
            for line in lines:
                for topic, value in json.loads(line):
                    if topic == "process":  # more than once if it called exec
                        process = Process(*value)
                        processes.append(process)
                    else:
                        process.topics[topic].append(value)
    return processes
