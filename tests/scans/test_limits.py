"""Each file is decoded in a process that has little memory and little time."""

import json
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from postsort.shared.scans import limits
from tests.scans.files import encode, field, pdf_of, png_chunk

CAPPED = """
import json, resource, sys
from pathlib import Path
import psutil
import postsort.shared.scans.pdf.decode
from postsort.shared.scans.decode import ScanError, decode_file

memory = psutil.Process().memory_info().vms + (int(sys.argv[2]) << 20)
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
try:
    print(json.dumps([page.shape for page in decode_file(Path(sys.argv[1]))]))
except ScanError as error:
    print(json.dumps([error.reason, error.detail]))
"""
SIDE = 30_000


def decode_capped(path, megabytes):
    threads = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")
    command = [sys.executable, "-c", CAPPED, path, str(megabytes)]
    finished = subprocess.run(command, capture_output=True, text=True, env=os.environ | threads)
    assert (finished.returncode, finished.stderr) == (0, "")
    return json.loads(finished.stdout)


def tiff_of(pages, side=8):
    """White G4 pages, which all point at one strip."""
    strip = b"\xff" * (side // 8 + 4 & ~1)
    tags = {256: side, 257: side, 259: 4, 262: 0, 273: 8, 279: len(strip)}
    table = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    start, size = 8 + len(strip), 6 + len(table)
    nexts = [*(start + size * number for number in range(1, pages)), 0]
    directories = (struct.pack("<H", len(tags)) + table + struct.pack("<I", at) for at in nexts)
    return b"II*\0" + struct.pack("<I", start) + strip + b"".join(directories)


def huge_png():
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 1, 0, 0, 0, 0))
    pixels = png_chunk(b"IDAT", zlib.compress(bytes(1 << 20)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + png_chunk(b"IEND", b"")


def restated(format_name, layout, place):
    """A small image whose header claims a huge size."""
    data = bytearray(encode(field(), format_name))
    struct.pack_into(layout, data, place(data), SIDE, SIDE)
    return data


TOO_MANY_PIXELS = {
    "png": huge_png,
    "jpeg": lambda: restated("JPEG", ">HH", lambda data: data.index(b"\xff\xc0") + 5),
    "bmp": lambda: restated("BMP", "<II", lambda _: 18),
    "gif": lambda: restated("GIF", "<HH", lambda _: 6),
    "pnm": lambda: b"P5 12000 12000 255\n",
    "tiff": lambda: tiff_of(1, SIDE),
    "pdf": lambda: pdf_of([field()], size=(SIDE, SIDE)),
}


@pytest.mark.parametrize("kind", TOO_MANY_PIXELS)
def test_too_many_pixels_fail_before_they_take_memory(tmp_path, kind):
    (path := tmp_path / "scan").write_bytes(TOO_MANY_PIXELS[kind]())
    reason, detail = decode_capped(path, 64)
    assert reason == "too_large"
    assert f"the limit is {limits.MAX_PIXELS:,}" in detail


@pytest.mark.parametrize(
    ("format_name", "limit"), [("PNG", limits.MAX_PAGE_BYTES), ("TIFF", limits.MAX_FILE_BYTES)]
)
def test_too_many_bytes_fail_before_they_are_read(tmp_path, format_name, limit):
    (path := tmp_path / "scan").write_bytes(encode(field(), format_name))
    os.truncate(path, limit + 1)
    reason, detail = decode_capped(path, 64)
    assert reason == "too_large"
    assert f"the limit is {limit >> 20:,} MiB" in detail


@pytest.mark.parametrize(
    "write",
    [tiff_of, lambda count: pdf_of([np.zeros((1, 1), np.uint8)] * count)],
    ids=["tiff", "pdf"],
)
def test_too_many_pages_fail_before_any_is_read(tmp_path, write):
    (path := tmp_path / "scan").write_bytes(write(limits.MAX_PAGES + 1))
    assert decode_capped(path, 64) == [
        "too_large",
        f"the file has more pages than the limit of {limits.MAX_PAGES:,}",
    ]


def test_a_tiff_of_2000_pages_passes(tmp_path):
    (path := tmp_path / "scan").write_bytes(tiff_of(2000))
    assert decode_capped(path, 64) == [[8, 8]] * 2000


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "PDF"])
def test_an_a4_colour_page_at_600_dpi_passes(tmp_path, format_name):
    Image.new("RGB", (4961, 7016), "ivory").save(tmp_path / "scan", format_name, compress_level=1)
    assert decode_capped(tmp_path / "scan", 512) == [[7016, 4961]]
