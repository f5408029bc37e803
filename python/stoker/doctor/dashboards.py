"""Logs where each step's time goes to TensorBoard and Weights & Biases, while training runs."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import socket
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from stoker._errors import UsageError
from stoker._values import AnyPath
from stoker._versions import check_version
from stoker.doctor.assemble.secrets import text_without_secrets
from stoker.doctor.live import Breakdown, Follower
from stoker.doctor.probe.clocks import now
from stoker.doctor.probe.placement import launcher_rank

_STEP = "doctor/step"
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 2.0, 30.0
_TIME_PER_COST = 100


class _Sink(Protocol):
    name: str

    def write(self, step: int, values: dict[str, float]) -> None: ...
    def close(self) -> None: ...


def _import(module: str) -> Any:
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"logging to {package} needs `pip install {package}` ({error}).") from None


def _label() -> str:
    """Separates the curves of machines and ranks that log to the same place."""
    rank = launcher_rank(os.environ)
    host = re.sub(r"[^\w.-]", "_", socket.gethostname())
    return f"doctor-{host}" + ("" if rank is None else f"-rank-{rank}")


class _TensorBoard:
    """TensorBoard's higher-level writers import TensorFlow, if it is installed, into the script."""

    name = "TensorBoard"

    def __init__(self, folder: AnyPath) -> None:
        self._records = _import("tensorboard.summary.writer.record_writer").RecordWriter
        self._event = _import("tensorboard.compat.proto.event_pb2").Event
        if "://" in os.fspath(folder):
            raise UsageError("the TensorBoard folder must be a local or mounted one.")
        # TensorBoard follows only the newest file in a folder, so this must not be the script's.
        own = Path(folder, _label()).absolute()
        own.mkdir(parents=True, exist_ok=True)
        self._path = own / f"events.out.tfevents.{int(time.time())}.{uuid.uuid4().hex[:8]}"

    def _append(self, **fields: Any) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)  # scripts often clear their logs first
        with self._path.open("ab") as file:
            header = [] if file.tell() else [{"file_version": "brain.Event:2"}]
            for content in (*header, fields):
                event = self._event(wall_time=time.time(), **content)
                self._records(file).write(event.SerializeToString())

    def write(self, step: int, values: dict[str, float]) -> None:
        scalars = [{"tag": tag, "simple_value": value} for tag, value in values.items()]
        self._append(step=step, summary={"value": scalars})

    def close(self) -> None:
        pass


class _WeightsAndBiases:
    """Joins this process's current run if it has one. Otherwise it starts a run of its own."""

    name = "Weights & Biases"

    def __init__(self) -> None:
        self._wandb = _import("wandb")
        check_version("wandb")
        self._own: Any = None
        self._described: Any = None

    def start_own_run(self) -> None:
        try:
            # WANDB_RUN_ID and WANDB_RESUME are meant for the script's run. W&B's own record of the
            # process is off, since it holds the command line with any secrets.
            self._own = self._wandb.init(
                id=uuid.uuid4().hex[:12],
                name=_label(),
                job_type="doctor",
                resume="never",
                reinit="create_new",
                settings={
                    "console": "off",
                    "x_disable_meta": True,
                    "save_code": False,
                    "quiet": True,
                },
            )
        except self._wandb.Error as error:
            reason = text_without_secrets(str(error))
            raise UsageError(f"cannot log to Weights & Biases: {reason}") from None

    def start_before_script(self) -> None:
        """Any login prompt comes now, while the script does not yet have the terminal."""
        before = set(os.environ)
        self.start_own_run()
        for name in os.environ.keys() - before:  # the script must start a W&B service of its own
            del os.environ[name]

    def write(self, step: int, values: dict[str, float]) -> None:
        if not (self._described or self._own or self._wandb.run):
            self.start_own_run()
        if (run := self._own or self._wandb.run) is None:  # the script has finished its run
            return
        if run is not self._described:
            run.define_metric(_STEP, hidden=True)
            for pattern in ("doctor/*", "doctor_share/*"):
                run.define_metric(pattern, step_metric=_STEP, step_sync=False)
            self._described = run
        # Committing a row would advance the script's step, and W&B drops what is logged behind it.
        run.log({_STEP: step, **values}, commit=run is self._own)

    def close(self) -> None:
        if self._own:
            self._own.finish()


def _values(breakdown: Breakdown, phases: set[str]) -> dict[str, float]:
    """A phase that was seen once keeps its curve, at zero while it takes no time."""
    phases.update(name for name, seconds in breakdown.phases.items() if seconds > 0)
    values = {"doctor/step_ms": 1e3 * breakdown.step_seconds}
    for name in sorted(phases):
        key, seconds = name.lower().replace(" ", "_"), breakdown.phases.get(name, 0.0)
        values[f"doctor/{key}_ms"] = 1e3 * seconds
        values[f"doctor_share/{key}"] = seconds / max(breakdown.step_seconds, 1e-9)
    return values


class Dashboards:
    """Steps count on from one followed run to the next, as over the epochs of `stoker.watch`."""

    def __init__(self, tensorboard: AnyPath | None, wandb: bool, log_in: bool = False) -> None:
        self._sinks: list[_Sink] = [] if tensorboard is None else [_TensorBoard(tensorboard)]
        if wandb:
            self._sinks.append(sink := _WeightsAndBiases())
            if log_in:
                sink.start_before_script()
        self._phases: set[str] = set()
        self._step = 0

    @contextlib.contextmanager
    def following(self, folder: Path, origin: float) -> Iterator[None]:
        if not self._sinks:
            yield
            return
        follower, first, stopping = Follower(folder, origin), self._step, threading.Event()

        def log() -> None:
            if breakdown := follower.poll():
                self._step = first + breakdown.step
                self._write(_values(breakdown, self._phases))

        def keep_logging() -> None:
            interval, costs = _SHORTEST_INTERVAL, deque([0.0] * 3, maxlen=3)
            while not stopping.wait(interval):
                started = time.thread_time()
                log()
                interval = min(_LONGEST_INTERVAL, max(_SHORTEST_INTERVAL, (now() - origin) / 50))
                # Inside the training process, a breakdown holds the GIL. The first ones also parse
                # source files, which says nothing about the cost of the next.
                costs.append(time.thread_time() - started)
                interval = max(interval, _TIME_PER_COST * min(costs))

        thread = threading.Thread(target=keep_logging, name="stoker-doctor", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            if thread is not threading.current_thread():  # a finaliser can run on any thread
                thread.join()
                log()

    def _write(self, values: dict[str, float]) -> None:
        for sink in list(self._sinks):
            try:
                sink.write(self._step, values)
            except Exception as error:  # a dashboard must never stop the training
                self._sinks.remove(sink)
                reason = text_without_secrets(str(error))
                print(f"stoker doctor: stopped logging to {sink.name}: {reason}", file=sys.stderr)

    def close(self) -> None:
        for sink in self._sinks:
            sink.close()
