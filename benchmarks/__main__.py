"""Runs the workloads, and writes results.md, chart.png and a JSON file for each."""

from __future__ import annotations

import argparse
import importlib
import json
import pkgutil
import sys
from pathlib import Path

import psutil

import benchmarks.workloads
from benchmarks.harness import measure, report
from benchmarks.harness.environments import ROOT, NotRunError
from benchmarks.harness.workload import Benchmark, Probe, Setting

# With more, an epoch of the image set is fewer than two batches for each worker of a peer.
MOST_THREADS = 8


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help="the workloads to run (default: all)")
    add("--list", action="store_true", help="list the workloads")
    add("--peer", action="append", help="run stoker and only the peers whose labels hold this")
    add("--photos", type=Path, help="a folder of photographs to cut the image sets from")
    add("--videos", type=Path, nargs="+", default=(), help="videos to cut from, or their folders")
    add("--threads", type=int, default=min(psutil.cpu_count() or 1, MOST_THREADS))
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=1.0, help="the length of a contender's turn")
    add("--folder", type=Path, default=ROOT / "build", help="keeps data and peers between runs")
    add("--output", type=Path, default=ROOT / "build" / "bench-results")
    return parser


def discover(setting: Setting) -> dict[str, Benchmark | Probe]:
    package = benchmarks.workloads
    names = [f"{package.__name__}.{found.name}" for found in pkgutil.iter_modules(package.__path__)]
    modules = [importlib.import_module(name) for name in names]
    return {found.name: found for module in modules for found in module.workloads(setting)}


def run(workload: Benchmark | Probe, setting: Setting, peers: list[str] | None) -> report.Result:
    if isinstance(workload, Probe):
        result = measure.run_probe(workload, setting)
    else:
        chosen = [
            contender
            for contender in workload.contenders()
            if contender.subject
            or peers is None
            or any(peer.lower() in contender.label.lower() for peer in peers)
        ]
        result = measure.run_benchmark(workload, chosen, setting)
    conditions = {"machine": report.machine(), "threads": setting.threads, "rounds": setting.rounds}
    return result | conditions


def write_report(names: list[str], output: Path) -> None:
    """Of every workload that has been run, now or earlier."""
    paths = [output / f"{name}.json" for name in names]
    results = [json.loads(path.read_text()) for path in paths if path.exists()]
    (output / "results.md").write_text("\n".join(map(report.markdown, results)))
    report.draw_chart(results, output / "chart.png")
    print(f"The tables, the chart and the JSON are in {output}")


def main() -> None:
    options = parser().parse_args()
    folder = options.folder.resolve()
    setting = Setting(
        folder,
        options.photos,
        options.threads,
        options.rounds,
        options.seconds,
        tuple(options.videos),
    )
    known = discover(setting)
    if options.list:
        print("\n".join(f"{name}: {workload.job}" for name, workload in known.items()))
        return
    if unknown := [name for name in options.names if name not in known]:
        sys.exit(f"There is no workload named {unknown[0]}. Choose from: {', '.join(known)}")

    options.output.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in options.names or known:
        try:
            result = run(known[name], setting, options.peer)
        except NotRunError as error:
            failed.append(f"{name}: {error}")
            continue
        (options.output / f"{name}.json").write_text(json.dumps(result, indent=1))
        print(report.markdown(result))
        subjects = [row for row in result.get("rows", []) if row["subject"]]
        failed += [f"{name}: {row['not_run']}" for row in subjects if "not_run" in row]
    write_report(list(known), options.output)
    if failed:
        sys.exit("stoker itself failed in\n" + "\n".join(failed))


if __name__ == "__main__":
    main()
