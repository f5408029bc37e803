from __future__ import annotations

import json
from typing import Annotated, Any

import typer

from stoker._cli import _options as options
from stoker._errors import ArgumentError
from stoker._tools.check import check
from stoker._tools.ray.cluster import connect
from stoker._tools.video.examination import describe_videos


def command(
    source: Annotated[str, typer.Argument(help=options.SOURCES)],
    other: Annotated[
        str | None, typer.Argument(help="A second source, such as the validation set.")
    ] = None,
    threads: options.Threads = None,
    ray: options.RayAddress = None,
    as_json: options.AsJson = False,
    split: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Of a data set that has splits. Give two to compare them."
        ),
    ] = None,
    color: options.Color = None,
    depth: options.Depth = None,
    bits: options.Bits = None,
    background: options.Background = None,
    frames: options.Frames = None,
    stride: options.Stride = None,
    fps: options.Fps = None,
) -> None:
    """Decode everything, and report bad files, duplicates, class balance and sizes.

    With two sources it also reports leaks and label mismatches. It exits with 1 on a fault:
    one of those, a bad file, or copies with different labels. Every frame of a video is decoded,
    and --frames, --stride and --fps say which clip it must be long enough for.
    """
    decode = options.image_options(color, depth, bits, background)
    decode |= options.clip_options(frames, stride, fps)
    names = [source] if other is None else [source, other]
    if len(names) * len(split or ()) > 2:
        raise ArgumentError("check compares at most two sources or splits.")
    sources = [
        (f"{name} ({each})" if each else name, options.open_pipeline(name, None, each, **decode))
        for name in names
        for each in split or (None,)
    ]
    with connect(ray) as cluster:
        report = check(sources, threads, cluster)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        lines = [line for summary in report["sources"] for line in _describe(summary)]
        lines += _listed("In both sources", [" = ".join(pair) for pair in report["leaks"]])
        lines += _listed("Label mismatches", report["label_mismatches"])
        lines.append(f"Faults: {report['faults']:,}." if report["faults"] else "No faults.")
        print("\n".join(map(_printable, lines)))
    if report["faults"]:
        raise SystemExit(1)


def _describe(summary: dict[str, Any]) -> list[str]:
    noun = "videos" if "videos" in summary else "samples"
    lines = [f"{summary['source']}: {summary['samples']:,} {noun}"]
    if counts := summary["classes"]:
        fewest, most = (choose(counts, key=counts.get) for choose in (min, max))
        span = f"from {counts[fewest]:,} samples ({fewest}) to {counts[most]:,} ({most})"
        balance = f"each of {counts[most]:,} samples" if fewest == most else span
        lines.append(f"  {len(counts):,} classes, {balance}")
    if objects := summary.get("objects"):
        fewest, most = (choose(objects, key=objects.get) for choose in (min, max))
        lines.append(
            f"  {sum(objects.values()):,} objects of {len(objects):,} classes, from "
            f"{objects[fewest]:,} ({fewest}) to {objects[most]:,} ({most})"
        )
    if summary["unlabelled"]:
        lines.append(f"  {summary['unlabelled']:,} unlabelled")
    for side, spread in summary["sizes"].items():
        if spread:
            lines.append(f"  {side} {spread['min']} to {spread['max']}, median {spread['median']}")
    if videos := summary.get("videos"):
        lines += [f"  {line}" for line in describe_videos(videos)]
        lines += _listed("Too short for a clip, so the last frame repeats", videos["too_short"])
    if dropped := summary.get("dropped_objects"):
        lines.append(f"  {dropped:,} object(s) dropped: the box is empty, missing or not finite")
    lines += _listed("Bad samples", [bad["error"] for bad in summary["bad"]])
    for title, kind in (("Duplicates", "duplicates"), ("Copies labelled apart", "label_conflicts")):
        lines += _listed(title, [" = ".join(paths) for paths in summary[kind]])
    return lines


def _listed(title: str, items: list[str]) -> list[str]:
    return [f"{title}: {len(items):,}", *(f"  {item}" for item in items)] if items else []


def _printable(line: str) -> str:
    """A file's name may hold anything, a terminal's escapes included."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
