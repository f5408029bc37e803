"""`stoker.watch`, which diagnoses a loop from inside its program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

from stoker._errors import ArgumentTypeError
from stoker._values import AnyPath
from stoker.doctor.probe import startup
from stoker.doctor.recording import Recorder
from stoker.doctor.report import Report

T = TypeVar("T")


class Watched(Generic[T]):
    """The batches of an iterable, unchanged. Other attributes are read from the iterable."""

    def __init__(self, batches: Iterable[T], recorder: Recorder) -> None:
        self._batches, self._recorder = batches, recorder

    @property
    def report(self) -> Report | None:
        """The report of the last pass or `with` block that has ended."""
        return self._recorder.report

    def __enter__(self) -> Watched[T]:
        self._recorder.start()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._recorder.stop(error)

    def __iter__(self) -> Iterator[T]:
        is_whole_run = not self._recorder.is_recording
        self._recorder.start()
        error = None
        try:
            yield from self._timed()
        except GeneratorExit:  # the loop was left early
            raise
        except BaseException as raised:
            error = raised
            raise
        finally:
            if is_whole_run:
                self._recorder.stop(error)

    def _timed(self) -> Iterator[T]:
        if (running := startup.current()) is None:
            yield from self._batches
            return
        timeline = running.timeline
        source = timeline.source_of(self, "iterable", lambda _: {})
        iterator = timeline.fetch(source, "open", iter, self._batches)
        while True:
            try:
                batch = timeline.fetch(source, "batch", next, iterator)
            except StopIteration:
                return
            yield batch
            if self._recorder.is_recording or not timeline.has_seen_backward:
                timeline.mark_trained()

    def __len__(self) -> int:
        return len(self._batches)  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._batches, name)


def watch(
    batches: Iterable[T],
    *,
    steps: int | None = None,
    json: AnyPath | None = None,
    html: AnyPath | None = None,
    trace: AnyPath | None = None,
    quiet: bool = False,
    layers: bool = True,
    tensorboard: AnyPath | None = None,
    wandb: bool = False,
) -> Watched[T]:
    """Diagnoses the loop that iterates over `batches`, and prints the report when it ends.

    Used in a `with` block, it makes one report of all the passes and of what lies between them.
    After `steps` steps the watching stops and the training goes on. `json`, `html` and `trace`
    name files to write. `layers=False` leaves the model's layers untimed. `tensorboard` names a
    folder to log the step's breakdown to as training goes, and `wandb=True` logs it to Weights &
    Biases.
    """
    if not isinstance(batches, Iterable) and not hasattr(batches, "__getitem__"):
        raise ArgumentTypeError(
            f"watch needs an iterable of batches, not {type(batches).__name__}."
        )
    return Watched(batches, Recorder(steps, json, html, trace, quiet, layers, tensorboard, wandb))
