"""The sizes and versions of many remote files, which `cache()` and videos ask for one by one."""

from __future__ import annotations

import collections
import threading
from collections.abc import Callable, Mapping

from stoker._io.remote.backend import FileInfo

# A listing costs a request for a thousand files, but a folder may hold millions that are not used.
_QUESTIONS_BEFORE_LISTING = 16


class _Folder:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.questions = 0
        self.listed: dict[str, FileInfo] = {}


class Listings:
    """Lists a folder once it has been asked about often."""

    def __init__(self) -> None:
        self._folders: dict[str, _Folder] = collections.defaultdict(_Folder)

    def find(self, path: str, infos_in: Callable[[str], Mapping[str, FileInfo]]) -> FileInfo | None:
        """None if the server must be asked about this file by itself."""
        parent, _, name = path.rpartition("/")
        folder = self._folders[parent]
        with folder.lock:
            folder.questions += 1
            if folder.questions == _QUESTIONS_BEFORE_LISTING:
                infos = infos_in(parent).items()
                folder.listed = {each.rpartition("/")[2]: info for each, info in infos}
            # The caller remembers each answer, so there is no need to keep it here too.
            return folder.listed.pop(name, None)
