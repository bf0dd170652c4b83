"""Pages that stay encoded until they are read, since a scan takes 40 times as much as pixels."""

from collections.abc import Sequence
from typing import overload

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.decode import decode_page


class EncodedPages(Sequence[Grey]):
    def __init__(self, files: Sequence[bytes]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    @overload
    def __getitem__(self, index: int) -> Grey: ...
    @overload
    def __getitem__(self, index: slice) -> EncodedPages: ...
    def __getitem__(self, index: int | slice) -> Grey | EncodedPages:
        if isinstance(index, slice):
            return EncodedPages(self.files[index])
        return decode_page(self.files[index])
