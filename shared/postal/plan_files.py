"""Read a plan's entries from its CSV file."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from postsort.shared.errors import UsageError
from postsort.shared.postal.entries import PREFIX_DIGITS, Entry
from postsort.shared.postal.lengths import KEEP_ZEROS, ZIP_DIGITS, listed_lengths, wrong_length
from postsort.shared.postal.sheets import (
    Row,
    fault,
    heading,
    is_digits,
    is_meant_as_code,
    is_note,
    plain_number,
    read_rows,
)
from postsort.shared.reading.rules import LONGEST_CODE

_END = rf"(\d{{5}}-\d{{4}}(?!\d)|\d{{1,{LONGEST_CODE}}})(\*?)"
_ITEM = re.compile(rf"{_END}(?:-{_END})?", re.ASCII)
_CODES_HEADING = re.compile(r"zip|post ?(al|code)|plz|prefix|range|^codes?$")
_RANGE_END_HEADING = re.compile(r"\b(to|end|last|through|thru|high|max|bis)$|^(to|end|last)\b")
_HOLTSVILLE = {"501", "544"}
_PUERTO_RICO = range(601, 989)
"""With Holtsville's two, the ZIP codes that look like prefixes once their zeros are gone."""
_MANY_CODES = 10


def read_entries(
    path: Path, bin_column: str | None, lengths: Collection[int] | None
) -> list[Entry]:
    header, rows = _split_header(read_rows(path), bin_column or "bin")
    if not rows:
        raise UsageError(f"{path} holds no plan: each row needs codes, then their bin.")
    column = _find_bin_column(path, header, rows, bin_column)
    if header:
        _check_code_columns(path, header, rows[0], column)
    width = len(header.cells) if header else max(column + 1, len(rows[0].cells))
    entries: list[Entry] = []
    bare_prefixes: list[Entry] = []
    for row in rows:
        if len(row.cells) > width and (column == width - 1 or is_meant_as_code(row.cells[1])):
            raise fault(
                path,
                row.line,
                f"the row has {len(row.cells)} cells, not {width}. "
                'Put a cell that holds commas in quotation marks, as in "035-037, 050-053".',
            )
        # Names that look the same are one bin.
        bin_name = unicodedata.normalize("NFC", " ".join(row.cell(column).split()))
        found = list(_parse_cell(path, row, bin_name))
        if not bin_name:
            raise fault(path, row.line, f"{row.cells[0]} has no bin.")
        entries += found
        if "*" not in row.cells[0]:
            bare_prefixes += (entry for entry in found if entry.is_prefix)
    _check_lengths(path, entries, lengths, has_bare_prefixes=bool(bare_prefixes))
    _check_prefixes(path, entries, bare_prefixes)
    return entries


def _split_header(rows: list[Row], bin_name: str) -> tuple[Row | None, list[Row]]:
    """The header, if there is one, and the rows of entries. Titles and notes are left out."""
    header, start = None, 0
    for index, row in enumerate(rows):
        if is_meant_as_code(row.cells[0]):
            if row.filled > 1:
                break
        elif row.filled > 1:
            header, start = row, index + 1
            if heading(bin_name) in map(heading, row.cells[1:]):
                break
    repeated = header.cells if header else None
    return header, [row for row in rows[start:] if row.cells != repeated and not is_note(row)]


def _find_bin_column(path: Path, header: Row | None, rows: list[Row], name: str | None) -> int:
    names = header.cells if header else []
    wanted = heading(name or "bin")
    matches = [column for column, cell in enumerate(names) if heading(cell) == wanted]
    if header and len(matches) > 1:
        raise fault(path, header.line, f"{len(matches)} columns are named {name or 'bin'!r}.")
    if header and matches == [0]:
        raise fault(path, header.line, "the codes must be in the first column, before the bin.")
    if matches:
        return matches[0]
    width = len(names or rows[0].cells)
    if name is None and width <= 2:
        return 1
    if name and is_digits(name) and 2 <= int(name) <= width:
        return int(name) - 1
    choices = ", ".join(map(repr, filter(None, names[1:]))) or f"a number from 2 to {width}"
    raise UsageError(
        f"{path} has no column named {name or 'bin'!r}. "
        f"Say which holds the bin with --bin-column: {choices}."
    )


def _check_code_columns(path: Path, header: Row, first: Row, bin_column: int) -> None:
    """Refuse a plan whose header says that its codes are not all in the first column."""
    for column, name in enumerate(header.cells):
        if column in (0, bin_column) or not is_digits(first.cell(column)):
            continue
        if _RANGE_END_HEADING.search(heading(name)):
            problem = f"{name!r} ends a range. Write a range in the first column, as 035-037."
            raise fault(path, header.line, problem)
        if _CODES_HEADING.search(heading(name)) and not _CODES_HEADING.search(
            heading(header.cells[0])
        ):
            problem = f"the codes must be in the first column, but {name!r} is column {column + 1}."
            raise fault(path, header.line, problem)


def _parse_cell(path: Path, row: Row, bin_name: str) -> Iterator[Entry]:
    text = re.sub(r"\s*-\s*", "-", plain_number(row.cells[0]))
    items = re.findall(r"[^\s,;]+", text)
    if not items:
        raise fault(path, row.line, "the first column holds no code.")
    for item in items:
        if item == "*":
            yield Entry("", "", True, bin_name, row.line)
            continue
        if not (match := _ITEM.fullmatch(item)):
            raise fault(
                path,
                row.line,
                f"{item!r} is not a code (10001), a prefix (100 or 5*) or a range (035-037). "
                "The first column must hold those, formatted as text.",
            )
        first, last = match[1].replace("-", ""), (match[3] or match[1]).replace("-", "")
        if len(first) != len(last):
            raise fault(path, row.line, f"the ends of the range {item} differ in length.")
        if first > last:
            raise fault(path, row.line, f"the range {item} runs backwards.")
        is_prefix = "*" in item or len(first) == PREFIX_DIGITS
        yield Entry(first, last, is_prefix, bin_name, row.line)


def _check_lengths(
    path: Path, entries: list[Entry], lengths: Collection[int] | None, has_bare_prefixes: bool
) -> None:
    """Refuse a whole code that could be a longer code, or a prefix, without its zeros."""
    allowed = listed_lengths(lengths)
    for entry in entries:
        if entry.is_prefix:
            continue
        digits = len(entry.first)
        if digits < PREFIX_DIGITS and (digits not in allowed or has_bare_prefixes):
            raise fault(
                path,
                entry.line,
                f"{entry} is too short for a prefix. Did a spreadsheet drop the leading zeros of "
                f"{entry.first.zfill(PREFIX_DIGITS)}? {KEEP_ZEROS}. "
                f"For every code that begins with {entry.first}, write {entry.first}*.",
            )
        if digits not in allowed:
            hint = f"For a prefix, write {entry.first}*."
            raise fault(path, entry.line, f"{wrong_length(entry.first, lengths)} {hint}")


def _check_prefixes(path: Path, entries: list[Entry], bare: list[Entry]) -> None:
    """Refuse a list of ZIP codes in which 00501 has become what looks like the prefix 501."""
    codes = [entry for entry in entries if len(entry.first) == ZIP_DIGITS and not entry.is_prefix]
    if not (bare and codes) or any(entry.first.startswith("0") for entry in entries):
        return
    prefixes = {entry.first for entry in bare}
    could_be_codes = all(
        entry.first == entry.last
        and (entry.first in _HOLTSVILLE or int(entry.first) in _PUERTO_RICO)
        for entry in bare
    ) and prefixes.isdisjoint(code.first[:PREFIX_DIGITS] for code in codes)
    if could_be_codes and (prefixes & _HOLTSVILLE or len(codes) >= _MANY_CODES):
        first = bare[0].first
        raise fault(
            path,
            bare[0].line,
            f"{first} stands among whole codes. Did a spreadsheet drop the leading zeros of "
            f"{first.zfill(ZIP_DIGITS)}? {KEEP_ZEROS}. For the prefix, write {first}*.",
        )
