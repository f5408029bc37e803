"""The machines of a merged run, in words."""

from __future__ import annotations

from stoker.doctor.formatting import counted, duration
from stoker.doctor.record import Node, Run
from stoker.doctor.verdict import Diagnosis

_MAX_LISTED = 8


def rank_list(numbers: tuple[int, ...]) -> str:
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"ranks {numbers[0]} to {numbers[-1]}"
    return f"rank{'s' * (len(numbers) != 1)} {', '.join(map(str, numbers))}"


def _describe(node: Node) -> str:
    text = (
        f"  {node.name}, {rank_list(node.ranks)}: waits {duration(node.wait_seconds)} for data in"
        f" each {duration(node.step_seconds)} step; uses {node.own_cores:.1f} of"
        f" {counted(node.machine.cores, 'core')}, and other processes {node.other_cores:.1f}."
    )
    return text + (f" It differs in {', '.join(node.differences)}." if node.differences else "")


def node_lines(run: Run, diagnosis: Diagnosis) -> list[str]:
    """Lines of evidence start with two spaces."""
    size = max((rank.world_size for rank in run.ranks), default=1)
    if not run.nodes and len(run.ranks) < size and run.ranks:
        return [
            f"This covers {len(run.ranks)} of the job's {size} ranks. To merge all of them into one"
            " report, give `stoker doctor --shared FOLDER` on every machine."
        ]
    if len(run.nodes) < 2:
        return []
    nodes = sorted(run.nodes, key=lambda node: diagnosis.slow_rank not in node.ranks)
    headline = f"None of the {len(nodes)} nodes holds the others up."
    if diagnosis.slow_rank in nodes[0].ranks:
        headline = f"The slow node is {nodes[0].name}: the others wait for its rank"
        headline += f" {diagnosis.slow_rank}."
    elif not diagnosis.measured_steps:
        headline = f"The {len(nodes)} nodes cannot be compared without timed steps."
    rest = [f"  The JSON file lists all {len(nodes)} nodes."] if len(nodes) > _MAX_LISTED else []
    return [headline, *map(_describe, nodes[:_MAX_LISTED]), *rest]
