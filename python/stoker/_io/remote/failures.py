"""What the errors of storage libraries mean, and how to quote them without secrets."""

from __future__ import annotations

import asyncio
import errno
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from stoker import _core
from stoker._errors import ArgumentError, Error, NotFoundError, ReadError

_SHORTEST_SECRET = 4
_TRANSIENT_STATUSES = (408, 429)
# S3 sends these with status 400, although another try may succeed.
_TRANSIENT_S3_CODES = re.compile("Timeout|Throttl|SlowDown|IncompleteBody|PriorRequest")
_PERMANENT_ERRNOS = (errno.EINVAL, errno.ENOSYS, errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR)
# These are matched by name, so that their modules need not be imported.
_PERMANENT_TYPES = re.compile("error_perm|BadZipFile|TarError|Authentication|TooManyRedirects")


class Failure(NamedTuple):
    summary: str
    is_stall: bool
    permanent: Error | None  # This is what to raise, if another try would not help.


class FailureReader:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._option_values = list(_texts_in(options))

    def read(self, path: str, error: BaseException) -> Failure:
        error = _undisguised(error)
        status, code = _status_of(error)
        summary = self._without_secrets(_summary(error, status, code), path)[:300]
        shown = _core.printable_address(path)
        permanent: Error | None = None
        if _is_missing(error, status):
            permanent = NotFoundError(f"{shown}: there is no such file.")
        elif _is_refusal(error, status, code):
            permanent = ReadError(f"{shown}: cannot read it: {summary}.")
        elif _is_mistake(error):
            permanent = ArgumentError(f"{shown}: {summary}. Check the address and storage_options.")
        return Failure(summary, isinstance(error, (TimeoutError, asyncio.TimeoutError)), permanent)

    def _without_secrets(self, text: str, path: str) -> str:
        """A library or a server may quote a secret by itself, outside any address."""
        shown = _core.printable_address(path)
        hidden = [part for part in re.split("[/:@?&=#]", path) if part not in shown]
        secrets = {*self._option_values, *hidden, *map(unquote, hidden)}
        text = _core.hide_secrets(text)
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "...").replace(repr(secret)[1:-1], "...")
        return text


def is_transient_status(status: int) -> bool:
    return status in _TRANSIENT_STATUSES or (status >= 500 and status != 501)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
        yield value.rpartition(" ")[2]  # the token in "Bearer TOKEN"
    elif isinstance(value, (Mapping, list, tuple)):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(part)


def _undisguised(error: BaseException) -> BaseException:
    """fsspec reports any failure to look at a web address as a missing file."""
    cause = error.__cause__
    if not isinstance(error, FileNotFoundError) or cause is None:
        return error
    is_network = type(cause).__module__.startswith(("aiohttp", "asyncio"))
    return cause if is_network or isinstance(cause, OSError) else error


def _status_of(error: BaseException) -> tuple[int, str]:
    """Returns the HTTP status behind an error, or 0, and S3's name for the error."""
    cause = error.__cause__
    if type(cause).__module__ == "aiohttp.http_exceptions":  # It calls a damaged answer a 400.
        return 0, ""
    for response in (getattr(error, "response", None), getattr(cause, "response", None)):
        if isinstance(response, Mapping):  # This is botocore's.
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return status, response.get("Error", {}).get("Code", "")
        if isinstance(status := getattr(response, "status_code", None), int):
            return status, ""
    status = getattr(error, "status", None) or getattr(error, "code", None)
    return (status if isinstance(status, int) else 0), ""


def _summary(error: BaseException, status: int, code: str) -> str:
    if status < 300:
        return f"{type(error).__name__}: {str(error).rstrip('.')}".removesuffix(": ")
    reason = getattr(error, "message", None) or getattr(error, "strerror", None) or error
    name = "" if code.isdigit() else code
    return " ".join(f"HTTP {status} {name} {reason}".split()).rstrip(".")


def _is_missing(error: BaseException, status: int) -> bool:
    is_missing_on_ftp = type(error).__name__ == "error_perm" and str(error).startswith("550")
    return isinstance(error, FileNotFoundError) or status in (404, 410) or is_missing_on_ftp


def _is_refusal(error: BaseException, status: int, code: str) -> bool:
    if 400 <= status < 500 or status in (301, 501):
        return status not in _TRANSIENT_STATUSES and not _TRANSIENT_S3_CODES.search(code)
    return (
        isinstance(error, (PermissionError, IsADirectoryError, NotADirectoryError))
        or getattr(error, "errno", None) in _PERMANENT_ERRNOS
        or str(error).startswith("Forbidden")  # gcsfs's
        or any(_PERMANENT_TYPES.search(kind.__name__) for kind in type(error).__mro__)
    )


def _is_mistake(error: BaseException) -> bool:
    name = type(error).__name__
    is_argument = isinstance(error, (TypeError, ValueError, NotImplementedError))
    return is_argument or "Credential" in name or name == "ParamValidationError"
