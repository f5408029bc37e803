"""One process's measurements, from start to finish."""

from __future__ import annotations

import atexit
import os
import platform
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from .clocks import now
from .frames import CallSite, own_stack
from .journal import Journal
from .memory import resident_bytes, variable_sizes
from .patches import Patches
from .placement import placement
from .quota import allowed_cpus
from .sampler import Sampler
from .switches import switches_on
from .timeline import MAX_STEPS, TRAINING, Timeline

REPLAYED_STEPS = 30
_FIRST_LOOK = 3  # at the settings and the variables; the later ones come ever more seldom
_NOTABLE_GROWTH = 1 << 20
_MAX_CALLS = 200
_SETTING_PREFIXES = ("OMP_", "MKL_", "OPENBLAS_", "KERAS_BACKEND", "XLA_FLAGS", "CUDA_VISIBLE")


class Options(NamedTuple):
    folder: str
    steps: int | None = None
    stops_script: bool = False  # after `steps`; otherwise only the watching stops
    replay: bool = False
    layers: bool = True


class Session:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.journal = Journal(options.folder)
        self.patches = Patches()
        self.timeline = Timeline(self.journal, self._after_step)
        self.timeline.after_untrained_fetch = self._after_untrained_fetch
        self.experiments: dict[str, Callable[[], None]] = {}  # run once the training is over
        self.result_listeners: list[Callable[[Any], None]] = []  # given a JAX step's outputs
        self.anomaly_seconds = 0.0  # so far, on the tracebacks that anomaly detection stores
        self.sampler = Sampler(self.journal, self.timeline)
        self._calls: set[tuple[str, CallSite]] = set()
        self._last_site: CallSite | None = None
        self._switches: set[str] = set()  # those that hooks saw since the last look
        self._lasting_switches: set[str] = set()
        self._next_look, self._memory = _FIRST_LOOK, 0
        self._look = self.journal.guarded("the settings", self._look_at_settings)
        self._size_up = self.journal.guarded("the variables", self._look_at_variables)
        self._pid = os.getpid()
        self.journal.add("process", (self._pid, os.getppid()))

    def fact(self, name: str, value: Any) -> None:
        self.journal.add("fact", (name, value))

    def setting(self, name: str, value: Any) -> None:
        self.journal.add("setting", (name, value))

    def switch(self, name: str, lasts: bool = False) -> None:
        """Notes a slow setting. One that `lasts` is seen only once, as when a step is traced."""
        (self._lasting_switches if lasts else self._switches).add(name)

    def note_call(self, state: str, site: CallSite) -> None:
        if (state, site) not in self._calls and len(self._calls) < _MAX_CALLS:
            self._calls.add((state, site))
            self.sampler.add_call(state, own_stack())

    def trained(self, seconds: float, site: CallSite | None = None) -> None:
        """Gradients were computed. If no optimizer will follow, `site` says by which line."""
        timeline = self.timeline
        timeline.mark_trained(seconds)
        if timeline.steps >= self._next_look:
            self.look()
        if site:
            if site != self._last_site:
                self._last_site = site
                self.note_call(TRAINING, site)
            timeline.mark_update(site)

    def look(self) -> None:
        """Looks at the settings and the variables, if it is time to."""
        steps = self.timeline.steps
        if steps >= self._next_look:
            self._next_look = steps * 3 // 2 + 1
            self._look(steps)
            self._size_up(steps)

    def _look_at_settings(self, step: int) -> None:
        names = {*switches_on(), *self._switches, *self._lasting_switches}
        self._switches.clear()
        self.journal.add("switches", (step, sorted(names), self.anomaly_seconds))

    def _look_at_variables(self, step: int) -> None:
        before, self._memory = self._memory, resident_bytes() + self.sampler.device_memory()
        self.sampler.note_memory()
        if before and self._memory > before + _NOTABLE_GROWTH:
            self.journal.add("sizes", (step, variable_sizes()))

    def finish(self, experiment: bool = True) -> None:
        if not self.timeline.is_open or os.getpid() != self._pid:
            return
        self.fact("finished", now())
        self.sampler.stop()
        self.timeline.close()
        self.patches.undo()
        if self.timeline.steps:
            self._describe_process()
        self.journal.flush()
        # Garbage collection can end an abandoned loop on any thread, while the script runs on.
        experiment &= threading.get_ident() == self.timeline.thread
        for what, run in self.experiments.items() if experiment else ():
            with self.journal.attempt(what):
                run()
        self.experiments.clear()
        self.journal.flush()

    def finish_at_exit(self) -> None:
        self.finish(experiment=not hasattr(sys, "last_value"))

    def _after_step(self, count: int) -> None:
        if count == 1:
            self.sampler.reset_rate()
            self._describe_process()
            if self.options.stops_script:
                self._finish_before_frameworks()
        limit = self.options.steps
        self.timeline.next_report = limit or MAX_STEPS
        if limit and self.options.replay:
            self.timeline.is_replaying = count >= limit
            limit += REPLAYED_STEPS
        if limit and count >= limit:
            self._stop()
        elif count >= MAX_STEPS and not limit:
            self.fact("full", True)
            self.finish(experiment=False)

    def _after_untrained_fetch(self, fetches: int) -> None:
        # Where gradients would be seen, fetches without them are preparation, such as for a mean.
        may_be_training = not any(name in sys.modules for name in ("torch", "jax", "tensorflow"))
        if self.options.steps and fetches > self.options.steps + 4 and may_be_training:
            self._stop()

    def _stop(self) -> None:
        self.fact("stopped", True)
        self.finish()
        if self.options.stops_script:
            raise SystemExit(0)

    def _finish_before_frameworks(self) -> None:
        """Registers again, as exit handlers run in reverse order and multiprocessing skips them."""
        atexit.register(self.finish_at_exit)
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, self.finish_at_exit, exitpriority=100)

    def _describe_process(self) -> None:
        versions = {"python": platform.python_version()}
        for name, module in list(sys.modules.items()):
            if "." not in name and name[0] != "_" and name not in sys.stdlib_module_names:
                version = getattr(module, "__dict__", {}).get("__version__")
                if isinstance(version, str):
                    versions[name] = str(version)
        self.fact("versions", versions)
        if self.timeline.is_open:  # by the end, the process group may be gone
            self.fact("placement", placement())
        self.fact("cpus", len(allowed_cpus()))
        for name, value in os.environ.items():
            if name.startswith(_SETTING_PREFIXES):
                self.setting(name, value)
