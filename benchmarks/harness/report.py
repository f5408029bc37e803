"""Turns results into Markdown tables and a chart."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Result = dict[str, Any]


def cpu_description() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def has_avx512() -> bool:
    return " avx512vl" in cpu_description()


def machine() -> str:
    found = re.search(r"model name\s*: (.*)", cpu_description())
    name = found[1] if found else platform.machine()
    vectors = " with AVX-512" if has_avx512() else ""
    return f"{name}{vectors}, {os.cpu_count()} CPUs, {platform.system()}"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def with_spread(figure: dict[str, float], unit: str = "") -> str:
    return f"{number(figure['median'])}{unit} ({number(figure['least'])}-{number(figure['most'])})"


def table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    lines = [header, ["-"] + ["-:"] * (len(header) - 1), *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def benchmark_markdown(result: Result) -> str:
    ran = [row for row in result["rows"] if "not_run" not in row]
    subjects = [row["label"] for row in ran if row["subject"]]
    unit = result["unit"].capitalize()
    rows = [["", f"{unit} a CPU-second", f"{unit} a second", "Peak MB"]]
    rows[0] += [f"Speed-up of {subject}" for subject in subjects]
    for row in ran:
        ratios = row["ratios"]
        rows.append(
            [
                row["label"] + (f" ({row['note']})" if row["note"] else ""),
                number(row["per_cpu_second"]),
                number(row["per_second"]),
                f"{row['peak_memory_bytes'] / 1e6:,.0f}",
                *(with_spread(ratios[name], "x") if name in ratios else "" for name in subjects),
            ]
        )
    clock = "CPU-second" if result["clock"] == "cpu" else "second"
    notes = [
        f"Speed-ups are per {clock}: the median of {result['rounds']} rounds, and their range."
    ]
    if found := dict.fromkeys(row["versions"] for row in ran if row["versions"]):
        notes.append(f"Peers: {'; '.join(found)}.")
    notes += [
        f"{row['label']} was not run: {row['not_run']}" for row in result["rows"] if row not in ran
    ]
    return table(rows) + "\n\n" + "\n".join(f"- {note}" for note in notes)


def probe_markdown(result: Result) -> str:
    figures = [[label, with_spread(figure)] for label, figure in result["figures"].items()]
    return table([["", f"Median of {result['rounds']} (range)"], *figures])


def markdown(result: Result) -> str:
    body = benchmark_markdown(result) if "rows" in result else probe_markdown(result)
    where = f"{result['machine']}; {result['threads']} threads."
    return f"### {result['name']}\n\n{result['job']} Measured on {where}\n\n{body}\n"


def draw_chart(results: Sequence[Result], path: Path) -> None:
    """A panel of bars for each benchmark that is judged per CPU-second."""
    from matplotlib.figure import Figure

    benchmarks = [
        (result, rows)
        for result in results
        if result.get("clock") == "cpu"
        and (rows := [row for row in result["rows"] if "not_run" not in row])
    ]
    if not benchmarks:
        return
    heights = [len(rows) + 2 for _, rows in benchmarks]
    figure = Figure(figsize=(8, 0.26 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(benchmarks), squeeze=False, height_ratios=heights)[:, 0]
    for panel, (result, rows) in zip(panels, benchmarks, strict=True):
        rows.sort(key=lambda row: row["per_cpu_second"])
        rates = [row["per_cpu_second"] for row in rows]
        colours = ["#d9531e" if row["label"].startswith("stoker") else "#9aa5b1" for row in rows]
        bars = panel.barh([row["label"] for row in rows], rates, color=colours)
        panel.bar_label(bars, [number(rate) for rate in rates], padding=3, fontsize=9)
        panel.set_title(f"{result['name']}: {result['unit']} a CPU-second", loc="left", size=11)
        panel.set_xticks([])
        panel.margins(x=0.12)
        panel.tick_params(length=0, labelsize=9)
        panel.spines[:].set_visible(False)
    figure.savefig(path, dpi=120)
