"""Merges the records that several machines made of one job. This is a pure function of them."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence

from stoker._errors import ArgumentError
from stoker.doctor.record import Node, Rank, Run
from stoker.doctor.report.nodes import rank_list
from stoker.doctor.verdict import diagnose
from stoker.doctor.verdict.measures import Measures

_MAX_DIFFERENCES = 4
_DIFFERS_BY_DESIGN = ("CUDA_VISIBLE", "dataset.")  # each rank has its own GPU and share of the data


def missing_ranks(runs: Sequence[Run]) -> tuple[int, ...]:
    ranks = [rank for run in runs for rank in run.ranks]
    size = min(1 << 20, max((rank.world_size for rank in ranks), default=0))
    return tuple(sorted({*range(size)} - {rank.number for rank in ranks})) if size > 1 else ()


def _node_name(rank: Rank) -> str:
    host = rank.host or "an unnamed machine"
    return host if rank.node is None else f"{host} (node {rank.node})"


def _facts(run: Run) -> dict[str, object]:
    machine = run.machine
    facts = {"processor": machine.processor, "GPUs": " ".join(machine.gpus), "cores": machine.cores}
    settings = {k: v for k, v in run.settings.items() if not k.startswith(_DIFFERS_BY_DESIGN)}
    return {**facts, **settings, **run.versions}


def _differences(run: Run, others: Sequence[Run]) -> tuple[str, ...]:
    found, theirs = [], [_facts(other) for other in others]
    for name, value in _facts(run).items():
        counts = Counter(facts[name] for facts in theirs if name in facts)
        for usual, count in counts.most_common(1):
            if count > counts[value]:
                found.append(f"{name} ({value}, not {usual})")
    return tuple(found[:_MAX_DIFFERENCES])


def _node(name: str, runs: Sequence[Run], others: Sequence[Run]) -> Node:
    """A node has several records when `srun` starts one doctor for each rank."""
    ranks = tuple(rank for run in runs for rank in run.ranks)
    diagnosis = diagnose(dataclasses.replace(runs[0], ranks=ranks))
    measures = [Measures(run, run.ranks[0]) for run in runs]
    own = max(0.0, sum(item.own_cores for item in measures))
    return Node(
        name=name,
        ranks=tuple(sorted(rank.number for rank in ranks)),
        machine=runs[0].machine,
        step_seconds=diagnosis.step_seconds,
        wait_seconds=diagnosis.wait_share * diagnosis.step_seconds,
        own_cores=own,
        other_cores=max(0.0, measures[0].own_cores + measures[0].other_cores - own),
        differences=_differences(runs[0], others),
    )


def merge(runs: Sequence[Run]) -> Run:
    """Returns one run with every rank, and the readings of the machine whose rank is diagnosed."""
    runs = sorted((run for run in runs if run.ranks), key=lambda run: run.ranks[0].number)
    if not runs:
        raise ArgumentError("none of these records has a training process in it.")
    ranks = sorted((rank for run in runs for rank in run.ranks), key=lambda rank: rank.number)
    number, count = Counter(rank.number for rank in ranks).most_common(1)[0]
    if count > 1:
        raise ArgumentError(
            f"{count} records have a rank {number}, so they are not parts of one job. To compare"
            " two runs, use `stoker compare`."
        )
    by_node: defaultdict[str, list[Run]] = defaultdict(list)
    for run in runs:
        by_node[_node_name(run.ranks[0])].append(run)
    nodes = [
        _node(name, own, [other[0] for other in by_node.values() if other is not own])
        for name, own in by_node.items()
    ]
    problems = [text for run in runs for text in run.problems]
    if missing := missing_ranks(runs):
        problems.append(f"There is no record of {rank_list(missing)}, which may be the slowest.")

    def seen_from(run: Run) -> Run:
        notes = tuple(dict.fromkeys(problems))
        return dataclasses.replace(run, ranks=tuple(ranks), nodes=tuple(nodes), problems=notes)

    diagnosed = diagnose(seen_from(runs[0])).rank
    holders = (run for run in runs if any(rank.number == diagnosed for rank in run.ranks))
    return seen_from(next(holders, runs[0]))
