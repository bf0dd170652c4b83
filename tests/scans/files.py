"""Scans in many forms, made from one field."""

import io
import struct
import zlib
from itertools import accumulate

import numpy as np
from PIL import Image

from postsort.shared.sample import compose_code
from postsort.shared.scans.pages import split_pages


def field(code="40213"):
    return compose_code(code, np.random.default_rng(0))


def encode(image, format_name, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer := io.BytesIO(), format_name, **options)
    return buffer.getvalue()


def encode_pages(pages, format_name, **options):
    first, *rest = (Image.fromarray(page) for page in pages)
    return encode(first, format_name, save_all=True, append_images=rest, **options)


def split(data):
    return list(split_pages(io.BytesIO(data)))


def difference(page, expected):
    """The mean difference in grey, in whichever polarity is nearer."""
    assert (page.shape, page.dtype) == (expected.shape, np.uint8)
    return min(np.abs(each.astype(int) - expected).mean() for each in (page, 255 - page))


def png_chunk(name, content):
    checksum = struct.pack(">I", zlib.crc32(name + content))
    return struct.pack(">I", len(content)) + name + content + checksum


def tiff_of(samples, deflated=False):
    """A TIFF of (height, width, 1 or 2) grey and alpha, in the array's own type and byte order."""
    (height, width, count), order = samples.shape, samples.dtype.str[0]
    pixels = zlib.compress(samples.tobytes()) if deflated else samples.tobytes()
    tags = {256: [width], 257: [height], 258: [8 * samples.itemsize] * count}
    tags |= {259: [8 if deflated else 1], 262: [1], 273: [8], 277: [count], 279: [len(pixels)]}
    tags |= {338: [2]} if count == 2 else {339: [2 if samples.dtype.kind == "i" else 1]}
    entries = (
        struct.pack(f"{order}HHI{'2H' if len(v) == 2 else 'I'}", tag, 5 - len(v), len(v), *v)
        for tag, v in tags.items()
    )
    header = struct.pack(f"{order}2sHI", b"II" if order == "<" else b"MM", 42, 8 + len(pixels))
    return b"".join([header, pixels, struct.pack(f"{order}H", len(tags)), *entries, bytes(4)])


def tiff_from(tags, strips, order="<"):
    """A TIFF of one page, from its strips and its other tags, each a list of numbers."""
    sizes = [len(strip) for strip in strips]
    tags = tags | {273: list(accumulate(sizes[:-1], initial=8)), 279: sizes}
    body, entries = b"".join(strips) + bytes(sum(sizes) % 2), []
    for tag, values in sorted(tags.items()):
        entries.append((tag, 4, len(values), 8 + len(body) if values[1:] else values[0]))
        body += struct.pack(f"{order}{len(values)}I", *values)
    header = struct.pack(f"{order}2sHI", b"II" if order == "<" else b"MM", 42, 8 + len(body))
    table = b"".join(struct.pack(f"{order}HHII", *entry) for entry in entries)
    return header + body + struct.pack(f"{order}H", len(entries)) + table + bytes(4)


def without_height(jpeg, stand_in):
    at = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:at] + stand_in.to_bytes(2) + jpeg[at + 2 :]


def pdf_of(pages, rotate=0, shared_resources=False, size=None, cut=0):
    """A scanned PDF with lossless images. `cut` bytes are missing from each image's end."""

    def stream(entries, content):
        return b"<<%s/Length %d>>\nstream\n%s\nendstream" % (entries, len(content), content)

    def resources(numbers):
        return b"<</XObject<<%s>>>>" % b"".join(b"/I%d %d 0 R" % (n, 4 + 3 * n) for n in numbers)

    kids = b" ".join(b"%d 0 R" % (6 + 3 * number) for number in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, len(pages)),
        resources(range(len(pages))),
    ]
    for number, page in enumerate(pages):
        height, width = page.shape
        pixels = zlib.compress(page.tobytes())
        objects += [
            stream(
                b"/Subtype/Image/Width %d/Height %d/ColorSpace/DeviceGray/BitsPerComponent 8"
                b"/Filter/FlateDecode" % (size or (width, height)),
                pixels[: len(pixels) - cut],
            ),
            stream(b"", b"q %f 0 0 %f 0 0 cm /I%d Do Q" % (width * 0.24, height * 0.24, number)),
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %f %f]/Rotate %d"
            b"/Contents %d 0 R/Resources %s>>"
            % (
                *(width * 0.24, height * 0.24, rotate, 5 + 3 * number),
                b"3 0 R" if shared_resources else resources([number]),
            ),
        ]
    data, table = bytearray(b"%PDF-1.4\n"), [b"0000000000 65535 f \n"]
    for number, content in enumerate(objects, 1):
        table.append(b"%010d 00000 n \n" % len(data))
        data += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    tail = b"xref\n0 %d\n%strailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(data) + tail % (len(table), b"".join(table), len(table), len(data))
