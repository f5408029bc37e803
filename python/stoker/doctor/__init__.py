"""Explains why training is slow.

A diagnosis has four stages. `probe` measures inside the training processes and writes journals.
`assemble` merges those into a `record.Run`, the stored format. `verdict` is a pure function from a
run to its diagnosis, so it is tested on stored runs. `report` renders the result.

A run is started by `launch` for the command, and by `Recorder` from inside a program. `attach`
makes a run from outside a process, `prove` adds reruns to one, and `merging` joins those of several
machines. `dashboards` logs a run while it lasts.
"""

from stoker.doctor.benchmark_log import BaseBenchmarkLogger, BenchmarkFileLogger
from stoker.doctor.recording import Recorder
from stoker.doctor.report import Report
from stoker.doctor.verdict import Remedy
from stoker.doctor.watching import Watched, watch

__all__ = [
    "BaseBenchmarkLogger",
    "BenchmarkFileLogger",
    "Recorder",
    "Remedy",
    "Report",
    "Watched",
    "watch",
]
