"""Turns the journals of a run's processes into its record."""

from __future__ import annotations

import dataclasses
import datetime
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stoker.doctor.assemble.journals import Process, read_journals
from stoker.doctor.assemble.options import find_options
from stoker.doctor.assemble.samples import FrameTable, with_samples
from stoker.doctor.assemble.secrets import command_without_secrets, text_without_secrets
from stoker.doctor.assemble.steps import build_steps, graph_waits
from stoker.doctor.assemble.trends import build_holders, build_switches
from stoker.doctor.probe.sources import SECRET
from stoker.doctor.record import (
    Loader,
    Machine,
    Memory,
    Rank,
    Reading,
    Run,
    Setting,
    Site,
    Stage,
    ThreadTrial,
    Videos,
)

# Where loaders are nested, the one that the user chose and can change comes first.
_LOADER_KINDS = ("stoker", "DataLoader", "PyDataset", "generator", "arrays", "tf.data", "iterable")


def assemble(
    folder: Path,
    command: Sequence[str],
    span: tuple[float, float],
    ending: str,
    machine: Machine,
    readings: tuple[Reading, ...],
) -> Run:
    return build_run(read_journals(folder), command, span, ending, machine, readings)


def build_run(
    processes: list[Process],
    command: Sequence[str],
    span: tuple[float, float],
    ending: str,
    machine: Machine,
    readings: tuple[Reading, ...],
) -> Run:
    trainers = _trainers(processes)
    ranks = [
        _rank(trainer, _descendants(trainer, processes, trainers), place, span, command)
        for place, trainer in enumerate(trainers)
    ]
    ranks = [
        dataclasses.replace(rank, **trainer.facts.get("placement", {}))
        for rank, trainer in zip(ranks, trainers, strict=True)
    ]
    lead = trainers[0] if trainers else Process()
    for reason in ("stopped", "full"):
        if ending == "finished" and any(reason in process.facts for process in processes):
            ending = reason
    settings = {**lead.settings, **_loader_descriptions(lead)[-1].get("settings", {})}
    problems = (text for process in processes for text in process.topics["problem"])
    return Run(
        command=command_without_secrets(command),
        date=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        seconds=span[1] - span[0],
        ending=ending,
        machine=dataclasses.replace(machine, cpus=_cpus(machine, trainers)),
        versions=lead.facts.get("versions", {}),
        settings={
            name: _storable(value) for name, value in settings.items() if not SECRET.search(name)
        },
        ranks=tuple(sorted(ranks, key=lambda rank: rank.number)),
        readings=readings,
        problems=tuple(dict.fromkeys(map(text_without_secrets, problems))),
        videos=Videos(**lead.facts["videos"]) if "videos" in lead.facts else None,
    )


def _storable(value: Any) -> Setting:
    if isinstance(value, int | float):
        return value if abs(value) < 1e18 else str(value)  # also infinity and NaN
    return value if value is None else text_without_secrets(str(value))


def _cpus(machine: Machine, trainers: list[Process]) -> int:
    """The script may have confined itself to fewer CPUs than the doctor has."""
    return min(
        machine.cpus, sum(p.facts.get("cpus", machine.cpus) for p in trainers) or machine.cpus
    )


def _trainers(processes: list[Process]) -> list[Process]:
    """Workers can iterate loaders too, so processes that were seen to train come first."""
    stepping = [process for process in processes if process.topics["step"]]
    trained = [process for process in stepping if "steps_are_fetches" not in process.facts]
    pids = {process.pid for process in stepping}
    found = trained or [process for process in stepping if process.parent not in pids]
    return found or _likeliest_trainer(processes)


def _likeliest_trainer(processes: list[Process]) -> list[Process]:
    """Without steps, it is the outermost process that runs the user's code."""
    scripts = [p for p in processes if any(not frame[0] for frame in p.topics["frame"])]
    pids = {process.pid for process in scripts}
    outermost = [process for process in scripts if process.parent not in pids] or scripts
    return sorted(outermost, key=lambda process: len(process.topics["sample"]))[-1:]


def _descendants(root: Process, processes: list[Process], trainers: list[Process]) -> list[Process]:
    children = [p for p in processes if p.parent == root.pid and p not in trainers]
    return [*children, *(p for child in children for p in _descendants(child, processes, trainers))]


def _loader_descriptions(process: Process) -> list[dict[str, Any]]:
    """Returns the best recent description of each of the training loader's iterators, or [{}]."""
    used = set(process.topics["used"])
    described: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
    for serial, found in process.topics["source"]:
        if serial in used:
            described[serial].insert(0, found)
    best = [max(last[:4], key=_completeness) for last in described.values()]
    for kind in _LOADER_KINDS:
        if found := [item for item in best if item["kind"] == kind]:
            return found
    return [{}]


def _completeness(description: dict[str, Any]) -> tuple[int, float]:
    """tf.data drops a stage's counters when the stage has run out."""
    return len(description.get("stages", ())), description.get("evidence", 0)


def _loader(process: Process) -> Loader | None:
    descriptions = _loader_descriptions(process)
    last = descriptions[-1]
    if not last:
        return None
    timed = [item for item in descriptions if item.get("batches")]
    listed = [[stage["name"] for stage in item["stages"]] for item in reversed(timed)]
    names = max(listed or [[]], key=len)
    timed = [item for item in timed if [stage["name"] for stage in item["stages"]] == names]
    batches = sum(item["batches"] for item in timed)
    if waits := graph_waits(process):  # one call, which is a step, may take many batches
        batches /= waits[1]
    stages = []
    for versions in zip(*(item["stages"] for item in timed), strict=True):
        times = {name for name in ("seconds", "running") if name in versions[-1]}
        means = {name: sum(stage[name] for stage in versions) / batches for name in times}
        stages.append(Stage(**{**versions[-1], **means}))
    names = ["workers", "collate", "repeats_in_workers", "is_drop_in"]
    return Loader(last["kind"], stages=tuple(stages), **{n: last[n] for n in names if n in last})


def _batch_size(process: Process) -> int | None:
    stated = _loader_descriptions(process)[-1].get("settings", {}).get("batch_size")
    seen = (shape[0] for _, shapes in process.topics["shapes"] for shape in shapes if shape)
    is_own = "batch_size" in process.facts and not _loader_descriptions(process)[-1]
    size = process.facts["batch_size"] if is_own else stated or next(seen, None)
    return size if isinstance(size, int) else None


def _rank(
    process: Process,
    workers: list[Process],
    place: int,
    span: tuple[float, float],
    command: Sequence[str],
) -> Rank:
    facts, loader = process.facts, _loader(process)
    steps = build_steps(process, span[0], loader.workers if loader else 0)
    layers = facts.get("layers", {})
    finished = facts.get("finished", span[1]) - span[0]
    rank = Rank(
        number=place,
        framework=facts.get("framework", ""),
        device=facts.get("device", "cpu"),
        gpu=facts.get("gpu", ""),
        batch_size=_batch_size(process),
        distinct_shapes=len(process.topics["shapes"]),
        loader=loader,
        steps=steps,
        tail=max(0.0, finished - steps[-1].start - steps[-1].seconds) if steps else 0.0,
        sites=tuple(
            Site(**{**site, "members": tuple(site["members"])}) for site in layers.get("sites", ())
        ),
        sites_are_complete=layers.get("is_complete", True),
        model_lines=tuple(f"{file}:{line}" for file, line in facts.get("model_lines", ())),
        unused_lines=tuple(f"{file}:{line}" for file, line in facts.get("unused_lines", ())),
        thread_trial=ThreadTrial(**facts["threads"]) if "threads" in facts else None,
        pinned_bytes_per_second=facts.get("pinned_bytes_per_second"),
        steps_are_fetches="steps_are_fetches" in facts,
        hidden_waits="" if graph_waits(process) else facts.get("waits_are_hidden", ""),
        memory=tuple(Memory(time - span[0], *sizes) for time, *sizes in process.topics["memory"]),
    )
    rank = with_samples(rank, table := FrameTable(), process, workers, span[0])
    paths = list(table.paths.values())
    return dataclasses.replace(
        rank,
        switches=build_switches(process, paths),
        holders=build_holders(process, paths),
        options=find_options(table.paths, {frame.where for frame in rank.frames}, command),
    )
