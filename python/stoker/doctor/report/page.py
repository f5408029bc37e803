"""The report as one offline HTML file. Every name goes through `escape`, and there is no script."""

from __future__ import annotations

import importlib.resources
import re
import shlex
from collections.abc import Sequence
from html import escape
from itertools import zip_longest

from stoker.doctor.formatting import counted, duration, percent, placed
from stoker.doctor.record import Run
from stoker.doctor.report.nodes import node_lines, rank_list
from stoker.doctor.report.over_time import over_time
from stoker.doctor.report.proofs import proof_lines
from stoker.doctor.report.text import detail_lines, verdict_lines
from stoker.doctor.verdict import Cost, Diagnosis

# The colour of each part of a step, and what a newcomer needs to know about it.
_PHASES = {
    "model": ("model", "The forward pass, the backward pass and the optimizer: the useful work."),
    "waiting for data": ("wait", "The model had nothing to do until the next batch was ready."),
    "copying to the GPU": ("copy", "Moving batches from main memory to the GPU."),
    "compiling": ("compile", "Compiling the model again, usually for a new input shape."),
    "evaluation": ("evaluation", "Running the model without training it, as for validation."),
    "checkpoints": ("checkpoints", "Saving the model to files."),
    "callbacks and logging": ("callbacks", "Callbacks, progress bars, metrics and log files."),
    "garbage collection": ("collection", "Python searching for objects that it can free."),
    "training framework": ("framework", "The bookkeeping of Lightning, Trainer or Keras."),
    "other code": ("code", "The rest of your training loop. Its lines are listed below."),
    "unexplained": ("other", "Time that the doctor could not trace to any code."),
}
_VERDICT_COLOURS = {
    "input-bound": "wait",
    "model-bound": "model",
    "elsewhere": "code",
    "healthy": "callbacks",
}
_MAX_ROWS = 10
_SMALLEST_SHARE = 0.005


def _paragraph(line: str) -> str:
    html = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(line))
    html = re.sub(
        r"^(Cause|Try|Or|Also|Note|Measured|Not measured):", r"<strong>\1:</strong>", html
    )
    return f'<p class="evidence">{html}</p>' if line[:1] == " " else f"<p>{html}</p>"


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(map(_paragraph, lines))


def _section(title: str, explanation: str, body: str) -> str:
    introduction = f'<p class="detail">{escape(explanation)}</p>' if explanation else ""
    return f"<section><h2>{escape(title)}</h2>{introduction}{body}</section>" if body else ""


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]], bars: Sequence[str] = ()) -> str:
    """The first column is a name, and the others are numbers. Cells are already HTML."""

    def line(tag: str, cells: Sequence[str], bar: str) -> str:
        numbers = "".join(f'<{tag} class="number">{cell}</{tag}>' for cell in cells[1:])
        return f"<tr><{tag}>{cells[0]}</{tag}>{numbers}{bar}</tr>"

    head = line("th", heads, '<th class="bar"></th>' if bars else "")
    body = "".join(line("td", row, bar) for row, bar in zip_longest(rows, bars, fillvalue=""))
    return f'<div class="scroll"><table>{head}{body}</table></div>' if rows else ""


def _named(name: str, detail: str) -> str:
    return f'{escape(name)}<div class="detail">{escape(detail)}</div>'


def _time(seconds: float) -> str:
    return duration(seconds).replace("us", "&micro;s")


def _figures(cost: Cost, has_steps: bool) -> list[str]:
    return [*[_time(cost.seconds)] * has_steps, percent(cost.share)]


def _phases(diagnosis: Diagnosis) -> str:
    has_steps = diagnosis.measured_steps > 0
    segments, rows = [], []
    for phase in sorted(diagnosis.phases, key=lambda phase: -phase.share):
        if phase.share >= _SMALLEST_SHARE:
            colour, meaning = _PHASES.get(phase.name, ("other", ""))
            name = phase.name[:1].upper() + phase.name[1:]
            style = f"flex:{phase.share:.4f}"
            segments.append(f'<div class="{colour}" style="{style}" title="{escape(name)}"></div>')
            key = f'<i class="{colour}"></i>{_named(name, meaning)}'
            rows.append([key, *_figures(phase, has_steps)])
    heads = ["", *["Time per step"] * has_steps, "Share"]
    return f'<div class="split">{"".join(segments)}</div>{_table(heads, rows)}' if rows else ""


def _costs(diagnosis: Diagnosis, costs: Sequence[Cost], colour: str, heads: tuple[str, str]) -> str:
    has_steps = diagnosis.measured_steps > 0
    shown = [cost for cost in costs[:_MAX_ROWS] if cost.share >= _SMALLEST_SHARE]
    return _table(
        [heads[0], *["Time per step"] * has_steps, heads[1]],
        [[_named(placed(c.name, c.where), c.detail), *_figures(c, has_steps)] for c in shown],
        [
            f'<td class="bar {colour}"><div style="width:{percent(c.share)}"></div></td>'
            for c in shown
        ],
    )


def _nodes(run: Run, diagnosis: Diagnosis) -> str:
    rows = []
    for node in run.nodes if len(run.nodes) > 1 else ():
        name = node.name + (": the slow node" if diagnosis.slow_rank in node.ranks else "")
        rows.append(
            [
                _named(name, "; ".join([rank_list(node.ranks), *node.differences])),
                _time(node.step_seconds),
                _time(node.wait_seconds),
                f"{node.own_cores:.1f} of {node.machine.cores:g}",
                f"{node.other_cores:.1f}",
            ]
        )
    heads = ["Machine", "Time per step", "Waiting for data", "Cores used", "Cores used by others"]
    return _table(heads, rows)


def _configuration(run: Run) -> str:
    machine = run.machine
    facts = {
        "date": run.date,
        "processor": f"{machine.processor}, {counted(machine.cores, 'core')}",
        "GPUs": ", ".join(machine.gpus) or "none",
        **run.settings,
        **run.versions,
    }
    rows = (f"<tr><td>{escape(k)}</td><td>{escape(str(v))}</td></tr>" for k, v in facts.items())
    title = "Hardware, settings and versions"
    return f"<details><summary>{title}</summary><table>{''.join(rows)}</table></details>"


def render(run: Run, diagnosis: Diagnosis) -> str:
    style = importlib.resources.files(__package__).joinpath("page.css").read_text()
    summary = [*node_lines(run, diagnosis)[:1], *verdict_lines(diagnosis)]
    whole, basis = "the time", "No steps were timed, so these are shares of all the time watched."
    if diagnosis.measured_steps:
        whole = "the step"
        basis = (
            "A step is one update of the model's weights. This is the average of"
            f" {counted(diagnosis.measured_steps, 'step')}, which took"
            f" {duration(diagnosis.step_seconds)} each. Warm-up steps are left out."
        )
    share = f"Share of {whole}"
    body = (
        f'<p class="command">{escape(shlex.join(run.command))}</p>',
        f'<header class="{_VERDICT_COLOURS.get(diagnosis.verdict, "other")}">',
        f"<h1>{escape(diagnosis.headline)}</h1>{_paragraphs(summary)}</header>",
        _section(
            "Remedies that were tried",
            "The script was rerun with and without each remedy, in turn.",
            _paragraphs(proof_lines(run.proofs)),
        ),
        _section(
            "Machines",
            "All machines finish each step together, so the slowest sets the pace. The rest of this"
            f" page is about rank {diagnosis.rank}.",
            _nodes(run, diagnosis),
        ),
        _section("Where the time goes", basis, _phases(diagnosis)),
        _section("During the run", "", over_time(run, diagnosis)),
        _section(
            "Slowest parts of data loading",
            "Loading can run in the background, so this slows training only while the model waits"
            " for data.",
            _costs(diagnosis, diagnosis.loader_costs, "wait", ("Code", "Share of loading")),
        ),
        _section(
            "Slowest parts of the model",
            "Layers of the same kind are added up, with their forward and backward passes.",
            _costs(diagnosis, diagnosis.layer_costs, "model", ("Layer or function", share)),
        ),
        _section(
            "Slowest other code in the training loop",
            "This is neither the model nor data loading, and the model waits while it runs.",
            _costs(diagnosis, diagnosis.loop_costs, "code", ("Code", share)),
        ),
        _section("Other observations", "", _paragraphs(detail_lines(diagnosis))),
        _configuration(run),
    )
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>stoker doctor: {escape(diagnosis.verdict)}</title><style>{style}</style></head>\n"
        "<body>" + "\n".join(body) + "</body></html>\n"
    )


def render_embedded(run: Run, diagnosis: Diagnosis) -> str:
    """Puts the page in a frame, which isolates its styles from a notebook's."""
    page = escape(render(run, diagnosis))
    return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:640px;border:0"></iframe>'
