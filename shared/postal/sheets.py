"""Read a table as a spreadsheet or a person saved it, keeping each row's line number."""

import csv
import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from postsort.shared.errors import UsageError
from postsort.shared.postal.limits import MAX_TABLE_BYTES, check_bytes, check_extent

# Loading openpyxl takes time that a CSV file should not pay.
lazy from postsort.shared.postal.workbooks import read_workbook

_SEPARATORS = "\t;|,"
"""In order of preference when two fit: a comma is the likeliest to be part of a cell."""
_LINES_SAMPLED = 200
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_UNREADABLE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile)
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(\d.*)""")
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-"))
_DIGITS_AND_LOOK_ALIKES = "0123456789OoIl"
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]00?")


class Row(NamedTuple):
    """A row that holds something. Empty cells at its end are left off."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def fault(path: Path, line: int, problem: str) -> UsageError:
    """The error for one line of a user's file."""
    return UsageError(f"{path}, line {line}: {problem}")


def read_bytes(path: Path, most: int = -1) -> bytes:
    """A file's content, unpacked if it is gzipped or a zip of one file, as GeoNames' are.

    With `most`, no more bytes than that are read. A workbook is returned as it is.
    """
    try:
        with path.open("rb") as file:
            data = file.read(most)
        if len(data) == most:
            return data
        if data.startswith(b"\x1f\x8b"):
            return gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
        return _unzip(path, data, most) if data.startswith(_ZIP) else data
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"{path} cannot be read: {cause}.") from None


def to_text(path: Path, data: bytes) -> str:
    """The text in the encodings that spreadsheets save."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=9)
    # The library's best guess for UTF-8 with a symbol such as € or → can be Windows-1252.
    text = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if text is None or "\0" in str(text):
        raise UsageError(f"{path} is not a text file. Save it as CSV UTF-8.")
    return str(text)


def read_rows(path: Path) -> list[Row]:
    """The rows of a file, without empty rows, `#` comments and empty columns on the left."""
    data = read_bytes(path, MAX_TABLE_BYTES + 1)
    check_bytes(path, len(data))
    if data.startswith(_OLD_OFFICE):
        raise UsageError(f"{path} is an old or a locked workbook. Save it as .xlsx or CSV.")
    if data.startswith(_ZIP):
        lines: Iterable[tuple[int, list[str]]] = read_workbook(path, data)
    else:
        lines = _split_text(path, to_text(path, data))
    rows = list(_tidy(lines))
    margin = min((next(n for n, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    return [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows


def _tidy(lines: Iterable[tuple[int, list[str]]]) -> Iterator[Row]:
    for line, raw in lines:
        cells = [_clean(cell) for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _is_comment(cells[0]):
            yield Row(line, cells)


def _split_text(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """The line that each row starts on, and its cells."""
    separator = separator_of(text)
    lines = max(text.count("\n"), text.count("\r"))
    check_extent(path, lines, lines + text.count(separator))
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            if reader.line_num > line and any(_swallows_rows(cell, separator) for cell in raw):
                raise fault(path, line, "a quotation mark is never closed.")
            yield line, raw
            line = reader.line_num + 1
    except csv.Error as error:
        raise fault(path, line, f"{error}; is a quotation mark left open?") from None


def separator_of(text: str) -> str:
    """The separator that splits the most lines, so that a title row cannot mislead."""
    lines = list(islice(_lines(text[: 1 << 20]), _LINES_SAMPLED))
    return max(_SEPARATORS, key=lambda each: sum(_splits(line, each) for line in lines))


def plain_number(cell: str) -> str:
    """A cell of digits as it was typed: 501 for a spreadsheet's 501.0, and 10-12 for 10–12."""
    if cell.isascii() and cell.isdigit():
        return cell
    cell = unicodedata.normalize("NFKC", cell).translate(_DASHES)
    whole = _WHOLE_NUMBER.fullmatch(cell)
    return whole[1] if whole else cell


def is_digits(text: str) -> bool:
    return text.isascii() and text.isdigit()


def is_meant_as_code(cell: str) -> bool:
    """Whether a cell is a code, perhaps mistyped, and not a heading."""
    digits = sum(map(str.isdigit, cell))
    letters = sum(map(str.isalpha, cell)) if cell.strip(_DIGITS_AND_LOOK_ALIKES) else 0
    return cell == "*" or (digits > 0 and digits >= letters)


def is_note(row: Row) -> bool:
    """Whether a row among the data is a heading or a total, and so holds no entry."""
    first = row.cells[0]
    if not first or is_meant_as_code(first):
        return False
    return row.filled == 1 or re.fullmatch(r"(grand |sub)?totals?:?", first.lower()) is not None


def heading(cell: str) -> str:
    """A column's name, however it is spaced or capitalised."""
    return re.sub(r"[\W_]+", " ", cell.casefold()).strip()


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text.rstrip("\x1a"), newline=None)


def _clean(cell: str) -> str:
    cell = cell.strip().strip("\ufeff\u200b")
    if cell.startswith(("=", "'")) and (kept := _KEPT_AS_TEXT.fullmatch(cell)):
        return kept[1] or kept[2] or ""
    return " ".join(cell.split()) if "\n" in cell else cell


def _is_comment(first_cell: str) -> bool:
    return first_cell.startswith("# ")


def _swallows_rows(cell: str, separator: str) -> bool:
    """Whether a cell of several lines is really the rows after a stray quotation mark."""
    lines = cell.split("\n")[1:]
    return (cell.endswith("\n") and bool(lines[:-1])) or any(
        separator in line and is_digits(line.partition(separator)[0]) for line in lines
    )


def _splits(line: str, separator: str) -> bool:
    try:
        cells = next(csv.reader([line.strip(" \n")], delimiter=separator, strict=True), [])
    except csv.Error:
        return False
    return len(cells) > 1


def _unzip(path: Path, data: bytes, most: int) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            return data
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise UsageError(f"{path} is a workbook. Save its sheet as CSV or .xlsx.")
        names = [name for name in names if not name.lower().startswith(("readme", "__macosx"))]
        if len(names) != 1:
            raise UsageError(f"{path} is an archive of {len(names):,} files. Unpack it first.")
        with archive.open(names[0]) as file:
            return file.read(most)
