from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from stoker import _batch, _core
from stoker._errors import ArgumentTypeError, UsageError
from stoker._host import HostThreads
from stoker._lists import as_lists
from stoker._values import whole_number

if TYPE_CHECKING:
    from typing_extensions import Self

    from stoker._pipeline import Pipeline

Cursor = tuple[int, int]  # the epoch, and the position in its global stream


class Loader:
    """Threads, buffers and a position in a pipeline. Make one with `Pipeline.loader()`.

    Iterating gives one epoch, and iterating again the next. A batch is yours to keep and change.
    """

    def __init__(self, pipeline: Pipeline, options: dict[str, Any]) -> None:
        self.pipeline = pipeline
        core, pack_lists = pipeline._core, None
        if options.pop("as_lists", False):
            core, pack_lists = as_lists(pipeline, options)
        self._core = _core.Loader(core, options)
        self._names: list[str] = self._core.column_names()
        self._nested = pipeline._info.nesting or None
        self._pack = pack_lists or _batch.packer(self._names, self._nested)
        self._is_batched = pipeline.batch_size is not None
        queue = self._core.host_queue()
        self._host = HostThreads(queue) if queue else None
        # Also runs at exit, before the interpreter is taken apart.
        self._close = weakref.finalize(self, _shut_down, self._core, self._host)

    @property
    def classes(self) -> list[str]:
        return self.pipeline.classes

    @property
    def batch_size(self) -> int | None:
        return self.pipeline.batch_size

    @property
    def epoch(self) -> int:
        """It advances when an epoch's last batch is delivered."""
        return self._core.epoch()

    def set_epoch(self, epoch: int) -> None:
        """Moves to the start of another epoch. Naming the present one changes nothing."""
        self._core.set_epoch(whole_number(epoch, "the epoch", 0, 2**62))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, as a few plain values."""
        return dict(self._core.state())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next iteration goes on from `state`, at any thread count. {} changes nothing."""
        if not isinstance(state, Mapping):
            raise ArgumentTypeError(f"expected what state_dict() gave; got {state!r:.80}.")
        if state:
            self._core.load_state(state)

    def stats(self) -> dict[str, Any]:
        """Totals since the start: batches, samples, waits, and each stage's time and bytes."""
        return dict(self._core.stats())

    def close(self) -> None:
        """Stops the threads. Batches that were delivered stay valid."""
        self._close()

    def __len__(self) -> int:
        return len(self.pipeline)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return _Epoch(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise UsageError(
            "a loader owns threads, so it cannot be pickled or copied. Send its pipeline and its "
            "state_dict() instead."
        )

    def __repr__(self) -> str:
        return f"<stoker.Loader of ({', '.join(self._names)}), {self._core.threads()} threads>"

    def _next_batch(self, cursor: Cursor, moves: bool = True) -> Any:
        """Every batch comes through here. One that `moves` counts as delivered."""
        if self._host:
            self._core.epoch()  # raises after a fork, before any thread is started
            self._host.start()
        columns, pictures = self._core.deliver(cursor) if moves else self._core.fetch(cursor)
        if not self._is_batched:
            columns = [column[0] if isinstance(column, list) else column for column in columns]
        return self._pack(self._convert(columns, pictures))

    def _convert(self, columns: list[Any], pictures: list[int]) -> list[Any]:
        """Arrays into the framework's own. `pictures` numbers those with no chosen layout."""
        return columns


class _Epoch:
    """Has its own place, so a look at `next(iter(loader))` does not disturb a running loop."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._turn = threading.Lock()
        # Found at the first batch, because Lightning calls set_epoch() after iter().
        self._has_started = False
        self._cursor: Cursor | None = None

    def __iter__(self) -> _Epoch:
        return self

    def __next__(self) -> Any:
        core = self._loader._core
        with self._turn:
            if not self._has_started:
                self._cursor = core.start()
                self._has_started = True
            cursor = self._cursor
            if cursor is None:
                raise StopIteration
            # As with a DataLoader, a batch that fails is passed, unless trying again may help.
            self._cursor = core.after(cursor)
            try:
                return self._loader._next_batch(cursor)
            except (KeyboardInterrupt, TimeoutError, UsageError):
                self._cursor = cursor
                raise
            except StopIteration as error:
                raise UsageError("a function in the pipeline raised StopIteration.") from error


def _shut_down(core: _core.Loader, host: HostThreads | None) -> None:
    core.close()
    if host:
        host.join()
