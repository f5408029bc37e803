"""Decodes every sample, and finds what would spoil training or its evaluation."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from stoker import _core
from stoker._loader import Loadable
from stoker._tools.ray.cluster import Cluster
from stoker._tools.video.examination import inspect_videos, summarise
from stoker._tools.video.files import has_videos, whole_videos
from stoker._values import composed


class Inspection:
    """The result of decoding every sample of one source."""

    def __init__(
        self, name: str, pipeline: Loadable, threads: int | None, cluster: Cluster | None
    ) -> None:
        self.name = _core.hide_secrets(_core.printable_address(name))
        if has_videos(pipeline):
            pipeline = whole_videos(pipeline)
        self._core = pipeline._then("survey")._core
        if cluster is None:
            found = _inspect(pipeline, threads or _core.default_thread_count())
        else:
            size = len(pipeline) if has_videos(pipeline) else pipeline._info.source_size
            parts = cluster.ranges(size)
            found = _joined(cluster.map(_inspect_part, pipeline, parts, "Checking parts"))
        self.classes: list[str] = found["classes"]
        self.errors: dict[int, str] = dict(found["errors"])
        self._found = found
        self.rows_by_digest: dict[int, list[int]] = defaultdict(list)
        for row, digest in enumerate(found["digest"].tolist()):
            if row not in self.errors:
                self.rows_by_digest[digest].append(row)

    def path(self, row: int) -> str:
        return str(_core.sample_name(self._core, row))

    def label(self, row: int) -> str | None:
        label = int(self._found["label"][row])
        if label < 0:
            return None
        return self.classes[label] if label < len(self.classes) else str(label)

    def _objects_by_class(self) -> dict[str, int]:
        """Leaves out the names that only hold the place of an unused label."""
        counts: Counter[str] = Counter()
        for name, count in zip(self.classes, self._found["objects"].tolist(), strict=False):
            if count or name not in ("background", "N/A"):
                counts[name] += count
        return dict(counts)

    def summary(self) -> dict[str, Any]:
        good = [row for rows in self.rows_by_digest.values() for row in rows]
        copies = [rows for rows in self.rows_by_digest.values() if len(rows) > 1]
        counts = Counter(label for label in map(self.label, good) if label is not None)
        objects = _core.object_counts(self._core)
        return {
            "source": self.name,
            "samples": len(good) + len(self.errors),
            "bad": [{"path": self.path(row), "error": text} for row, text in self.errors.items()],
            "duplicates": [[self.path(row) for row in rows] for rows in copies],
            "label_conflicts": [
                [self.path(row) for row in rows]
                for rows in copies
                if len(set(map(self.label, rows)) - {None}) > 1
            ],
            "classes": dict.fromkeys(self.classes, 0) | counts if counts else {},
            "unlabelled": int(self._found["is_unlabelled"][good].sum()),
            **({"objects": by_class} if (by_class := self._objects_by_class()) else {}),
            **({"dropped_objects": len(objects["dropped"])} if objects else {}),
            "sizes": {side: _spread(self._found[side][good]) for side in ("width", "height")},
            **({"videos": self._videos(sorted(good))} if good and "videos" in self._found else {}),
        }

    def _videos(self, rows: list[int]) -> dict[str, Any]:
        facts = self._found["videos"]
        short = [self.path(row) for row in rows if facts[row]["is_short"]]
        return summarise([facts[row] for row in rows]) | {"too_short": short}


def _inspect(pipeline: Loadable, threads: int) -> Any:
    surveyed = pipeline._then("survey")
    if has_videos(pipeline):
        return inspect_videos(surveyed, threads)
    return _core.inspect_samples(surveyed._core, threads)


def _inspect_part(pipeline: Loadable, numbers: range) -> Any:
    return _inspect(pipeline.filter(np.arange(numbers.start, numbers.stop)), 1)


def _joined(parts: list[Any]) -> Any:
    columns = parts[0].keys() - {"errors", "classes", "objects"}
    found: dict[str, Any] = {n: np.concatenate([part[n] for part in parts]) for n in columns}
    found["classes"], found["errors"], first = parts[0]["classes"], [], 0
    found["objects"] = sum(part["objects"] for part in parts)
    for part in parts:
        found["errors"] += [(first + row, text) for row, text in part["errors"]]
        first += len(part["digest"])
    return found


def _spread(values: Any) -> dict[str, int] | None:
    if not values.any():
        return None
    return {"min": int(values.min()), "median": int(np.median(values)), "max": int(values.max())}


def check(
    sources: Sequence[tuple[str, Loadable]],
    threads: int | None = None,
    cluster: Cluster | None = None,
) -> dict[str, Any]:
    """With two sources, it also finds samples in both, and labels that mean different things."""
    inspections = [Inspection(name, pipeline, threads, cluster) for name, pipeline in sources]
    report: dict[str, Any] = {"sources": [each.summary() for each in inspections]}
    report["leaks"], report["label_mismatches"] = [], []
    if len(inspections) == 2:
        report["leaks"], report["label_mismatches"] = _compare(*inspections)
    faults = [each[kind] for each in report["sources"] for kind in ("bad", "label_conflicts")]
    report["faults"] = sum(map(len, [*faults, report["leaks"], report["label_mismatches"]]))
    return report


def _compare(first: Inspection, second: Inspection) -> tuple[list[list[str]], list[str]]:
    leaks, mismatches = [], []
    firsts, seconds = ([composed(name) for name in each.classes] for each in (first, second))
    numbers = {name: number for number, name in enumerate(firsts)}
    for number, name in enumerate(seconds if numbers else ()):
        if name not in numbers:
            mismatches.append(f"{name!r} is a class in {second.name} but not in {first.name}")
        elif firsts[number : number + 1] != [name]:
            mismatches.append(
                f"{name!r} is label {numbers[name]} in {first.name} but {number} in {second.name}; "
                "pass classes= to align them"
            )
    for digest, rows in second.rows_by_digest.items():
        for original in first.rows_by_digest.get(digest, [])[:1]:
            leaks += [[first.path(original), second.path(row)] for row in rows]
            labels = first.label(original), second.label(rows[0])
            if labels[0] and labels[1] and composed(labels[0]) != composed(labels[1]):
                mismatches.append(
                    f"{first.path(original)} is {labels[0]!r}, but its copy {second.path(rows[0])} "
                    f"is {labels[1]!r}"
                )
    return leaks, mismatches
