"""Notices when a remote file is replaced while it is being read in parts."""

from __future__ import annotations

import array

from stoker import _core
from stoker._io.remote.backend import FileInfo, Marks

_MOST_BLOCKS = 4096
_SMALLEST_BLOCK = 512
# Two contents can agree on these.
_WEAK_MARKS = frozenset({"size", "modified"})


class ChangeDetector:
    """Compares each part of one file with what the server said when the file was opened.

    Where the server identifies the content weakly or not at all, the bytes are compared instead,
    by block, with those that were read before.
    """

    def __init__(self, info: FileInfo) -> None:
        self._size = info.size
        self._marks = info.all_marks
        self._block_size = _SMALLEST_BLOCK * (info.size // (_SMALLEST_BLOCK * _MOST_BLOCKS) + 1)
        self._checksums = array.array("I")

    def agrees_with(self, marks: Marks) -> bool:
        return all(self._marks.get(name, value) == value for name, value in marks.items())

    def accepts(self, marks: Marks, offset: int, content: bytes | memoryview) -> bool:
        if not self.agrees_with(marks):
            return False
        is_identified = bool((self._marks.keys() & marks.keys()) - _WEAK_MARKS)
        return is_identified or self._has_the_same_blocks(offset, memoryview(content))

    def _has_the_same_blocks(self, offset: int, content: memoryview) -> bool:
        step, end = self._block_size, offset + len(content)
        if not self._checksums:
            self._checksums = array.array("I", [0]) * (self._size // step + 1)
        last = -(-end // step) if end == self._size else end // step
        first = -(-offset // step)
        blocks = content[first * step - offset : max(last * step - offset, 0)]
        for block, hashed in enumerate(_core.block_hashes(blocks, step), first):
            checksum = hashed or 1  # 0 means not yet read
            if self._checksums[block] not in (0, checksum):
                return False
            self._checksums[block] = checksum
        return True
