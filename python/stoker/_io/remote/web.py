"""Web servers. fsspec makes the session, so its storage_options apply, but the requests are ours:
fsspec's rewrite signed addresses, inflate what should stay compressed, and hide the headers.
"""

from __future__ import annotations

import email.utils
import fnmatch
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urljoin

from stoker import _core
from stoker._errors import NotFoundError, ReadError
from stoker._io.remote.backend import (
    Backend,
    FileInfo,
    Marks,
    Reply,
    bare_etag,
    fill,
    range_header,
    size_mark,
)
from stoker._io.remote.direct import DirectConnections, Origin
from stoker._io.remote.index_pages import links_below
from stoker._io.remote.retries import Retrier, Transfer

_DEEPEST_FOLDER = 64
# Last-Modified counts whole seconds, so a file this new may change again and keep its date.
_SETTLING_SECONDS = 2
_ADDRESS_PARTS = re.compile(r"([^/]*//[^/?#]*)([^?#]*)([^#]*)")
_BEFORE_WILDCARD = re.compile(r"[^/]*//[^/]*/([^*?/]*/)*(?=[^?/]*\*)")


class _Answer(NamedTuple):
    status: int
    address: str  # This is where any redirects led.
    headers: Mapping[str, str]
    content: bytes | memoryview


class WebServer(Backend):
    def __init__(self, url: str, options: Mapping[str, Any], retrier: Retrier) -> None:
        import fsspec

        options = {**options.get(url.partition("://")[0], {}), **options}
        options = {name: value for name, value in options.items() if name not in ("http", "https")}
        session = {"requote_redirect_url": False} | dict(options.pop("client_kwargs", None) or {})
        session["auto_decompress"] = False
        self._filesystem = fsspec.filesystem("http", client_kwargs=session, **options)
        self._retrier = retrier
        # Listed paths hold files' real names. These are the links of those that would be misread.
        self._links: dict[str, str] = {}
        self._direct_headers = _direct_headers(self._filesystem)
        self._direct: dict[Origin, DirectConnections] = {}
        self._needing_aiohttp: set[Origin] = set()

    def read(self, transfer: Transfer, path: str, span: range | None) -> Reply:
        answer = self._request(transfer, "GET", self._link(path), span)
        return Reply(answer.content, _marks(answer), answer.headers.get("Content-Encoding", ""))

    def read_into(self, transfer: Transfer, path: str, span: range, room: memoryview) -> Reply:
        address = self._link(path)
        origin, target = _direct_request(address)
        if origin and self._direct_headers is not None and origin not in self._needing_aiohttp:
            if origin not in self._direct:
                self._direct[origin] = DirectConnections(origin)
            headers = {**self._direct_headers, "Range": range_header(span)}
            if received := self._direct[origin].receive(transfer, target, headers, room):
                content = room if received.size == len(room) else room[: received.size]
                return Reply(content, _marks(_Answer(206, address, received.headers, content)))
        answer = self._request(transfer, "GET", address, span, room=room)
        if origin:
            self._needing_aiohttp.add(origin)
        return Reply(answer.content, _marks(answer))

    def info(self, path: str) -> FileInfo | None:
        answer = self._retrier.run(path, lambda transfer: self._probe(transfer, self._link(path)))
        if answer.address.endswith("/") and _is_page(answer):
            return None
        marks = dict(_marks(answer))
        if "modified" in marks and not _has_settled(answer.headers):
            del marks["modified"]
        version = marks.get("etag") or marks.get("modified", "")
        return FileInfo(int(marks.get("size", len(answer.content))), version, marks)

    def match(self, pattern: str) -> Mapping[str, FileInfo | None]:
        start = _BEFORE_WILDCARD.match(pattern)
        if start is None:
            return {pattern: None}
        folder = start[0]
        below, query = _split_query(pattern[len(folder) :])
        parts = unquote(below).split("/")
        depth = _DEEPEST_FOLDER if "**" in parts else len(parts) - 1
        found = self._walk(folder, query, depth, parts)
        return {link: None for name, link in found if name[-1] != "/" and _fits(name, parts)}

    def walk(self, root: str, is_recursive: bool) -> Sequence[str]:
        start = root.rstrip("/") + "/"
        folder, query = _split_query(self._links.get(start, root))
        depth = _DEEPEST_FOLDER if is_recursive else 0
        found = dict(self._walk(folder.rstrip("/") + "/", query, depth, ["**"]))
        for name, link in found.items():
            if start + name != link and _encoded(start + name) != _encoded(link):
                self._links[start + name] = link
        return [name for name in found if is_recursive or "/" not in name[:-1]]

    def _link(self, path: str) -> str:
        return self._links.get(path, path)

    def _walk(
        self, folder: str, query: str, depth: int, parts: Sequence[str]
    ) -> Iterator[tuple[str, str]]:
        """Yields the relative path and the address of each link, down to `depth` folders.

        A folder's `query`, which may be a signature for all that is in it, is passed on.
        """
        address = folder + query
        page = self._retrier.run(address, lambda transfer: self._request(transfer, "GET", address))
        links = links_below(page.address, bytes(page.content)) if _is_page(page) else {}
        is_open_ended = parts[0] == "**"
        for name, link in links.items():
            yield name, folder + link + ("" if "?" in link else query)
            if not name.endswith("/"):
                continue
            if depth == 0 and is_open_ended and folder.count("/") > _DEEPEST_FOLDER:
                shown = _core.printable_address(folder)
                raise ReadError(f"{shown}: the folders are more than {_DEEPEST_FOLDER} deep.")
            if depth > 0 and (is_open_ended or fnmatch.fnmatchcase(name.split("/")[0], parts[0])):
                rest = parts if is_open_ended else parts[1:]
                for inner, inner_link in self._walk(folder + link, query, depth - 1, rest):
                    yield name + inner, inner_link

    def _probe(self, transfer: Transfer, address: str) -> _Answer:
        """Returns an answer that gives the file's size, with as little of the content as can be."""
        import aiohttp

        try:
            answer = self._request(transfer, "HEAD", address)
            if "size" in _marks(answer):
                return answer
        except aiohttp.ClientResponseError as error:
            # Some servers have no HEAD, and a signature is often valid for GET alone.
            if error.status in (408, 429) or error.status > 501:
                raise
        try:
            answer = self._request(transfer, "GET", address, range(1), needs_body=False)
            if "size" in _marks(answer):
                return answer
        except aiohttp.ClientResponseError as error:
            if error.status != 416:  # An empty file has no first byte.
                raise
        return self._request(transfer, "GET", address)

    def _request(
        self,
        transfer: Transfer,
        method: str,
        address: str,
        span: range | None = None,
        needs_body: bool = True,
        room: memoryview | None = None,
    ) -> _Answer:
        import aiohttp
        import yarl

        options = dict(self._filesystem.kwargs)
        # The offsets of a range count the bytes as they are sent, so those must not be compressed.
        options["headers"] = {**(options.get("headers") or {}), "Accept-Encoding": "identity"}
        if span is not None:
            options["headers"]["Range"] = range_header(span)
        if "timeout" not in self._filesystem.client_kwargs:  # The default ends any 5-minute read.
            options.setdefault("timeout", aiohttp.ClientTimeout())
        parts = _ADDRESS_PARTS.match(address)
        if parts is None:
            raise NotFoundError(f"{_core.printable_address(address)}: this is no web address.")
        url = yarl.URL(f"{yarl.URL(parts[1])}".rstrip("/") + _encoded(address), encoded=True)

        async def request() -> _Answer:
            session = await self._filesystem.set_session()
            async with session.request(method, url, **options) as response:
                response.raise_for_status()
                transfer.follow(response)
                content: bytes | memoryview = b""
                if room is not None and response.content_length == len(room):
                    content = await fill(room, response.content.readany, transfer)
                elif needs_body:
                    content = await response.read()
                return _Answer(response.status, str(response.url), response.headers, content)

        return transfer.wait(request(), self._filesystem.loop)


def _direct_headers(filesystem: Any) -> dict[str, str] | None:
    """Returns the headers to send, or None if any other option needs aiohttp, as a proxy does."""
    from fsspec.implementations.http import get_client

    session, request = filesystem.client_kwargs, filesystem.kwargs
    options = {*session, *request} - {"headers", "requote_redirect_url", "auto_decompress"}
    given = [part.get("headers") or {} for part in (session, request)]
    if options or filesystem.get_client is not get_client:
        return None
    if not all(isinstance(headers, dict) for headers in given):
        return None
    merged = [("User-Agent", "stoker"), ("Accept", "*/*"), *given[0].items(), *given[1].items()]
    if not all(str(value).isascii() for _, value in merged):  # http.client cannot send UTF-8.
        return None
    return {name.title(): value for name, value in merged} | {"Accept-Encoding": "identity"}


@functools.lru_cache(1024)
def _direct_request(address: str) -> tuple[Origin | None, str]:
    """Returns an address's server and what to ask it for. One with a login has no plain server."""
    import yarl

    parts = _ADDRESS_PARTS.match(address)
    url = yarl.URL(parts[1] if parts and "@" not in parts[1] else "")
    if not url.raw_host or not url.port:
        return None, ""
    return Origin(url.scheme == "https", url.raw_host, url.port), _encoded(address)


def _split_query(address: str) -> tuple[str, str]:
    start, mark, query = address.partition("?")
    return start, mark + query


def _encoded(address: str) -> str:
    """Returns the path and query as they were given, escaping only what HTTP cannot carry."""
    parts = _ADDRESS_PARTS.match(address)
    path, query = (parts[2] or "/", parts[3]) if parts else ("/", "")
    if "/./" in path or "/../" in path:
        path = urljoin("/", path)
    target = re.sub("%(?![0-9A-Fa-f]{2})", "%25", path + query)
    return quote(target, safe="%/?:@!$&'()*+,;=[]", errors="surrogateescape")


def _fits(path: str, parts: Sequence[str]) -> bool:
    name, _, rest = path.partition("/")
    if not path or not parts:
        return not path and not parts
    if parts[0] == "**":
        return len(parts) == 1 or _fits(path, parts[1:]) or _fits(rest, parts)
    return fnmatch.fnmatchcase(name, parts[0]) and _fits(rest, parts[1:])


def _is_page(answer: _Answer) -> bool:
    return "html" in answer.headers.get("Content-Type", "text/html")


def _marks(answer: _Answer) -> Marks:
    headers = answer.headers
    marks = size_mark(headers.get("Content-Range"))
    if answer.status == 200 and "Content-Length" in headers:
        marks["size"] = headers["Content-Length"]
    if headers.get("ETag"):
        marks["etag"] = bare_etag(headers["ETag"])
    elif headers.get("Last-Modified"):
        marks["modified"] = headers["Last-Modified"]
    return marks


def _has_settled(headers: Mapping[str, str]) -> bool:
    now, modified = (
        email.utils.parsedate_tz(headers.get(name, "")) for name in ("Date", "Last-Modified")
    )
    if now is None or modified is None:
        return False
    return email.utils.mktime_tz(now) - email.utils.mktime_tz(modified) >= _SETTLING_SECONDS
