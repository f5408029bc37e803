"""The Hugging Face Hub, where a read is one request for the bytes that are needed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from stoker._io.remote.backend import FileInfo, Reply, bare_etag, range_header, size_mark
from stoker._io.remote.filesystem import FileSystem
from stoker._io.remote.retries import Retrier, Transfer

_CONTENT_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


class HuggingFaceHub(FileSystem):
    _walk_options: Mapping[str, Any] = {}  # Git has no empty folders.

    def __init__(self, url: str, options: Mapping[str, Any], retrier: Retrier) -> None:
        super().__init__(url, {**options, "skip_instance_cache": True}, retrier)

    def read(self, transfer: Transfer, path: str, span: range | None) -> Reply:
        # HfFileSystem would list the file's folder before each read, and fetch 5 MB more.
        from huggingface_hub import utils

        headers = utils.build_hf_headers(token=self._filesystem.token)
        if span is not None:
            headers |= {"Range": range_header(span), "Accept-Encoding": "identity"}
        # This library's timeout is for each wait on the socket, and so for stalls.
        answer = utils.get_session().get(
            self._download_address(path), headers=headers, timeout=self._retrier.timeout
        )
        answer.raise_for_status()
        # The Hub names a large file's hash in its redirect, and a small one's in the ETag.
        linked = (step.headers.get("X-Linked-Etag") for step in (*answer.history, answer))
        tag = bare_etag(next(filter(None, linked), answer.headers.get("ETag", "")))
        marks = size_mark(answer.headers.get("Content-Range")) | _hash_mark(tag)
        return Reply(answer.content, marks)

    def _download_address(self, path: str) -> str:
        from huggingface_hub import hf_hub_url

        place = self._filesystem.resolve_path(path)
        if not hasattr(place, "repo_id"):  # It is in a bucket.
            return str(self._filesystem.url(path))
        address: str = hf_hub_url(
            place.repo_id,
            place.path_in_repo,
            repo_type=place.repo_type,
            revision=place.revision,
            endpoint=self._filesystem.endpoint,
        )
        return address

    def _file_info(self, found: Mapping[str, Any]) -> FileInfo:
        blob, large_file = found.get("blob_id") or "", found.get("lfs")
        marks = _hash_mark(large_file["sha256"] if large_file else blob)
        return FileInfo(int(found["size"]), blob or found.get("xet_hash") or "", marks)


def _hash_mark(tag: str) -> dict[str, str]:
    """Git's SHA-1 and a large file's SHA-256 are different marks."""
    return {f"hash of {len(tag)} digits": tag} if _CONTENT_HASH.fullmatch(tag) else {}
