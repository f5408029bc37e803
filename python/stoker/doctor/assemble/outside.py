"""Builds a rank from stack samples that were taken outside its process. It has no steps."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from stoker.doctor.assemble.flow import lines_without_gradients
from stoker.doctor.assemble.options import find_options
from stoker.doctor.assemble.samples import FrameTable, with_flow
from stoker.doctor.probe.origins import origin
from stoker.doctor.probe.timeline import NO_GRADIENTS, TRAINING
from stoker.doctor.record import Loader, Rank, Sample
from stoker.doctor.verdict import stacks

_FRAMEWORKS = ("torch", "tensorflow", "jax")


class OutsideSample(NamedTuple):
    role: str  # main (the training thread), thread or worker
    stack: tuple[tuple[str, str, int], ...]  # each frame's path, function and line, outermost first
    seconds: float
    running: float
    trains: bool = False  # it is in a call of a compiled JAX function that takes gradients


def _origin(path: str) -> tuple[str, str]:
    """The job may run another Python than this one, with its standard library elsewhere."""
    package, file = origin(path)
    _, found, inner = path.rpartition("/lib/python3.")
    return ("python", inner.partition("/")[2]) if found and not package else (package, file)


def rank_from_samples(
    samples: Iterable[OutsideSample], seconds: float, device: str = "cpu"
) -> Rank:
    table = FrameTable()
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.role, sample.stack].append(sample)
    numbered = {key: table.number((*_origin(f[0]), *f) for f in key[1]) for key in groups}
    frames, summed, loaders = table.frames, [], set()
    for key, group in groups.items():
        role, stack = key[0], tuple(frames[index] for index in numbered[key])
        state = ""
        if role == "main":
            state = NO_GRADIENTS if _is_without_gradients(stack, table.paths) else ""
            state = TRAINING if group[0].trains else state
            loaders.add(kind := "" if state else stacks.loader_kind(stack))
            role = "fetch" if kind else "loop"
        wall, running = sum(s.seconds for s in group), sum(s.running for s in group)
        if stack:
            summed.append(Sample(role, "steps", numbered[key], len(group), wall, running, 0, state))
    packages = {frames[index].package for s in summed if s.role == "loop" for index in s.stack}
    packages = {"jax"} if any(sample.state == TRAINING for sample in summed) else packages
    kind = min(filter(None, loaders), default="")
    workers = round(sum(s.seconds for s in summed if _is_worker(s, frames)) / max(seconds, 1e-9))
    rank = Rank(
        framework=next((name for name in _FRAMEWORKS if name in packages), ""),
        device=device,
        loader=Loader(kind, workers, repeats_in_workers=_is_stream(frames)) if kind else None,
        frames=frames,
        samples=tuple(summed),
        training_calls=tuple(sample.stack for sample in summed if sample.state == TRAINING),
    )
    options = find_options(table.paths, {frame.where for frame in frames}, ())
    return with_flow(dataclasses.replace(rank, options=options), table)


def _is_without_gradients(stack: stacks.Stack, paths: dict[str, str]) -> bool:
    return stacks.is_in_evaluation_api(stack) or any(
        frame.line in lines_without_gradients(paths[frame.file])
        if frame.is_users
        else frame.function == "decorate_context"  # as `@torch.no_grad()` makes
        for frame in stack
    )


def _is_worker(sample: Sample, frames: stacks.Stack) -> bool:
    return sample.role == "worker" and any(
        frames[index].file == "torch/utils/data/_utils/worker.py" for index in sample.stack
    )


def _is_stream(frames: stacks.Stack) -> bool:
    """From outside it cannot be seen whether an IterableDataset splits its work."""
    return any(f.file == "torch/utils/data/_utils/fetch.py" and "next" in f.calls for f in frames)
