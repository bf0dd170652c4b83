"""Hear what Pillow's libtiff says of damaged pixels.

Left alone it prints that on standard error, and Pillow returns a garbled fax page as if it were
whole. Pillow has no setting for this, so the handler is set in the library that it has loaded.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from PIL import Image

from postsort.shared.scans.failures import damaged

_heard = threading.local()


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)
def _on_error(function: bytes | None, _template: bytes, _arguments: int) -> None:
    # Complaints about a tag, such as orientation 0, come from elsewhere and cost no pixels.
    if function and b"Decode" in function:
        _heard.damage = True


# Where libtiff is linked in without its names, it keeps its own handler.
with suppress(AttributeError, OSError):
    ctypes.CDLL(Image.core.__file__).TIFFSetErrorHandler(_on_error)


@contextmanager
def refusing_garbled_strips() -> Iterator[None]:
    _heard.damage = False
    yield
    if _heard.damage:
        raise damaged("TIFF page", "its compressed pixels are garbled")
