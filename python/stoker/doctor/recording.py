"""A run that is measured from inside its own process."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import ClassVar

from stoker._errors import ArgumentError
from stoker._values import AnyPath
from stoker.doctor.assemble import assemble
from stoker.doctor.assemble.videos import with_videos
from stoker.doctor.dashboards import Dashboards
from stoker.doctor.monitor import Monitor
from stoker.doctor.probe import session, startup
from stoker.doctor.probe.clocks import now
from stoker.doctor.probe.threads import is_running
from stoker.doctor.report import Report


@dataclass(eq=False)
class Recorder:
    """Measures the training between `start()` and `stop()`, and makes one report of it.

    The arguments are those of `stoker.watch`. Under `stoker doctor`, or inside another recorder,
    it leaves the measuring and the report to that one.
    """

    _running: ClassVar[Recorder | None] = None
    steps: int | None = None
    json: AnyPath | None = None
    html: AnyPath | None = None
    trace: AnyPath | None = None
    quiet: bool = False
    layers: bool = True
    tensorboard: AnyPath | None = None
    wandb: bool = False

    def __post_init__(self) -> None:
        if self.steps is not None and (not isinstance(self.steps, int) or self.steps < 1):
            raise ArgumentError(f"steps must be a whole number from 1, not {self.steps!r}.")
        self.report: Report | None = None
        self._session: session.Session | None = None
        self._scope: FrameType | None = None
        self._dashboards = Dashboards(self.tensorboard, self.wandb)
        self._logging = contextlib.ExitStack()

    @property
    def is_recording(self) -> bool:
        return self._session is not None

    def start(self, scope: FrameType | None = None) -> None:
        """Starts. If the frame `scope` ends without a `stop`, the next `start` or exit stops it."""
        if (other := Recorder._running) and other._scope and not is_running(other._scope):
            other._stop_late()
        if self.is_recording or startup.current():
            return
        self._folder = tempfile.TemporaryDirectory(prefix="stoker-", ignore_cleanup_errors=True)
        self._start, self._pid = now(), os.getpid()
        self._monitor = Monitor(self._pid, self._start)
        options = session.Options(self._folder.name, self.steps, layers=self.layers)
        self._session, self._scope = startup.start(options), scope
        self._logging.enter_context(self._dashboards.following(Path(options.folder), self._start))
        Recorder._running = self
        atexit.register(self._stop_late)

    def _stop_late(self) -> None:
        self.stop(getattr(sys, "last_value", None) or KeyboardInterrupt())

    def stop(self, error: BaseException | None = None) -> None:
        """Makes `report`. `error` is the exception that ended the training, if one did."""
        if self._session is None or os.getpid() != self._pid:
            return
        ending = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        span, machine = (self._start, now()), self._monitor.stop()
        finished, self._session, self._scope = self._session, None, None
        Recorder._running = None
        atexit.unregister(self._stop_late)
        with self._folder as folder:
            finished.finish(experiment=error is None)
            self._logging.close()
            run = assemble(Path(folder), sys.argv, span, ending if error else "finished", *machine)
        self.report = Report(with_videos(run, self._monitor.videos.paths))
        if not self.quiet:
            print(self.report, file=sys.stderr)
        self.report.save(json=self.json, html=self.html, trace=self.trace)
