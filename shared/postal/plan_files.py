"""Read a plan's entries from its file."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from postsort.shared.postal.entries import PREFIX_DIGITS, Entry
from postsort.shared.postal.lengths import KEEP_ZEROS, ZIP_DIGITS, listed_lengths, wrong_length
from postsort.shared.postal.limits import check_plan_entries
from postsort.shared.postal.plan_columns import Columns, find_columns
from postsort.shared.postal.sheets import (
    Row,
    fault,
    is_meant_as_code,
    plain_number,
    read_rows,
)
from postsort.shared.reading.rules import LONGEST_CODE

_END = rf"(\d{{5}}-\d{{4}}(?!\d)|\d{{1,{LONGEST_CODE}}})(\*?)"
_ITEM = re.compile(rf"{_END}(?:-{_END})?", re.ASCII)
_FROM_TO = re.compile(rf"{_END} to {_END}", re.ASCII)
_HOLTSVILLE = {"501", "544"}
_PUERTO_RICO = range(601, 989)
"""With Holtsville's two, the ZIP codes that look like prefixes once their zeros are gone."""
_MANY_CODES = 10


def read_entries(
    path: Path, bin_column: str | None, lengths: Collection[int] | None
) -> list[Entry]:
    columns, rows = find_columns(path, read_rows(path), bin_column)
    check_plan_entries(path, len(rows))
    entries: list[Entry] = []
    bare_prefixes: list[Entry] = []
    for row in rows:
        _check_width(path, row, columns)
        # Names that look the same are one bin.
        bin_name = unicodedata.normalize("NFC", " ".join(row.cell(columns.bin).split()))
        found = list(_parse_codes(path, row, columns, bin_name))
        if not bin_name:
            raise fault(path, row.line, f"{row.cell(columns.codes)} has no bin.")
        entries += found
        check_plan_entries(path, len(entries))
        if "*" not in row.cell(columns.codes):
            bare_prefixes += (entry for entry in found if entry.is_prefix)
    _check_lengths(path, entries, lengths, has_bare_prefixes=bool(bare_prefixes))
    _check_prefixes(path, entries, bare_prefixes, in_two_columns=columns.range_ends is not None)
    return entries


def _check_width(path: Path, row: Row, columns: Columns) -> None:
    """Refuse a row in which a comma inside the codes or the bin has made an extra cell."""
    if len(row.cells) > columns.width and (
        columns.bin == columns.width - 1
        or columns.bin < columns.codes
        or is_meant_as_code(row.cell(columns.codes + 1))
    ):
        raise fault(
            path,
            row.line,
            f"the row has {len(row.cells)} cells, not {columns.width}. "
            'Put a cell that holds commas in quotation marks, as in "035-037, 050-053".',
        )


def _parse_codes(path: Path, row: Row, columns: Columns, bin_name: str) -> Iterator[Entry]:
    text = re.sub(r"\s*-\s*", "-", plain_number(row.cell(columns.codes)))
    items, pattern = re.findall(r"[^\s,;]+", text), _ITEM
    place = f"column {columns.codes + 1}" if columns.codes else "the first column"
    if not items:
        raise fault(path, row.line, f"{place} holds no code.")
    if columns.range_ends is not None and (end := plain_number(row.cell(columns.range_ends))):
        items, pattern = [f"{text} to {end}"], _FROM_TO
    for item in items:
        if item == "*":
            yield Entry("", "", True, bin_name, row.line)
            continue
        if not (match := pattern.fullmatch(item)):
            raise fault(
                path,
                row.line,
                f"{item!r} is not a code (10001), a prefix (100 or 5*) or a range (035-037). "
                f"{place.capitalize()} must hold those, formatted as text.",
            )
        first, last = match[1].replace("-", ""), (match[3] or match[1]).replace("-", "")
        if len(first) != len(last):
            problem = f"the ends of the range {item} differ in length."
            raise fault(path, row.line, f"{problem} Did a spreadsheet drop leading zeros?")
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


def _check_prefixes(
    path: Path, entries: list[Entry], bare: list[Entry], in_two_columns: bool
) -> None:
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
    # The columns `from` and `to` hold numbers of one kind, so a short one there has lost digits.
    if in_two_columns or (could_be_codes and (prefixes & _HOLTSVILLE or len(codes) >= _MANY_CODES)):
        first = bare[0].first
        raise fault(
            path,
            bare[0].line,
            f"{first} stands among whole codes. Did a spreadsheet drop the leading zeros of "
            f"{first.zfill(ZIP_DIGITS)}? {KEEP_ZEROS}. For the prefix, write {first}*.",
        )
