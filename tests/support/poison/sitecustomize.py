"""A decoder with a bug: Pillow crashes or hangs, in C, on a BMP whose reserved bytes say so.

Python imports this at start-up when its folder is on PYTHONPATH. postsort knows nothing of it.
"""

import ctypes
import os
import resource
from pathlib import Path

from PIL.BmpImagePlugin import BmpImageFile

_open = BmpImageFile._open


def _open_with_bug(image):
    start = image.fp.tell()
    effect = image.fp.read(10)[6:]
    image.fp.seek(start)
    if effect in (b"SEGV", b"HANG"):
        with Path(os.environ.get("POISON_LOG", os.devnull)).open("ab") as log:
            log.write(effect + b"\n")
    if effect == b"SEGV":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    while effect == b"HANG":
        ctypes.PyDLL(None).sleep(3600)  # PyDLL keeps the interpreter's lock, as a stuck codec may.
    _open(image)


BmpImageFile._open = _open_with_bug
