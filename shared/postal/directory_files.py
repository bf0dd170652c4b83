"""Read a directory from a list of codes, a column of a table, or a GeoNames file."""

import re
from collections.abc import Collection
from pathlib import Path

from postsort.shared.errors import UsageError
from postsort.shared.postal.lengths import listed_lengths, wrong_length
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

_CODE_NAMES = (
    re.compile(r"zip|zcta|post(al|leitzahl| ?code| ?n)|pin ?code|\b(plz|pin|cep|npa|cap|cp)\b"),
    re.compile(r"^codes?$"),
)
_PLACE_NAME = re.compile(r"\b(place|city|town|locality|ort|commune|name)\b")
_STATE_NAME = re.compile(r"^(state|province|region)\b")
_GEONAMES_CODE, _GEONAMES_PLACE, _GEONAMES_STATE = 1, 2, 4
_GEONAMES_LATITUDE = 9
_GROUPED_DIGITS = re.compile(r"\d+[ -]\d+( CEDEX.*)?|\d+ (CEDEX|SP|AIR|CITYSSIMO).*", re.ASCII)
_PREFIXED = re.compile(r"([A-Z]{1,3})([- ]?)(\d[\d -]*)", re.ASCII)
_ROWS_SAMPLED = 2000
_MOST_TITLE_ROWS = 4


def read_places(path: Path, lengths: Collection[int] | None) -> dict[str, str]:
    """Each code with its place, which is empty where the file names none."""
    rows = read_rows(path)
    _drop_country_prefixes(rows)
    allowed = listed_lengths(lengths)
    column = _find_code_column(path, rows, allowed)
    header, rows = _split_header(rows, column)
    place_columns = _find_place_columns(header, rows, column)
    places: dict[str, str] = {}
    for row in rows:
        code = _code_in(row.cell(column))
        if not is_digits(code):
            if is_note(row) or (header and row.cells == header.cells):
                continue
            problem = f"{code!r} is not a code of digits." if code else "the row has no code."
            raise fault(path, row.line, problem)
        if len(code) not in allowed:
            raise fault(path, row.line, wrong_length(code, lengths))
        if code not in places:
            names = [row.cell(each) for each in place_columns]
            places[code] = ", ".join(name for name in names if name and not name.isdigit())
    return places


def _drop_country_prefixes(rows: list[Row]) -> None:
    """Make 1234 of L-1234, but only in a column of codes: elsewhere it may be a record's number."""
    if _is_geonames(rows):
        columns = {_GEONAMES_CODE}
    else:
        top = rows[: _MOST_TITLE_ROWS + 1]
        columns = {c for row in top for c, cell in enumerate(row.cells) if _names_codes(cell)}
    if not columns and not any(
        is_digits(cell) for row in rows[-_ROWS_SAMPLED:] for cell in row.cells
    ):
        columns = {0}
    for row in rows:
        for column in columns:
            match = _PREFIXED.fullmatch(row.cell(column))
            # Without a hyphen, as in AD100, letters are a prefix only if they are the country.
            if match and (match[2] == "-" or match[1] == row.cells[0]):
                row.cells[column] = match[3]


def _code_in(cell: str) -> str:
    """The digits of 00501-1234, 114 55 or 75001 CEDEX 01; any other cell as it is."""
    cell = plain_number(cell)
    if not is_digits(cell) and _GROUPED_DIGITS.fullmatch(cell):
        return re.sub(r" [A-Z].*|\D", "", cell)
    return cell


def _is_geonames(rows: list[Row]) -> bool:
    """Whether some row starts with a country's letters and has a latitude in its tenth column."""
    return any(
        row.cells[0].isalpha() and re.fullmatch(r"-?\d+[.,]\d+", row.cell(_GEONAMES_LATITUDE))
        for row in rows[-_ROWS_SAMPLED:]
    )


def _find_code_column(path: Path, rows: list[Row], allowed: frozenset[int]) -> int:
    """The column that is named for codes, or else the one that looks most like them."""
    sample = rows[:: len(rows) // _ROWS_SAMPLED + 1]
    numbers: dict[int, list[str]] = {}
    for row in sample:
        for column, cell in enumerate(row.cells):
            if is_digits(code := _code_in(cell)):
                numbers.setdefault(column, []).append(code)
    if not numbers:
        raise UsageError(f"{path} lists no codes. Give one a line, or a CSV column of them.")
    fits = {
        column: sum(len(code) in allowed for code in codes) for column, codes in numbers.items()
    }
    fullest = max(numbers, key=lambda column: (len(numbers[column]), fits[column]))
    header, _ = _split_header(rows, fullest)
    for name in _CODE_NAMES if header else ():
        if named := [c for c in fits if header and name.search(heading(header.cell(c)))]:
            return max(named, key=fits.__getitem__)
    if _GEONAMES_CODE in numbers and _is_geonames(rows):
        return _GEONAMES_CODE
    best, *others = sorted(fits, key=lambda column: -fits[column])
    if others and 2 * fits[others[0]] > fits[best]:
        raise UsageError(
            f"{path}: columns {min(best, others[0]) + 1} and {max(best, others[0]) + 1} could both "
            "hold the codes. Head the right one `code`."
        )
    return best if fits[best] else fullest


def _split_header(rows: list[Row], column: int) -> tuple[Row | None, list[Row]]:
    """The last row before the first code, and the rows from that code on."""
    start = next(index for index, row in enumerate(rows) if is_meant_as_code(row.cell(column)))
    # A title may be a date or a year, which would pass for the first code.
    if not (start and _names_codes(rows[start - 1].cell(column))):
        for index in range(start + 1, min(start + _MOST_TITLE_ROWS, len(rows) - 1)):
            if _names_codes(rows[index].cell(column)):
                return rows[index], rows[index + 1 :]
    return (rows[start - 1] if start else None), rows[start:]


def _names_codes(cell: str) -> bool:
    return any(name.search(heading(cell)) for name in _CODE_NAMES)


def _find_place_columns(header: Row | None, rows: list[Row], code_column: int) -> list[int]:
    if code_column == _GEONAMES_CODE and _is_geonames(rows):
        return [_GEONAMES_PLACE, _GEONAMES_STATE]
    names = [heading(cell) for cell in header.cells] if header else []
    states = [column for column, name in enumerate(names) if _STATE_NAME.search(name)]
    places = [
        column
        for column, name in enumerate(names)
        if _PLACE_NAME.search(name) and column not in (code_column, *states)
    ] or [
        column
        for column, cell in enumerate(rows[0].cells)
        if column > code_column and column not in states and not is_meant_as_code(cell)
    ]
    return places[:1] + states[:1]
