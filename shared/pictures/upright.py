"""Turn a stored picture the right way up."""

import threading
from typing import NamedTuple

# The commands that only list or count pieces need not wait for these imports.
lazy import cv2

from postsort.shared.scans.formats import format_of
lazy from postsort.shared.reading.frame import turn_page
lazy from postsort.shared.scans.decode import decode_page

_decoding = threading.Lock()
"""PDFium must not be used by two of the server's threads at once."""


class Picture(NamedTuple):
    """A whole piece, as it lay in the scanner."""

    content: bytes
    """A file of one page, mostly a PNG or JPEG."""
    turn: float
    """The degrees clockwise that make it upright."""

    def as_png(self) -> bytes:
        """Upright, with nothing more lost."""
        return self.content if self._format == "png" and not self.turn else self._upright("png")

    def for_browser(self) -> tuple[str, bytes]:
        """Upright, with its media type. A JPEG stays one, since its PNG is ten times as large."""
        if self._format == "jpeg":
            return "image/jpeg", self._upright("jpeg") if self.turn else self.content
        return "image/png", self.as_png()

    @property
    def _format(self) -> str:
        return (format_of(self.content) or "").lower()

    def _upright(self, format_name: str) -> bytes:
        with _decoding:
            page = turn_page(decode_page(self.content), self.turn)
        return cv2.imencode(f".{format_name}", page)[1].tobytes()
