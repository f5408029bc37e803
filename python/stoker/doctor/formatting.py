"""Formats durations, shares and names for the reports."""

from __future__ import annotations


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.1f} s" if seconds < 100 else f"{seconds:,.0f} s"
    if seconds >= 0.001:
        return f"{seconds * 1e3:.1f} ms" if seconds < 0.00995 else f"{seconds * 1e3:.0f} ms"
    return f"{seconds * 1e6:.0f} us"


def percent(share: float) -> str:
    return f"{min(1.0, max(0.0, share)):.0%}"


def size(count: float) -> str:
    unit, name = next((u for u in ((1e9, "GB"), (1e6, "MB")) if count >= u[0]), (1e3, "KB"))
    return f"{count / unit:.1f} {name}" if count < 9.95 * unit else f"{count / unit:,.0f} {name}"


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio < 9.95 else f"{ratio:.0f}x"


def counted(number: float, noun: str) -> str:
    text = f"{number:,.0f}" if number >= 10 else f"{number:.1f}".removesuffix(".0")
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


def placed(name: str, where: str) -> str:
    return f"{name} at {where}" if where else name


def printable(text: str) -> str:
    """Escapes control characters, since names come from the user's files."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
