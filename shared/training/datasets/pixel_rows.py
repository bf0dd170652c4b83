"""Text with a digit a line, its label and then its pixels: Kaggle's CSV and USPS's zip.train."""

import math
import re
from pathlib import Path

import numpy as np

from postsort.shared.errors import UsageError
from postsort.shared.postal.sheets import fault, heading, read_bytes, to_text
from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.training.datasets.samples import Samples

_FEWEST_PIXELS = 36
_SEPARATORS = ";\t, "
_LINES_AT_ONCE = 2000
_LABEL_NAMES = ("label", "labels", "class", "digit", "target", "y")
_PIXEL_NAME = re.compile(r"(?:pixel|px|p)? ?([0-9]+)")
_INDEX_NAMES = ("", "id", "index", "unnamed 0", "imageid", "image id")

Line = tuple[int, str]


def has_pixel_rows(head: bytes) -> bool:
    """Whether text that begins so has far more numbers a line than any file of labels."""
    lines = head.replace(b"\0", b"").splitlines()
    return any(len(re.findall(rb"\d\"?[;\t, ]", line)) >= _FEWEST_PIXELS for line in lines)


def load_pixel_rows(path: Path) -> Samples:
    separator, lines = _read_lines(path)
    first_line, first_text = lines[0]
    cells = [cell.strip(' "') for cell in first_text.split(separator)]
    label_column, pixel_columns = 0, list(range(1, len(cells)))
    if has_header := _is_header(cells):
        label_column, pixel_columns = _find_columns(path, first_line, cells)
        lines = [line for line in lines if line[1] != first_text]
    if not lines:
        raise fault(path, first_line, "the header has no rows under it.")
    side = math.isqrt(len(pixel_columns))
    if side < 2 or side**2 != len(pixel_columns):
        problem = f"{len(pixel_columns)} pixels after the label are no square, as 784 and 256 are."
        raise fault(path, first_line, problem)
    values = np.empty((len(lines), len(cells)), np.float32)
    for start in range(0, len(lines), _LINES_AT_ONCE):
        some = lines[start : start + _LINES_AT_ONCE]
        values[start : start + len(some)] = _parse(path, some, separator, len(cells), label_column)
    labels, last = values[:, label_column], values[:, -1]
    if not has_header and not np.ptp(labels) and np.ptp(last) and np.isin(last, range(10)).all():
        problem = "the labels seem to be last. Put them first, or name the columns in a header."
        raise fault(path, first_line, problem)
    if len(bad := np.flatnonzero(~np.isin(labels, range(10)))):
        raise fault(path, lines[bad[0]][0], f"the label {labels[bad[0]]:g} is not a digit.")
    pages = _to_grey(path, lines, values[:, pixel_columns]).reshape(-1, side, side)
    names = [f"{path.name} line {number}" for number, _ in lines]
    return Samples(list(pages), list(map(str, labels.astype(int).tolist())), names, path.name)


def _read_lines(path: Path) -> tuple[str | None, list[Line]]:
    """The separator (None for spaces) and the lines from the first wide one on."""
    lines = [
        (number, text.strip(" ").rstrip(_SEPARATORS))
        for number, text in enumerate(to_text(path, read_bytes(path)).splitlines(), 1)
        if text.strip(_SEPARATORS + '"\x1a') and not text.startswith("# ")
    ]
    for start, (_, text) in enumerate(lines):
        for separator in _SEPARATORS:
            if len(list(filter(None, text.split(separator)))) > _FEWEST_PIXELS:
                if separator != ",":
                    lines = [(number, text.replace(",", ".")) for number, text in lines]
                return separator.strip(" ") or None, lines[start:]
    raise UsageError(f"{path} holds no rows of pixels.")


def _is_header(cells: list[str]) -> bool:
    """A header names its pixels, or at least its label; a row with one bad cell is no header."""
    named = sum(not _is_number(cell) for cell in cells)
    return 2 * named > len(cells) or any(heading(cell) in _LABEL_NAMES for cell in cells)


def _find_columns(path: Path, line: int, cells: list[str]) -> tuple[int, list[int]]:
    names = [heading(cell) for cell in cells]
    label = next((column for column, name in enumerate(names) if name in _LABEL_NAMES), None)
    if label is None:
        raise fault(path, line, "no column is named `label`, so these images have no labels.")
    numbers = {c: int(n[1]) for c, name in enumerate(names) if (n := _PIXEL_NAME.fullmatch(name))}
    if numbers:
        return label, sorted(numbers, key=numbers.__getitem__)
    return label, [c for c, name in enumerate(names) if c != label and name not in _INDEX_NAMES]


def _parse(
    path: Path, lines: list[Line], separator: str | None, width: int, label_column: int
) -> Floats:
    texts = [text for _, text in lines]
    try:
        values = np.loadtxt(texts, np.float32, None, separator, quotechar='"', ndmin=2)
        if values.shape == (len(lines), width) and np.isfinite(values).all():
            return values
    except ValueError:
        pass
    for number, text in lines:
        cells = text.split(separator)
        # An empty label in the last column went with the row's trailing separators.
        if len(cells) >= label_column and not [*cells, ""][label_column].strip(' "'):
            raise fault(path, number, "the label is missing.")
        if len(cells) != width:
            raise fault(path, number, f"the row has {len(cells)} values, not {width}.")
        for column, cell in enumerate(cells, 1):
            if not _is_number(cell.strip(' "')):
                raise fault(path, number, f"value {column}, {cell[:20]!r}, is not a number.")
    raise fault(path, lines[0][0], "the rows from here on cannot be read as numbers.")


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", cell, re.I | re.ASCII) is not None


def _to_grey(path: Path, lines: list[Line], pixels: Floats) -> Grey:
    """Pixels come from -1 to 1, from 0 to 1 or from 0 to 255; most rows say which."""
    darkest, brightest = pixels.min(axis=1), pixels.max(axis=1)
    low, high = (0, 255) if np.median(brightest) > 1 else (-1 if darkest.min() < 0 else 0, 1)
    if len(bad := np.flatnonzero((darkest < low) | (brightest > high))):
        raise fault(path, lines[bad[0]][0], f"a pixel is not between {low} and {high}.")
    pixels -= low
    pixels *= 255 / (high - low)
    return np.ascontiguousarray(np.rint(pixels, out=pixels), np.uint8)
