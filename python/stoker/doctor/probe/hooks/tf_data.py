"""tf.data iterators. Their stages' times come from the counters that autotuning keeps anyway."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import Any

from ..clocks import now
from ..origins import USER, describe_function, origin
from ..session import Session
from ..sources import Source

# Stages that call a function: their names at run time, and their classes in Python.
_FUNCTION_STAGES = {
    "map": (("Map", "ParallelMap"), ("_MapDataset", "_ParallelMapDataset", "_MapAndBatchDataset")),
    "filter": (("Filter", "ParallelFilter"), ("_FilterDataset",)),
    "interleave": (
        ("Interleave", "ParallelInterleave", "FlatMap"),
        ("_InterleaveDataset", "_ParallelInterleaveDataset", "_FlatMapDataset"),
    ),
}
_SOURCE_STAGES = {"Generator": "python", "TFRecord": "read", "TextLine": "read"}
_AUTOTUNE = -1
_WARM_UP_CALLS = 2
# tf.data does not time single operations, so the likeliest is named. The costliest kinds are first.
_COSTLY_OPERATIONS = (
    *("PyFunc", "Decode(?!Raw)|EncodeJpeg", "ReadFile", "Projective|Conv|FFT|MatMul|While"),
    "Resize|Adjust|Parse|Regex|String",
)


def _datasets(dataset: Any) -> Iterator[Any]:
    """Yields the stages from the last to the source, following each one's first input."""
    while dataset is not None:
        yield dataset
        dataset = next(iter(dataset._inputs()), None)


def _function_groups(dataset: Any, classes: tuple[str, ...], wanted: int) -> list[list[Any]]:
    """Groups the Python stages into `wanted` runtime stages, since TensorFlow may fuse them."""
    groups: list[list[Any]] = []
    stages = list(_datasets(dataset))
    surplus = sum(type(stage).__name__ in classes for stage in stages) - wanted
    can_fuse = False
    for stage in stages:
        if type(stage).__name__ not in classes:
            can_fuse = False
            continue
        is_fusible = int(getattr(stage, "_num_parallel_calls", 0)) == _AUTOTUNE
        if surplus > 0 and can_fuse and is_fusible:
            groups[-1].insert(0, stage)
            surplus -= 1
        else:
            groups.append([stage])
        can_fuse = is_fusible
    return groups if len(groups) == wanted else []


def _operations(dataset: Any) -> list[Any]:
    return [op for item in dataset._functions() for op in item.function.graph.get_operations()]


def _costliest(operations: list[Any]) -> Any:
    found = (op for kind in _COSTLY_OPERATIONS for op in operations if re.search(kind, op.type))
    return next(found, None)


def _users_line(operation: Any) -> str:
    places = [(origin(frame.filename), frame.lineno) for frame in operation.traceback or ()]
    return next((f"{file}:{line}" for (package, file), line in places[::-1] if package == USER), "")


def _is_random(dataset: Any) -> bool:
    """Whether this stage or an earlier one draws random numbers, or may in Python."""
    operations = (op for stage in _datasets(dataset) for op in _operations(stage))
    return any(re.search("Random|PyFunc|SampleDistorted|Multinomial", op.type) for op in operations)


def _name_functions(dataset: Any, stages: list[dict[str, Any]]) -> None:
    for verb, (names, classes) in _FUNCTION_STAGES.items():
        running = [stage for stage in stages if stage["name"].startswith(names)]
        for stage, group in zip(running, _function_groups(dataset, classes, len(running))):  # noqa: B905
            functions = [function for member in group for function in member._functions()]
            described = [describe_function(function._func) for function in functions]
            listed = ", ".join(name.removesuffix("()") for name, _ in described)
            stage["name"], stage["where"] = f"{verb}({listed})", described[0][1]
            if listed.startswith("_from_generator."):
                stage["name"] = "from_generator()"
            stage["is_random"] = _is_random(group[-1])
            if costliest := _costliest([op for member in group for op in _operations(member)]):
                stage["operation"] = costliest.type
                stage["where"] = _users_line(costliest) or stage["where"]
            if "PyFunc" in stage.get("operation", ""):
                stage["kind"] = "python"
            elif stage["kind"] == "stage":
                stage["kind"] = verb


def _stages(model: Any) -> tuple[list[dict[str, Any]], float]:
    """Also returns the share of the batches so far that the innermost stages' counters cover.

    Each pass of a `repeat()` starts new counters under it, which are scaled up to all the passes.
    """

    def subtree(key: int) -> Iterator[Any]:
        if key in model.nodes:
            yield model.nodes[key]
            for child in model.nodes[key].inputs:
                yield from subtree(child)

    stages, coverage = [], 1.0
    node = model.nodes[model.output]
    while node.inputs and node.inputs[0] in model.nodes:
        parent, node = node, model.nodes[node.inputs[0]]
        if parent.name.endswith("Repeat") and parent.num_elements > node.num_elements:
            coverage *= max(0.5, node.num_elements) / parent.num_elements
        members = [node, *(inner for key in node.inputs[1:] for inner in subtree(key))]
        costliest = max(members, key=lambda member: member.processing_time)
        parallelism = [p.state_value for p in node.parameters if p.name == "parallelism"]
        stages.append(
            {
                "name": node.name,
                "kind": _SOURCE_STAGES.get(costliest.name, "stage"),
                "seconds": sum(member.processing_time for member in members) * 1e-9 / coverage,
                "parallelism": max(1, int(parallelism[0])) if parallelism else 1,
            }
        )
    return stages, coverage * (not node.name.endswith("Repeat"))


def _model(iterator: Any) -> Any:
    tf = sys.modules["tensorflow"]
    if not hasattr(tf.data.experimental, "get_model_proto"):
        return None
    try:
        model = tf.data.experimental.get_model_proto(iterator)
    except tf.errors.OpError:  # autotuning is off
        return None
    return model if model.output in model.nodes else None


def _describe(iterator: Any) -> dict[str, Any]:
    if (model := _model(iterator)) is None:
        return {}
    stages, coverage = _stages(model)
    _name_functions(iterator._dataset, stages)
    batches = model.nodes[model.output].num_elements
    return {"batches": batches, "stages": stages[::-1], "evidence": batches * coverage}


class GraphFetches:
    """Measures the waits of a `tf.function` that takes its batches from an iterator itself.

    No Python runs around those fetches, but tf.data keeps the last 100 gaps between them. The rest
    of the time was spent waiting. For stretches of calls, it journals the seconds, the seconds
    waiting, and the batches for each call.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._last: tuple[Source | None, float, int] = None, 0.0, 0
        self._calls = 0
        self.after_call = session.journal.guarded("the waits for tf.data", self._after_call)

    def _after_call(self, iterator: Any) -> None:
        journal = self._session.journal
        source = self._session.timeline.source_of(iterator, "tf.data", _describe)
        source.fetches += 1
        if source.fetches < source.next_description or (model := _model(iterator)) is None:
            return
        time, count = now(), model.nodes[model.output].num_elements
        (before, start, earlier), self._last = self._last, (source, time, count)
        gaps = [*getattr(model, "gap_times", ())]
        if (
            before is source
            and source.fetches > _WARM_UP_CALLS
            and 0 < count - earlier <= len(gaps)
        ):
            busy = sum(gaps[earlier - count :]) * 1e-6
            batches = (count - earlier) / (source.fetches - self._calls)
            journal.add("graph_wait", (time - start, time - start - busy, batches))
        self._calls = source.fetches
        if not source.is_used:
            source.is_used = True
            journal.add("used", source.serial)
        source.describe(journal)


def hook_tf_data(session: Session, iterator_ops: Any) -> None:
    is_eager = iterator_ops.context.executing_eagerly
    last: list[Source | None] = [None]  # cheaper than looking it up

    def next_batch(original: Any, iterator: Any) -> Any:
        if not is_eager():
            return original(iterator)
        if (source := last[0]) is None or source.owner() is not iterator:
            source = last[0] = session.timeline.source_of(iterator, "tf.data", _describe)
        return session.timeline.fetch(source, "batch", original, iterator)

    for name in ("__next__", "get_next", "get_next_as_optional"):
        session.patches.wrap(iterator_ops.OwnedIterator, name, next_batch)
