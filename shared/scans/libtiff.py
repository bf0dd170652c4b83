"""Hear what Pillow's libtiff says of damaged pixels.

Left alone it prints that on standard error, and Pillow returns a garbled fax page as if it were
whole. Pillow has no setting for this, so the handler is set in the library that it has loaded.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from PIL import _imaging

from postsort.shared.scans.failures import damaged

_heard = threading.local()


def _on_error(function: bytes | None, _template: bytes, _arguments: int) -> None:
    # Complaints about a tag, such as orientation 0, come from elsewhere and cost no pixels.
    if function and b"Decode" in function:
        _heard.damage = True


_HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)(_on_error)

# Where libtiff is linked in without its names, it keeps its own handler.
with suppress(AttributeError, OSError):
    ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(_HANDLER)


@contextmanager
def refusing_garbled_strips() -> Iterator[None]:
    _heard.damage = False
    yield
    if _heard.damage:
        raise damaged("TIFF page", "its compressed pixels are garbled")
