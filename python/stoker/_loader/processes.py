"""A worker process that makes samples with seeded generators, one call at a time."""

from __future__ import annotations

import contextlib
import fcntl
import multiprocessing
import os
import pickle
import signal
import stat
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from stoker._errors import ReadError, UsageError
from stoker._loader.fork_gate import ForkGate
from stoker._loader.generators import Key, find_generators, seed_generators

Function = Callable[[int], Any]

_WATCH_PERIOD = 0.5  # seconds between checks that the process at the other end is alive
_WITHOUT_PROCESSES = "from_dataset(..., processes=False) reads on threads instead."

# A child that inherited another child's end of a pipe would hide that child's death.
_starting = threading.Lock()


class _WorkerTraceback(Exception):
    """The traceback from the worker, which pickling drops."""


class WorkerProcess:
    """The process starts with the first call, and again after it dies.

    One thread makes the calls and stops it. Any thread may close it.
    """

    def __init__(self, gate: ForkGate) -> None:
        self._gate = gate
        self.is_stale = False  # the next call then starts a new process
        self._functions: list[Function] = []
        self._child: tuple[Any, Connection] | None = None
        self._is_closed = False

    def call(self, function: Function, index: int, key: Key) -> Any:
        """Returns `function(index)`, with the generators seeded from `key`."""
        numbers = [n for n, known in enumerate(self._functions) if known == function]
        if not numbers:
            numbers, self.is_stale = [len(self._functions)], True
            self._functions.append(function)
        if self.is_stale:
            self.is_stale = False
            self.stop()
        process, connection = self._child or self._start()
        try:
            connection.send((numbers[0], index, key))
            while not connection.poll(_WATCH_PERIOD):
                if not process.is_alive():
                    raise EOFError
            result, error, trace = pickle.loads(connection.recv_bytes())
        except (EOFError, OSError):
            process.join(_WATCH_PERIOD)
            self.stop()
            raise UsageError(_describe_death(process.exitcode, index)) from None
        if trace:
            raise _unpickled(error, trace) from _WorkerTraceback(f"\n{trace}")
        return result

    def stop(self) -> None:
        if self._child:
            (process, connection), self._child = self._child, None
            process.kill()
            process.join()
            connection.close()

    def close(self) -> None:
        """Also interrupts a call, so that closing a loader never waits for users' code."""
        self._is_closed = True
        if child := self._child:
            child[0].kill()

    def _start(self) -> tuple[Any, Connection]:
        method = multiprocessing.get_start_method(allow_none=True)
        method = method or multiprocessing.get_all_start_methods()[0]
        context: Any = multiprocessing.get_context(method)
        if multiprocessing.current_process().daemon and method != "fork":
            raise UsageError(f"a daemon process cannot start workers. {_WITHOUT_PROCESSES}")
        with self._gate.quiet(), _starting:
            if self._is_closed:
                raise UsageError("the loader is closed.")
            connection, theirs = context.Pipe()
            try:
                arguments = (theirs, self._functions, os.getpid())
                if method == "fork":
                    process = _ForkedProcess(arguments)
                else:
                    process = context.Process(target=_work, args=arguments, daemon=True)
                    process.start()
            except Exception as error:  # it would otherwise count as a bad sample
                connection.close()
                raise UsageError(
                    f"cannot {method} a worker process for the data set: {error}. "
                    f"{_WITHOUT_PROCESSES}"
                ) from error
            finally:
                theirs.close()
        self._child = process, connection
        if self._is_closed:
            process.kill()
        return self._child


class _ForkedProcess:
    """multiprocessing refuses to fork inside a daemon process, such as a DataLoader's worker."""

    def __init__(self, arguments: tuple[Connection, list[Function], int]) -> None:
        self.exitcode: int | None = None
        _flush_output()
        with warnings.catch_warnings():
            # Python warns of any other thread. The child runs none of the engine's code.
            warnings.simplefilter("ignore", DeprecationWarning)
            self._pid = os.fork()
        if self._pid == 0:
            self._run(*arguments)

    def is_alive(self) -> bool:
        self._reap(os.WNOHANG)
        return self.exitcode is None

    def join(self, timeout: float | None = None) -> None:
        if timeout is None:
            self._reap(0)
        deadline = time.monotonic() + (timeout or 0)
        while self.is_alive() and time.monotonic() < deadline:
            time.sleep(0.001)

    def kill(self) -> None:
        if self.exitcode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def _reap(self, options: int) -> None:
        if self.exitcode is None:
            try:
                pid, status = os.waitpid(self._pid, options)
            except ChildProcessError:  # the program reaps all its children
                pid, status = self._pid, 0
            if pid:
                self.exitcode = os.waitstatus_to_exitcode(status)

    @staticmethod
    def _run(connection: Connection, functions: list[Function], parent: int) -> NoReturn:
        try:
            _reopen_files()
            _work(connection, functions, parent)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)


def _work(connection: Connection, functions: list[Function], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl-C too, and decides
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    private = [find_generators(function) for function in functions]
    while True:
        try:
            number, index, key = connection.recv()
        except (EOFError, OSError):
            return
        try:
            seed_generators(private[number], key)
            answer = pickle.dumps((functions[number](index), None, ""), pickle.HIGHEST_PROTOCOL)
        except BaseException as error:
            answer = pickle.dumps((None, _pickled(error), traceback.format_exc()))
        _flush_output()
        connection.send_bytes(answer)


def _exit_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    with contextlib.suppress(OSError):
        starter = os.getppid()  # not `parent` under a fork server
        while os.getppid() == starter:
            os.kill(parent, 0)
            time.sleep(_WATCH_PERIOD)
    os._exit(0)


def _reopen_files() -> None:
    """Forked processes share their files' offsets, so one's seek would move another's read."""
    if not os.path.isdir("/proc/self/fd"):
        return
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            is_read_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if is_read_only and stat.S_ISREG(os.fstat(descriptor).st_mode):
                own = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
                os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
                os.dup2(own, descriptor, inheritable=False)
                os.close(own)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _pickled(error: BaseException) -> bytes:
    try:
        return pickle.dumps(error)
    except Exception:
        return b""


def _unpickled(error: bytes, trace: str) -> BaseException:
    """Many exception classes cannot be rebuilt from their pickles."""
    try:
        rebuilt: BaseException = pickle.loads(error)
    except Exception:
        return ReadError(trace.strip().splitlines()[-1])
    return rebuilt


def _describe_death(code: int | None, index: int) -> str:
    how = f"was killed by signal {-code}" if code and code < 0 else f"exited with status {code}"
    hint = " It may have run out of memory." if code == -signal.SIGKILL else ""
    return (
        f"a worker process of the data set {how} while it made sample {index}.{hint} "
        f"{_WITHOUT_PROCESSES}"
    )
