"""Reads what `probe.journal` wrote."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stoker.doctor.probe.streak import unpacked


@dataclass(eq=False)
class Process:
    pid: int = 0
    parent: int = 0
    topics: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    @property
    def facts(self) -> dict[str, Any]:
        return dict(self.topics["fact"])

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.topics["setting"])


class JournalReader:
    """Reads a folder's journals, and on later calls only what they have gained."""

    def __init__(self, folder: Path) -> None:
        self.processes: list[Process] = []
        self._folder = folder
        self._positions: dict[Path, tuple[int, Process]] = {}

    def read(self) -> list[Process]:
        for path in sorted(self._folder.glob("*.jsonl")):
            position, process = self._positions.get(path, (0, Process()))
            # A process that was killed, or is still writing, leaves half a line.
            with contextlib.suppress(ValueError, FileNotFoundError), path.open("rb") as lines:
                lines.seek(position)
                for line in itertools.takewhile(lambda line: line.endswith(b"\n"), lines):
                    for topic, value in json.loads(line):
                        if topic == "process":  # more than once if it called exec
                            process = Process(*value)
                            self.processes.append(process)
                        elif topic == "streak":
                            process.topics["step"] += unpacked(value)
                        else:
                            process.topics[topic].append(value)
                    position += len(line)
            self._positions[path] = position, process
        return self.processes


def read_journals(folder: Path) -> list[Process]:
    return JournalReader(folder).read()
