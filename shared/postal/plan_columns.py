"""Find which columns of a plan hold its codes and its bins, and which rows hold its entries."""

import re
from pathlib import Path
from typing import NamedTuple

from postsort.shared.errors import UsageError
from postsort.shared.postal.sheets import (
    Row,
    fault,
    heading,
    is_digits,
    is_meant_as_code,
    is_note,
    plain_number,
)

_CODES_HEADING = re.compile(r"zip|post ?(al|code)|plz|prefix|range|^codes?$")
_START_WORDS = "from|start|begin|first|low|min|von"
_END_WORDS = "to|end|last|through|thru|high|max|bis"
_START_HEADING = re.compile(rf"\b({_START_WORDS})$|^({_START_WORDS})\b")
_END_HEADING = re.compile(rf"\b({_END_WORDS})$|^({_END_WORDS})\b")
_PLAIN_CODES = re.compile(r"(?!\d{4}-\d\d-\d\d$)[\d*][\d*\s,;–-]*")
"""What a cell of codes may hold, but not a date such as 2025-01-31."""
_ROWS_SAMPLED = 200


class Columns(NamedTuple):
    codes: int
    range_ends: int | None
    """With it, `codes` holds the start of each range."""
    bin: int
    width: int
    """The number of cells that a row should have at most."""


def find_columns(path: Path, rows: list[Row], bin_name: str | None) -> tuple[Columns, list[Row]]:
    """The columns, and the rows without the header, titles and notes."""
    first_codes = _first_column_of_codes(rows)
    header, rows = _split_header(rows, first_codes, bin_name or "bin")
    if not rows:
        raise UsageError(f"{path} holds no plan: each row needs codes and their bin.")
    width = len((header or rows[0]).cells)
    bin_column = _named_bin_column(path, header, width, bin_name)
    if header:
        codes, ends = _code_columns(path, header, rows[:_ROWS_SAMPLED], bin_column)
    else:
        codes, ends = 1 if bin_column == 0 else first_codes, None
    if bin_column is None:
        others = [column for column in range(max(width, 2)) if column not in (codes, ends)]
        if not others:
            raise UsageError(f"{path} has ranges but no bins. Add a column named `bin`.")
        if bin_name or len(others) > 1:
            names = [header.cell(column) for column in others] if header else []
            choices = ", ".join(map(repr, filter(None, names))) or f"a number up to {width}"
            raise UsageError(
                f"{path} has no column named {bin_name or 'bin'!r}. "
                f"Say which holds the bin with --bin-column: {choices}."
            )
        bin_column = others[0]
    return Columns(codes, ends, bin_column, max(width, bin_column + 1)), rows


def _holds_codes(rows: list[Row], column: int) -> bool:
    return any(is_meant_as_code(row.cell(column)) for row in rows)


def _first_column_of_codes(rows: list[Row]) -> int:
    sample = [row for row in rows[-_ROWS_SAMPLED:] if row.filled > 1]
    width = max((len(row.cells) for row in sample), default=0)
    return next((column for column in range(width) if _holds_codes(sample, column)), 0)


def _split_header(rows: list[Row], codes: int, bin_name: str) -> tuple[Row | None, list[Row]]:
    """The header is the row that names the bin, or else the last before the first entry."""
    header, start, past_entry = None, 0, False
    for index, row in enumerate(rows[:_ROWS_SAMPLED]):
        if row.filled < 2:
            continue
        if is_meant_as_code(row.cell(codes)):
            # A title may hold a date, so a row that names the bin may still follow.
            past_entry = True
            continue
        names_bin = heading(bin_name) in map(heading, row.cells)
        if not past_entry or (names_bin and all(map(_is_title, rows[:index]))):
            header, start = row, index + 1
        if names_bin:
            break
    repeated = header.cells if header else None
    return header, [row for row in rows[start:] if row.cells != repeated and not is_note(row)]


def _is_title(row: Row) -> bool:
    return row.filled < 2 or not any(_PLAIN_CODES.fullmatch(cell) for cell in row.cells)


def _named_bin_column(path: Path, header: Row | None, width: int, name: str | None) -> int | None:
    """The column that the header or --bin-column gives for the bin, if either does."""
    wanted = heading(name or "bin")
    if header and (matches := [c for c in range(width) if heading(header.cells[c]) == wanted]):
        if len(matches) > 1:
            raise fault(path, header.line, f"{len(matches)} columns are named {name or 'bin'!r}.")
        return matches[0]
    return int(name) - 1 if name and is_digits(name) and 1 <= int(name) <= width else None


def _code_columns(
    path: Path, header: Row, rows: list[Row], bin_column: int | None
) -> tuple[int, int | None]:
    """The column of codes, and that of the ranges' ends if there is one."""
    names = {c: heading(cell) for c, cell in enumerate(header.cells) if c != bin_column}
    filled = [column for column in names if _holds_codes(rows, column)]
    starts = [column for column in filled if _START_HEADING.search(names[column])]
    ends = [
        column
        for column in filled
        if _END_HEADING.search(names[column])
        and any(is_digits(plain_number(row.cell(column))) for row in rows)
    ]
    if len(starts) == len(ends) == 1 and starts != ends:
        return starts[0], ends[0]
    if len(header.cells) == 2 and bin_column is None and 0 in filled:
        return 0, None
    named = [column for column in filled if _CODES_HEADING.search(names[column])]
    leftmost = min(names)
    codes = leftmost if _CODES_HEADING.search(names[leftmost]) else min(filled, default=leftmost)
    if stray_ends := [column for column in ends if column != codes]:
        name = header.cells[stray_ends[0]]
        raise fault(path, header.line, f"{name!r} ends a range. Head its start `from`.")
    if named and not _CODES_HEADING.search(names[codes]):
        raise fault(
            path,
            header.line,
            f"the codes must be in the first column of numbers, but {header.cells[named[0]]!r} "
            f"comes after {header.cells[codes]!r}.",
        )
    return codes, None
