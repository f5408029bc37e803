"""The report as one offline HTML file. Every name goes through `escape`, and there is no script."""

from __future__ import annotations

import importlib.resources
import math
import shlex
from collections.abc import Callable, Sequence
from html import escape
from typing import TypeVar

from stoker.doctor.formatting import counted, duration, percent, placed
from stoker.doctor.record import Reading, Run
from stoker.doctor.report.charts import Series, line_chart
from stoker.doctor.report.text import detail_lines, verdict_lines
from stoker.doctor.verdict import Cost, Diagnosis

T = TypeVar("T")
_PHASE_COLOURS = {
    "waiting for data": "wait",
    "copying to the GPU": "copy",
    "compiling": "compile",
    "callbacks and logging": "callbacks",
    "model": "model",
}
_VERDICT_COLOURS = {"input-bound": "wait", "model-bound": "model", "healthy": "callbacks"}
_MAX_POINTS = 120
_MAX_ROWS = 10


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(
        f'<p class="evidence">{escape(line)}</p>' if line[:1] == " " else f"<p>{escape(line)}</p>"
        for line in lines
    )


def _section(title: str, body: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{body}</section>" if body else ""


def _phases(diagnosis: Diagnosis) -> str:
    bars, keys = [], []
    for phase in diagnosis.phases:
        if phase.share >= 0.005:
            colour = _PHASE_COLOURS.get(phase.name, "other")
            text = escape(f"{phase.name}: {duration(phase.seconds)}, {percent(phase.share)}")
            bars.append(
                f'<div class="{colour}" style="flex:{phase.share:.4f}" title="{text}"></div>'
            )
            keys.append(f'<span><i class="{colour}"></i>{text}</span>')
    html = f'<div class="split">{"".join(bars)}</div><p class="keys">{"".join(keys)}</p>'
    return html if bars else ""


def _groups(items: Sequence[T], most: int) -> list[Sequence[T]]:
    size = max(1, math.ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _charts(run: Run, diagnosis: Diagnosis) -> str:
    rank = next((rank for rank in run.ranks if rank.number == diagnosis.rank), None)
    steps = [step for step in rank.steps if not step.is_warm_up] if rank else []
    if rank is None or len(steps) < 2:
        return ""
    span = (steps[0].start, steps[-1].start + steps[-1].seconds)
    rates, waits = [], []
    for group in _groups(steps, min(_MAX_POINTS, max(2, len(steps) // 4))):
        seconds = max(1e-9, sum(step.seconds for step in group))
        middle = (group[0].start + group[-1].start + group[-1].seconds) / 2
        rates.append((middle, len(group) * (rank.batch_size or 1) / seconds))
        waits.append((middle, 100 * sum(step.wait for step in group) / seconds))
    readings = [r for r in run.readings if span[0] < r.end - r.seconds / 2 < span[1]]

    def over_time(figure: Callable[[Reading], float], most: float) -> list[tuple[float, float]]:
        points = []
        for group in _groups(readings, _MAX_POINTS):
            mean = sum(figure(r) * r.seconds for r in group) / sum(r.seconds for r in group)
            points.append((group[-1].end - group[-1].seconds / 2, min(most, max(0.0, mean))))
        return points

    def gpu(place: int, uuid: str) -> Series:
        points = over_time(lambda reading: 100 * reading.gpus.get(uuid, 0.0), 100)
        return Series(f"GPU {place}", "compile" if rank.gpu in (uuid, "") else "other", points)

    cpus = run.machine.cpus
    cpu = [
        Series("this run", "callbacks", over_time(lambda reading: reading.own, cpus)),
        Series("other processes", "other", over_time(lambda reading: reading.others, cpus)),
    ]
    gpus = [gpu(*pair) for pair in enumerate(readings[0].gpus)] if readings else []
    unit = "Examples" if rank.batch_size else "Steps"
    charts = (
        line_chart(f"{unit} a second", [Series("rate", "model", rates)], span),
        line_chart("Waiting for data, % of the step", [Series("wait", "wait", waits)], span, 100),
        line_chart("CPU, in cores", cpu, span, cpus),
        line_chart("GPU, % of the time busy", gpus, span, 100),
    )
    return f'<div class="charts">{"".join(charts)}</div>'


def _costs(costs: Sequence[Cost], colour: str, whole: str) -> str:
    rows = [
        f'<tr><td>{escape(placed(cost.name, cost.where))}<div class="detail">{escape(cost.detail)}'
        f'</div></td><td class="number">{duration(cost.seconds)}</td>'
        f'<td class="number">{percent(cost.share)}</td>'
        f'<td class="bar {colour}"><div style="width:{percent(cost.share)}"></div></td></tr>'
        for cost in costs[:_MAX_ROWS]
        if cost.share >= 0.005
    ]
    head = f'<th class="number">a step</th><th class="number">of {whole}</th>'
    return f"<table><tr><th></th>{head}<th></th></tr>{''.join(rows)}</table>" if rows else ""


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
    body = (
        f'<p class="command">{escape(shlex.join(run.command))}</p>',
        f'<header class="{_VERDICT_COLOURS.get(diagnosis.verdict, "other")}">',
        f"<h1>{escape(diagnosis.headline)}</h1>{_paragraphs(verdict_lines(diagnosis))}</header>",
        _section("Where a step goes", _phases(diagnosis)),
        _section("Over time", _charts(run, diagnosis)),
        _section("Costliest parts of the loader", _costs(diagnosis.loader_costs, "wait", "loader")),
        _section("Costliest layers", _costs(diagnosis.layer_costs, "model", "step")),
        _section("Other code in the loop", _costs(diagnosis.loop_costs, "other", "step")),
        _section("Around the steps", _paragraphs(detail_lines(diagnosis))),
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
