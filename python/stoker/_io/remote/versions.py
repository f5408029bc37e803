"""The versions of many small remote files, by which `cache()` knows that its copies are current."""

from __future__ import annotations

import collections
import threading
from collections.abc import Callable, Mapping

from stoker._errors import ReadError, StorageTimeoutError
from stoker._io.remote.backend import FileInfo

# A listing costs a request for a thousand files, but a folder may hold millions that are not used.
_QUESTIONS_BEFORE_LISTING = 16


class _Folder:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.questions = 0
        self.listed: dict[str, str] = {}


class Versions:
    """Asks about single files at first, and lists a folder once it has been asked about often."""

    def __init__(self) -> None:
        self._folders: dict[str, _Folder] = collections.defaultdict(_Folder)

    def of(
        self,
        path: str,
        info_of: Callable[[str], FileInfo | None],
        infos_in: Callable[[str], Mapping[str, FileInfo]],
    ) -> str:
        parent, _, name = path.rpartition("/")
        folder = self._folders[parent]
        with folder.lock:
            folder.questions += 1
            if folder.questions == _QUESTIONS_BEFORE_LISTING:
                infos = infos_in(parent).items()
                folder.listed = {each.rpartition("/")[2]: _text(info) for each, info in infos}
            # The engine remembers each answer, so there is no need to keep it here too.
            if name in folder.listed:
                return folder.listed.pop(name)
        try:
            return _text(info_of(path))
        except StorageTimeoutError:
            raise
        except ReadError:  # Reading the file will report it.
            return ""


def _text(info: FileInfo | None) -> str:
    return f"{info.size} {info.version}" if info and info.version else ""
