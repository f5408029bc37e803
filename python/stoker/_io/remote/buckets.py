"""S3 and Google Cloud Storage, where a read is one request that also says what version it read."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from stoker._io.remote.backend import FileInfo, Reply, bare_etag, fill, range_header, size_mark
from stoker._io.remote.filesystem import FileSystem
from stoker._io.remote.retries import Retrier, Transfer, current_transfer

CONNECTIONS = 64


class S3Bucket(FileSystem):
    _walk_options: Mapping[str, Any] = {}  # A whole prefix is listed at once.

    def __init__(self, url: str, options: Mapping[str, Any], retrier: Retrier) -> None:
        config = {"max_pool_connections": CONNECTIONS} | dict(options.get("config_kwargs") or {})
        super().__init__(url, {**options, "config_kwargs": config}, retrier)

    def read(self, transfer: Transfer, path: str, span: range | None) -> Reply:
        return transfer.wait(self._get(transfer, path, span), self._filesystem.loop)

    def read_into(self, transfer: Transfer, path: str, span: range, room: memoryview) -> Reply:
        return transfer.wait(self._get(transfer, path, span, room), self._filesystem.loop)

    async def _get(
        self, transfer: Transfer, path: str, span: range | None, room: memoryview | None = None
    ) -> Reply:
        # s3fs's cat_file would first ask for the size, and hides both the ETag and the progress.
        bucket, key, version = self._filesystem.split_path(path)
        request = {"Bucket": bucket, "Key": key}
        if version:
            request["VersionId"] = version
        if span is not None:
            request["Range"] = range_header(span)
        answer = await self._filesystem._call_s3("get_object", **request)
        marks = size_mark(answer.get("ContentRange")) | _etag_mark(answer)
        next_piece = functools.partial(answer["Body"].read, 1 << 20)
        pieces = []
        try:
            if room is not None and answer.get("ContentLength") == len(room):
                return Reply(await fill(room, next_piece, transfer), marks)
            while piece := await next_piece():
                pieces.append(piece)
                transfer.advance(len(piece))
        finally:
            answer["Body"].close()
        return Reply(b"".join(pieces), marks, answer.get("ContentEncoding", ""))

    def _request(self, transfer: Transfer, method: str, inner: str, **options: Any) -> Any:
        async def request() -> Any:
            await self._filesystem.set_session()
            client = await self._filesystem.get_s3(self._filesystem.split_path(inner)[0])
            client.meta.events.register("after-call.s3", _count_s3_answer, unique_id=__name__)
            return await getattr(self._filesystem, f"_{method}")(inner, **options)

        return transfer.wait(request(), self._filesystem.loop, is_patient=method != "info")

    def _file_info(self, found: Mapping[str, Any]) -> FileInfo:
        marks = _etag_mark(found)
        return FileInfo(int(found["size"]), marks.get("etag", ""), marks)


class GoogleBucket(FileSystem):
    _walk_options: Mapping[str, Any] = {}

    def __init__(self, url: str, options: Mapping[str, Any], retrier: Retrier) -> None:
        session = dict(options.get("session_kwargs") or {})
        session["trace_configs"] = [*session.get("trace_configs", ()), _response_tracer()]
        super().__init__(url, {**options, "session_kwargs": session}, retrier)

    def read(self, transfer: Transfer, path: str, span: range | None) -> Reply:
        limits = {} if span is None else {"start": span.start, "end": span.stop}
        request = self._filesystem._cat_file(path, concurrency=1, **limits)
        content = bytes(transfer.wait(request, self._filesystem.loop))
        headers = {} if transfer.response is None else transfer.response.headers
        marks = size_mark(headers.get("Content-Range"))
        if generation := headers.get("x-goog-generation"):
            marks["generation"] = generation
        return Reply(content, marks)

    def _file_info(self, found: Mapping[str, Any]) -> FileInfo:
        generation = str(found.get("generation") or "")
        marks = {"generation": generation} if generation else {}
        return FileInfo(int(found["size"]), generation, marks)


def _etag_mark(described: Mapping[str, Any]) -> dict[str, str]:
    return {"etag": bare_etag(described["ETag"])} if described.get("ETag") else {}


def _count_s3_answer(http_response: Any, **_: Any) -> None:
    """Each page of a long listing is progress."""
    if (transfer := current_transfer.get()) and http_response.status_code < 300:
        transfer.advance()


@functools.cache
def _response_tracer() -> Any:
    """Returns an aiohttp hook that shows us the responses that gcsfs keeps to itself."""
    import aiohttp

    async def follow(session: Any, context: Any, event: Any) -> None:
        if (transfer := current_transfer.get()) and event.response.status < 300:
            transfer.follow(event.response)

    tracer = aiohttp.TraceConfig()
    tracer.on_request_end.append(follow)
    return tracer
