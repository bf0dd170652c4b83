"""Read an Excel workbook's cells as the text that Excel shows.

openpyxl is used because it gives each cell's number format, which is where the zeros of a ZIP code
are kept when it is stored as a number.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import openpyxl

from postsort.shared.errors import UsageError
from postsort.shared.postal.limits import check_bytes, check_extent

_NOT_DIGITS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
"""The parts of a number format that are quoted text, conditions, colours or single characters."""


def read_workbook(path: Path, data: bytes) -> list[tuple[int, list[str]]]:
    """The number and cells of each row of the first visible sheet that holds anything."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_bytes(path, sum(part.file_size for part in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(io.BytesIO(data), True, data_only=True)) as workbook,
        ):
            visible = (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible")
            return next(filter(None, (list(_rows(path, sheet)) for sheet in visible)), [])
    except UsageError:
        raise
    except Exception:  # openpyxl raises whatever its parsers trip on.
        raise UsageError(f"{path} is damaged, or no .xlsx workbook. Save it as CSV.") from None


def _rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    # Some writers state too small an extent, and the rows past it would be left out.
    sheet.reset_dimensions()
    cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells += len(row)
        check_extent(path, number, cells)
        if any(texts := [_text(cell) for cell in row]):
            yield number, texts


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "d":
        # Excel makes a date of a range such as 10-12. The word keeps it from passing for codes.
        return f"date:{value}".replace(" ", "T")
    if cell.data_type != "n" or value < 0 or value != int(value):
        return str(value)
    digits = str(int(value))
    return digits.zfill(next((n for n in _widths(cell.number_format) if n >= len(digits)), 0))


@lru_cache
def _widths(number_format: str) -> list[int]:
    """The digits that each section of a format pads to: 5 and 9 for `[<=99999]00000;00000-0000`."""
    sections = _NOT_DIGITS.sub("", number_format).split(";")
    return sorted(re.split(r"[.E]", section)[0].count("0") for section in sections)
