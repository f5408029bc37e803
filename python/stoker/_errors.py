"""Every error derives from `stoker.Error` and from the matching built-in."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator

from stoker import _core


class Error(Exception):
    """The base of all that stoker raises."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(_core.hide_secrets(a) if isinstance(a, str) else a for a in args))


class ArgumentError(Error, ValueError):
    """A value is outside what a function or op accepts."""


class ArgumentTypeError(Error, TypeError):
    """An argument is missing, unknown or of the wrong type."""


class ReadError(Error, OSError):
    """A file cannot be read or written."""


class NotFoundError(ReadError, FileNotFoundError):
    """A file or folder does not exist."""


class StorageTimeoutError(ReadError, TimeoutError):
    """Storage did not answer in time. This never counts as a bad sample."""


class DecodeError(Error, ValueError, OSError):
    """A file's content is damaged, unsupported or over a limit. Pillow's is an OSError too."""


class ShapeError(Error, ValueError):
    """Samples do not fit an op, or each other."""


class StateError(Error, ValueError):
    """A saved loader state or pipeline does not fit."""


class UsageError(Error, RuntimeError):
    """A loader was used after it was closed, or after a fork."""


class DeviceError(Error, RuntimeError):
    """The GPU or its driver cannot do the work."""


# In the order of the engine's ErrorKind.
BY_KIND: tuple[type[Error], ...] = (
    ArgumentError,
    ArgumentTypeError,
    NotFoundError,
    ReadError,
    DecodeError,
    ShapeError,
    StateError,
    UsageError,
    StorageTimeoutError,
    DeviceError,
)

# Tracebacks then show the public name.
for _error in (Error, *BY_KIND):
    _error.__module__ = "stoker"


def unreadable(path: object, cause: OSError) -> ReadError:
    """The error for a local file that could not be opened or read."""
    if cause.filename is not None:  # The cause stays attached, and the path may be an address.
        cause.filename = _core.hide_secrets(str(cause.filename))
    kind = NotFoundError if isinstance(cause, FileNotFoundError) else ReadError
    return kind(f"{path}: cannot read the file: {cause.strerror}.")


@contextlib.contextmanager
def naming_errors(name: object) -> Iterator[None]:
    """Starts the message of any stoker error inside the block with `name`, usually a file's."""
    try:
        yield
    except Error as error:
        kind = DecodeError if isinstance(error, DecodeError) else type(error)
        raise kind(f"{name}: {error}") from None


def describe(error: BaseException) -> tuple[int, str]:
    """Returns the ErrorKind and a one-line message for an exception in a callback of the engine."""
    kind: type[Error] = ReadError
    if isinstance(error, Error) and type(error) in BY_KIND:
        return BY_KIND.index(type(error)), str(error)
    if isinstance(error, TimeoutError):
        kind = StorageTimeoutError
    elif isinstance(error, MemoryError) or not isinstance(error, Exception):
        kind = UsageError
    return BY_KIND.index(kind), "".join(traceback.format_exception_only(error)).strip()


def add_note(error: BaseException, note: str) -> None:
    """BaseException.add_note, which Python 3.10 lacks."""
    notes = error.__dict__.setdefault("__notes__", [])
    if note and note not in notes:
        notes.append(note)
