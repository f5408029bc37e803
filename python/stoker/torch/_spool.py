"""Carries files and programs from worker processes to the parent, in memory that is used again.

A pipe would pass a batch's files 64 KiB at a time, each piece waiting for the training loop's GIL.
"""

from __future__ import annotations

import itertools
import mmap
import multiprocessing.reduction
import os
import pickle
import tempfile
import weakref
from typing import Any, NamedTuple

# Each worker has slots in one sparse file. A slot's first byte says whether it is in use.
_SLOT_BYTES = 1 << 36
_FULL, _EMPTY = b"\1", b"\0"


class Ticket(NamedTuple):
    offset: int
    sizes: list[int]  # of the flag, the pickle and each of its buffers


def _new_file() -> int:
    # Containers often have a tiny /dev/shm, which does not limit this kind of file.
    if hasattr(os, "memfd_create"):
        return os.memfd_create("stoker-spool")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _release(descriptor: int, owner: int | None) -> None:
    if os.getpid() == owner:
        os.ftruncate(descriptor, 0)  # other loaders' workers may have inherited it
    os.close(descriptor)


class Spool:
    def __init__(self, workers: int, inherited: Any = None) -> None:
        self._workers = workers
        self._descriptor: int = _new_file() if inherited is None else inherited.detach()
        owner = os.getpid() if inherited is None else None
        weakref.finalize(self, _release, self._descriptor, owner).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (self._workers, multiprocessing.reduction.DupFd(self._descriptor))

    def put(self, value: Any, worker: int) -> Ticket:
        buffers: list[pickle.PickleBuffer] = []
        data = pickle.dumps(value, 5, buffer_callback=buffers.append)
        parts = [memoryview(_FULL), memoryview(data), *(buffer.raw() for buffer in buffers)]
        offsets = itertools.count(worker * _SLOT_BYTES, self._workers * _SLOT_BYTES)
        offset = next(at for at in offsets if os.pread(self._descriptor, 1, at) != _FULL)
        position = offset
        for part in parts:
            while len(part):
                written = os.pwrite(self._descriptor, part, position)
                part, position = part[written:], position + written
        return Ticket(offset, [len(part) for part in parts])

    def view(self, ticket: Ticket) -> Any:
        """The value, whose buffers are valid until `free()`."""
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
        mapped = memoryview(
            mmap.mmap(
                self._descriptor, sum(ticket.sizes), flags, mmap.PROT_READ, offset=ticket.offset
            )
        )
        ends = itertools.accumulate(ticket.sizes)
        data, *buffers = (mapped[start:end] for start, end in itertools.pairwise(ends))
        return pickle.loads(data, buffers=buffers)

    def free(self, ticket: Ticket) -> None:
        os.pwrite(self._descriptor, _EMPTY, ticket.offset)
