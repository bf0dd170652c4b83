"""Damage sound files at random, and check that each still gives pages or a ScanError.

The tests do a little of this. For a longer run, with bounds checks in the kernels:

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.scans.fuzzing SECONDS
"""

import io
import random
import re
import struct
import sys
import time
import traceback
import zlib
from collections import Counter
from contextlib import suppress
from itertools import count

import numpy as np
import pikepdf
import pillow_heif
from PIL import Image

from postsort.shared.scans.decode import ScanError, decode_page, decode_pages, decode_red
from postsort.shared.scans.pages import may_hold_many_pages
from postsort.shared.scans.png import SIGNATURE, is_bare_grey_png
from tests.scans.files import encode, encode_pages, field, pdf_of, png_chunk, split, tiff_from

GREY = field()[20:52, 10:50].copy()
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
_EDGES = (0, 1, 2, 3, 4, 8, 16, 127, 128, 255)
_PDF_VALUES = (
    b"0",
    b"-1",
    b"1.5",
    b"99999999999",
    b"null",
    b"[]",
    b"<<>>",
    b"/X",
    b"(x)",
    b"2 0 R",
)


def sound_files():
    exif = Image.Exif()
    exif[274] = 6
    planes = {256: [40], 257: [32], 258: [16] * 3, 262: [2], 277: [3], 284: [2]}
    pillow_heif.from_pillow(Image.fromarray(COLOUR)).save(heic := io.BytesIO())
    return {
        "png": [
            *(encode(pixels, "PNG") for pixels in (GREY, COLOUR, np.dstack([COLOUR, GREY]))),
            encode(Image.fromarray(COLOUR).convert("P"), "PNG", transparency=0, exif=exif),
        ],
        "jpeg": [
            encode(GREY, "JPEG", dpi=(200, 100), exif=exif),
            encode(COLOUR, "JPEG", progressive=True),
        ],
        "tiff": [
            encode_pages([GREY, COLOUR], "TIFF", big_tiff=True, dpi=(200, 100)),
            encode_pages([GREY, COLOUR], "TIFF", compression="jpeg", tiffinfo={254: 1}),
            encode(GREY > 128, "TIFF", compression="group4"),
            tiff_from(planes, [(GREY * np.uint16(257)).tobytes()] * 3),
        ],
        "pdf": [pdf_of([GREY, GREY]), encode(COLOUR, "PDF"), _pdf_with_form_layer_and_field()],
        "heif": [heic.getvalue()],
    }


def _pdf_with_form_layer_and_field():
    with pikepdf.open(io.BytesIO(encode(GREY, "PDF"))) as pdf:
        page, name = pdf.pages[0], pikepdf.Name
        layer = pdf.make_indirect(pikepdf.Dictionary(Type=name.OCG, Name="x"))
        pdf.Root.OCProperties = {"/OCGs": [layer], "/D": {"/ON": [layer]}}
        page.Resources.XObject.F = pdf.make_stream(
            page.Contents.read_bytes(), Subtype=name.Form, BBox=[0, 0, 40, 32], OC=layer
        )
        page.Contents.write(b"/F Do")
        widget = pikepdf.Dictionary(Subtype=name.Widget, FT=name.Tx, V="1", Rect=[0, 0, 20, 20])
        page.Annots = [pdf.make_indirect(widget)]
        pdf.Root.AcroForm = {"/Fields": [page.Annots[0]], "/DA": "/Helv 9 Tf"}
        pdf.save(buffer := io.BytesIO(), compress_streams=False, static_id=True)
    return buffer.getvalue()


def damage(data, rng):
    if data.startswith(SIGNATURE) and rng.random() < 0.8:
        return _damage_behind_checksums(data, rng)
    if data.startswith(b"%PDF") and rng.random() < 0.7:
        value = rng.choice(list(re.finditer(rb"\d+ 0 R|/[A-Za-z]+|(?<=[ \[])[\d.]+ ", data)))
        return b"%s %s %s" % (data[: value.start()], rng.choice(_PDF_VALUES), data[value.end() :])
    return damage_bytes(data, rng)


def damage_bytes(whole, rng):
    data = bytearray(whole)
    for _ in range(rng.randint(1, 3)):
        # Headers are at a file's start or its end.
        at = rng.choice([rng.randrange(len(data) + 1), rng.randrange(200), -rng.randrange(2, 200)])
        if rng.random() < 0.85:
            data[at : at + 1] = [rng.choice([*_EDGES, rng.randrange(256)])]
        else:
            data[at : at + rng.choice([0, 4, len(data)])] = rng.randbytes(rng.randrange(5))
    return bytes(data)


def _damage_behind_checksums(data, rng):
    """Most damage to a PNG stops at a checksum, so these are made right again."""
    chunks, at = [], len(SIGNATURE)
    while at < len(data):
        length, name = struct.unpack_from(">I4s", data, at)
        chunks.append([name, data[at + 8 : at + 8 + length]])
        at += 12 + length
    name, content = chunk = rng.choice(chunks[:-1])
    if name == b"IDAT":
        chunk[1] = zlib.compress(damage_bytes(zlib.decompress(content), rng))
    else:
        at = rng.randrange(len(content))
        chunk[1] = content[:at] + bytes([rng.choice(_EDGES)]) + content[at + 1 :]
    return SIGNATURE + b"".join(png_chunk(*each) for each in chunks)


def check(data):
    """Take a file the way that a worker does. Returns how many pages it gave."""
    parts = [page.data for page in split(data)] if may_hold_many_pages(data) else [data]
    pages = 0
    for part, page in zip(parts, decode_pages(parts, lambda: None), strict=True):
        if isinstance(page, ScanError):
            assert page.detail
            continue
        assert (page.ndim, page.dtype, page.size > 0) == (2, np.uint8, True)
        if part.startswith(SIGNATURE):
            assert np.array_equal(page, decode_page(part))
        is_bare_grey_png(part)
        with suppress(ScanError):
            assert (red := decode_red(part)) is None or red.shape == page.shape
        pages += 1
    return pages


def main(seconds):
    for kind, files in (sound := sound_files()).items():
        finds, end = Counter(), time.process_time() + seconds / len(sound)
        for seed in count():
            rng = random.Random(seed)
            try:
                check(damage(rng.choice(files), rng))
            except Exception:
                place = "".join(traceback.format_exc(-2).splitlines(keepends=True)[1:])
                finds[place] += 1
                if finds[place] == 1:
                    print(f"{kind}, seed {seed}:\n{place}")
            if time.process_time() > end:
                break
        print(f"{kind}: {seed + 1:,} files, {finds.total():,} faults", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]))
