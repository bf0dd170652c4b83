"""Find where a PDF ends, so that padding after it is not taken for a file that was cut short."""

import io
import re
from typing import Any, BinaryIO

_BLOCK_BYTES = 1 << 16
_OVERLAP_BYTES = 64
_END = re.compile(rb"%%EOF|startxref\s{1,4}\d{1,20}\s")
_OBJECT = re.compile(rb"\d obj\b")


def find_end(file: BinaryIO, size: int) -> int | None:
    """The offset after the last end mark; None if there is none, or if an object follows it.

    A file whose appended pages are cut off would otherwise open as if they had never been added.
    """
    for stop in range(size, 0, -_BLOCK_BYTES):
        start = file.seek(max(0, stop - _BLOCK_BYTES))
        block = file.read(stop - start + _OVERLAP_BYTES)
        end = max((mark.end() for mark in _END.finditer(block)), default=0)
        if _OBJECT.search(block, end):
            return None
        if end:
            return start + end
    return None


class FileUpTo(io.RawIOBase):
    """The start of an open file. qpdf looks for a PDF's index only in the last kilobyte."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size = file, size
        file.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            return self._file.seek(self._size + offset)
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(max(0, min(len(buffer), self._size - self._file.tell())))
        buffer[: len(data)] = data
        return len(data)
