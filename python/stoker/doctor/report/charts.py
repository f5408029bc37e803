"""Line charts as inline SVG, so that the page needs no script and no network."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT = 440, 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 16, 10, 40


class Labels(NamedTuple):
    title: str
    unit: str  # of the y axis
    hint: str  # how to read the chart


class Series(NamedTuple):
    name: str
    colour: str  # a class of the style sheet
    points: Sequence[tuple[float, float]]


def _ticks(low: float, high: float) -> list[float]:
    """Round values from at or below `low` to at or above `high`."""
    span = max(high - low, 1e-9)
    power = 10.0 ** math.floor(math.log10(span / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= span)
    return [i * step for i in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


def line_chart(
    labels: Labels, series: Sequence[Series], span: tuple[float, float], top: float = 0
) -> str:
    """The x axis is in seconds, and the y axis runs from zero to at least `top`."""
    series = [line for line in series if line.points]
    if not series:
        return ""
    levels = _ticks(0, max(top, *(y for line in series for _, y in line.points)) or 1)
    start, end = span

    def x_of(time: float) -> float:
        share = min(1.0, max(0.0, (time - start) / max(end - start, 1e-9)))
        return _LEFT + share * (_WIDTH - _LEFT - _RIGHT)

    def y_of(value: float) -> float:
        return _HEIGHT - _BOTTOM - value / levels[-1] * (_HEIGHT - _TOP - _BOTTOM)

    marks = []
    for level in levels:
        y = y_of(level)
        marks.append(f'<line x1="{_LEFT}" x2="{_WIDTH - _RIGHT}" y1="{y:.1f}" y2="{y:.1f}"/>')
        marks.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{level:,.6g}</text>')
    marks += [
        f'<text x="{x_of(time):.1f}" y="{_HEIGHT - 24}" text-anchor="middle">{time:,.6g}</text>'
        for time in _ticks(start, end)
        if start <= time <= end
    ]
    title, unit, hint = map(escape, labels)
    across, down = (_LEFT + _WIDTH - _RIGHT) // 2, (_TOP + _HEIGHT - _BOTTOM) // 2
    marks += [
        f'<text x="{across}" y="{_HEIGHT - 6}" text-anchor="middle">seconds since the start</text>',
        f'<text transform="translate(11 {down}) rotate(-90)" text-anchor="middle">{unit}</text>',
    ]
    for line in series:
        points = " ".join(f"{x_of(x):.1f},{y_of(y):.1f}" for x, y in line.points)
        points += f" {points}" * (len(line.points) == 1)  # drawn as a dot
        marks.append(f'<polyline class="{line.colour}" points="{points}"/>')
    keys = "".join(f'<span><i class="{s.colour}"></i>{escape(s.name)}</span>' for s in series)
    return (
        f'<figure><figcaption><b>{title}</b><div class="detail">{hint}</div></figcaption>'
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title}">'
        f'{"".join(marks)}</svg><p class="keys">{keys if len(series) > 1 else ""}</p></figure>'
    )
