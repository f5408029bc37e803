"""tf.data iterators. Their stages' times come from the counters that autotuning keeps anyway."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from ..origins import describe_function
from ..session import Session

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


def _calls_python(function: Any) -> bool:
    return any("PyFunc" in op.type for op in function.function.graph.get_operations())


def _name_functions(dataset: Any, stages: list[dict[str, Any]]) -> None:
    for verb, (names, classes) in _FUNCTION_STAGES.items():
        running = [stage for stage in stages if stage["name"].startswith(names)]
        for stage, group in zip(running, _function_groups(dataset, classes, len(running))):  # noqa: B905
            functions = [function for member in group for function in member._functions()]
            described = [describe_function(function._func) for function in functions]
            listed = ", ".join(name.removesuffix("()") for name, _ in described)
            stage["name"], stage["where"] = f"{verb}({listed})", described[0][1]
            if any(map(_calls_python, functions)):
                stage["kind"] = "python"
            elif stage["kind"] == "stage":
                stage["kind"] = verb


def _stages(model: Any) -> list[dict[str, Any]]:
    def subtree(key: int) -> Iterator[Any]:
        if key in model.nodes:
            yield model.nodes[key]
            for child in model.nodes[key].inputs:
                yield from subtree(child)

    stages = []
    node = model.nodes[model.output]
    while node.inputs and node.inputs[0] in model.nodes:
        node = model.nodes[node.inputs[0]]
        members = [node, *(inner for key in node.inputs[1:] for inner in subtree(key))]
        costliest = max(members, key=lambda member: member.processing_time)
        parallelism = [p.state_value for p in node.parameters if p.name == "parallelism"]
        stages.append(
            {
                "name": node.name,
                "kind": _SOURCE_STAGES.get(costliest.name, "stage"),
                "seconds": sum(member.processing_time for member in members) * 1e-9,
                "parallelism": max(1, int(parallelism[0])) if parallelism else 1,
            }
        )
    return stages


def _describe(iterator: Any) -> dict[str, Any]:
    tf = sys.modules["tensorflow"]
    if not hasattr(tf.data.experimental, "get_model_proto"):
        return {}
    try:
        model = tf.data.experimental.get_model_proto(iterator)
    except tf.errors.OpError:  # autotuning is off
        return {}
    if model.output not in model.nodes:
        return {}
    stages = _stages(model)
    _name_functions(iterator._dataset, stages)
    return {"batches": model.nodes[model.output].num_elements, "stages": stages[::-1]}


def hook_tf_data(session: Session, iterator_ops: Any) -> None:
    is_eager = iterator_ops.context.executing_eagerly

    def next_batch(original: Any, iterator: Any) -> Any:
        if not is_eager():
            return original(iterator)
        source = session.timeline.source_of(iterator, "tf.data", _describe)
        return session.timeline.fetch(source, "batch", original, iterator)

    for name in ("__next__", "get_next", "get_next_as_optional"):
        session.patches.wrap(iterator_ops.OwnedIterator, name, next_batch)
