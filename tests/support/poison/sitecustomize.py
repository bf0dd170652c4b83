"""A decoder with a bug: Pillow crashes, hangs or waits on a BMP whose reserved bytes say so.

Python imports this at start-up when its folder is on PYTHONPATH. postsort knows nothing of it.
In the current folder, poison.log lists the processes that met such a file, and a wait lasts for as
long as poison.gate is there.
"""

import ctypes
import os
import resource
import time
from pathlib import Path

from PIL.BmpImagePlugin import BmpImageFile

_open = BmpImageFile._open


def _open_with_bug(image):
    start = image.fp.tell()
    effect = image.fp.read(10)[6:]
    image.fp.seek(start)
    if effect in (b"SEGV", b"HANG", b"WAIT"):
        with Path("poison.log").open("a") as log:
            print(os.getpid(), file=log)
    while effect == b"WAIT" and Path("poison.gate").exists():
        time.sleep(0.02)
    if effect == b"SEGV":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    while effect == b"HANG":
        ctypes.PyDLL(None).sleep(3600)  # PyDLL keeps the interpreter's lock, as a stuck codec may.
    _open(image)


BmpImageFile._open = _open_with_bug
