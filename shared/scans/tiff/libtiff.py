"""Hear what Pillow's libtiff says of damaged pixels.

Left alone, libtiff prints its complaint on standard error, and Pillow returns a garbled fax page
as if it were whole, so that a wrong code could be read from it. Neither Pillow nor OpenCV has a
public way to learn of this. That is the reason for using the private `PIL._imaging`: it names the
library that Pillow has loaded, in which libtiff's own public handler is then set.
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

# Some builds of Pillow do not export libtiff's functions. There the damage goes unheard.
with suppress(AttributeError, OSError):
    ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(_HANDLER)


@contextmanager
def refusing_garbled_strips() -> Iterator[None]:
    _heard.damage = False
    yield
    if _heard.damage:
        raise damaged("TIFF page", "its compressed pixels are garbled")
