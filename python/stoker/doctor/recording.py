"""A run that is measured from inside its own process."""

from __future__ import annotations

import atexit
import os
import sys
import tempfile
from pathlib import Path
from types import FrameType
from typing import ClassVar

from stoker._errors import ArgumentError
from stoker.doctor.assemble import assemble
from stoker.doctor.monitor import Monitor
from stoker.doctor.probe import session
from stoker.doctor.probe.clocks import now
from stoker.doctor.probe.threads import is_running
from stoker.doctor.report import Files, Report


class Recorder:
    """Makes one report for each `start` and `stop`.

    Under `stoker doctor`, or inside another recorder, it leaves the measuring and the report to
    that one.
    """

    _running: ClassVar[Recorder | None] = None

    def __init__(self, steps: int | None, files: Files, quiet: bool, layers: bool) -> None:
        if steps is not None and (not isinstance(steps, int) or steps < 1):
            raise ArgumentError(f"steps must be a whole number from 1, not {steps!r}.")
        self.report: Report | None = None
        self._steps, self._files, self._quiet, self._layers = steps, files, quiet, layers
        self._session: session.Session | None = None
        self._scope: FrameType | None = None

    @property
    def is_recording(self) -> bool:
        return self._session is not None

    def start(self, scope: FrameType | None = None) -> None:
        """If the call `scope` ends without a `stop`, the next `start` or the exit stops it."""
        if (other := Recorder._running) and other._scope and not is_running(other._scope):
            other._stop_late()
        if self.is_recording or session.current():
            return
        self._folder = tempfile.TemporaryDirectory(prefix="stoker-", ignore_cleanup_errors=True)
        self._start, self._pid = now(), os.getpid()
        self._monitor = Monitor(self._pid, self._start)
        options = session.Options(self._folder.name, self._steps, layers=self._layers)
        self._session, self._scope = session.start(options), scope
        Recorder._running = self
        atexit.register(self._stop_late)

    def _stop_late(self) -> None:
        self.stop(getattr(sys, "last_value", None) or KeyboardInterrupt())

    def stop(self, error: BaseException | None = None) -> None:
        if self._session is None or os.getpid() != self._pid:
            return
        ending = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        span, machine = (self._start, now()), self._monitor.stop()
        finished, self._session, self._scope = self._session, None, None
        Recorder._running = None
        atexit.unregister(self._stop_late)
        with self._folder as folder:
            finished.finish(experiment=error is None)
            run = assemble(Path(folder), sys.argv, span, ending if error else "finished", *machine)
        self.report = Report(run)
        if not self._quiet:
            print(self.report, file=sys.stderr)
        self.report.save(**self._files._asdict())
