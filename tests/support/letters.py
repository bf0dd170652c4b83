"""The two sides of letters, for --duplex."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tests.reading.pages import letter, paste, typeset
from tests.support.scans import write_page

TOWNS = {
    "12345": "Schenectady, NY",
    "60614": "Chicago, IL",
    "97205": "Portland, OR",
    "33101": "Miami, FL",
    "80202": "Denver, CO",
    "02139": "Cambridge, MA",
}
CODES = list(TOWNS)
SENDER = "73301"


@cache
def front(code):
    """With a stamp. Without a code, the destination has only its town."""
    last_line = f"{TOWNS[code]} {code}" if code else "Schenectady, NY"
    page = letter(["Current Resident", "12 High Street", last_line])
    cv2.rectangle(page, (1640, 50), (1820, 250), 0, 4)
    for row in range(70, 240, 24):
        cv2.line(page, (1655, row), (1805, row + 8), 60, 7)
    return page


@cache
def back(kind="blank"):
    """It is blank, or has the sender's address on its flap, or the printer's stock number."""
    page = np.full((900, 1900), 255, np.uint8)
    if kind == "sender":
        for row, line in enumerate(["Returns Office", "400 Main Street", f"Austin, TX {SENDER}"]):
            paste(page, typeset(line, 40), 700, 60 + 60 * row)
    elif kind == "stock":
        paste(page, typeset("48213", 30), 1650, 800)
    return page


def write_sides(folder, pages, start=1):
    """A file for each page, numbered as scanners do: scan9.png comes before scan10.png."""
    return [write_page(Path(folder, f"scan{n}.png"), page) for n, page in enumerate(pages, start)]


def write_document(path, pages):
    first, *rest = map(Image.fromarray, pages)
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"resolution": 200} if path.suffix == ".pdf" else {"compression": "tiff_lzw"}
    first.save(path, save_all=True, append_images=rest, **options)
    return path
