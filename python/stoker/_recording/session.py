"""The stretch of one thread's work during which images record."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable, Collection
from typing import Any

from numpy.typing import NDArray

from stoker import _core
from stoker._recording.account import Account, Site, calling_site
from stoker._recording.payoff import saving
from stoker._recording.recording import Recording, UnsupportedError
from stoker._recording.rendering import render_pixels

# A file that is larger than its result in floats, and than this, is not kept for the batch.
_LARGEST_KEPT_FILE = 1 << 20


class _Threads(threading.local):
    session: Session | None = None


threads = _Threads()


def current() -> Session:
    session = threads.session
    if session is None:
        raise UnsupportedError
    return session


class Session:
    def __init__(self, renderer: _core.RecordingRenderer, account: Account) -> None:
        self.renderer = renderer
        self.account = account
        self.hooks: Collection[str] = ()  # the names of the modules of hooks that are in place
        self.records_tensors = False
        self.is_in_compose = False  # Albumentations' own
        self.before_first_tensor: Callable[[], None] | None = None
        self.saved = 0.0  # microseconds, as payoff.py estimates them
        self.lock = threading.RLock()  # for rendering, since a data set may have threads of its own

        # Whatever still records when the session closes must be made real.
        self.images: list[weakref.ref[Any]] = []
        self.tensors: list[weakref.ref[Any]] = []

        self._site: Site | None = None
        self._since = 0.0

    def fall_back(self, cause: str = "") -> None:
        """Notes that the calling code needs real pixels. Its time counts until `resume()`."""
        self.resume()
        self._site = calling_site()._replace(cause=cause) if cause else calling_site()
        self.account.fallbacks[self._site] += 1
        self._since = time.thread_time()

    def resume(self) -> None:
        if self._site is not None:
            self.account.charge(self._site, max(time.thread_time() - self._since, 0.0))
            self._site = None

    def count(self, recordings: Collection[Recording], go_into_batch: bool = False) -> None:
        self.account.steps.update(
            name for recording in recordings for name in {step[0] for step in recording.steps}
        )
        self.account.images += len(recordings) * go_into_batch
        self.saved += sum(saving(recording, go_into_batch) for recording in recordings)

    def prepare(self, recording: Recording) -> None:
        """Call this before rendering one recording by itself."""
        source = recording.source
        source.renders += 1
        if source.kind == "file" and source.renders > 1:
            # Several views of one file would each read through it again.
            source.hold_pixels(render_pixels(self.renderer, Recording(source)))
        self.count([recording])

    def pixels(self, recording: Recording) -> NDArray[Any]:
        with self.lock:
            self.prepare(recording)
            return render_pixels(self.renderer, recording)

    def settled(self, recording: Recording) -> Recording:
        """The same image, rendered but for its table, so that it no longer needs its source."""
        result = Recording.of_pixels(self.pixels(recording.before_table()))
        table = recording.table
        return result if table is None else result.look_up(table, recording.dtype, recording.white)

    def compact(self, recording: Recording) -> Recording:
        """Settles a recording whose source would take too much memory until its batch is made."""
        source = recording.source
        if source.kind == "engine" or (recording.dtype != "uint8" and recording.table is None):
            return recording
        size = recording.width * recording.height * recording.channels
        if source.kind == "file":
            is_large = len(source.data) > max(_LARGEST_KEPT_FILE, 4 * size)
        else:
            is_large = source.data.size > 2 * size
        return self.settled(recording) if is_large else recording


def alive(references: list[weakref.ref[Any]]) -> list[Any]:
    return [target for reference in references if (target := reference()) is not None]
