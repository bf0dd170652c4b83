"""Stream rows into an Excel workbook. Text goes in text cells, so 00501 and =1+1 stay as they are.

A workbook is a zip of XML. Writing it a column at a time is many times faster than the libraries,
which make several calls a cell.
"""

import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import BinaryIO

from postsort.shared.errors import PostsortError
from postsort.shared.exports.tables import Encoder, Kind, Table, encode_rows

SHEET_ROWS = 1_048_576
"""Excel's limit, with the header."""

_ROWS_A_WRITE = 2000
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_WIDTHS = {"source": 36, "bin": 24, "detail": 40, "reason": 16, "model": 18}
_WIDTHS |= {"path": 60, "tray": 24, "note": 22, "name": 28, "keyer": 20}
_KIND_WIDTHS: dict[Kind, int] = {"text": 12, "number": 10, "time": 20}

_UNSAFE = re.compile(r"[&<>\0-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_EMPTY = "<c/>"

_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_CONTENT = "application/vnd.openxmlformats-officedocument.spreadsheetml"
# The cell styles are 0: plain, 1: text, 2: time, 3: header.
_STYLES = (
    f"<styleSheet {_MAIN}>"
    '<numFmts count="1"><numFmt numFmtId="164" formatCode="yyyy\\-mm\\-dd\\ hh:mm:ss"/></numFmts>'
    '<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>'
    '<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
    '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
    '<cellXfs count="4">'
    + "".join(
        f'<xf numFmtId="{number_format}" fontId="{font}" fillId="0" borderId="0" xfId="0" '
        'applyNumberFormat="1" applyFont="1"/>'
        for number_format, font in ((0, 0), (49, 0), (164, 0), (49, 1))
    )
    + '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/>'
    "</cellStyles></styleSheet>"
)


def write_xlsx(table: Table, file: BinaryIO, sheet_rows: int = SHEET_ROWS) -> None:
    """Rows past a sheet's limit go on in the next sheet, under the same header."""
    count, room = table.count(), sheet_rows - 1
    sizes = [min(room, count - start) for start in range(0, count, room)] or [0]
    names = [table.name, *(f"{table.name} {number}" for number in range(2, len(sizes) + 1))]
    encoders = [_ENCODERS[kind] for kind in table.columns.values()]
    rows = chain.from_iterable(map("".join, encode_rows(c, encoders)) for c in table.chunks)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, xml in _fixed_parts(names).items():
            archive.writestr(name, _XML + xml)
        for number, size in enumerate(sizes, 1):
            sheet = _sheet(table, islice(rows, size), size)
            _write_part(archive, f"xl/worksheets/sheet{number}.xml", sheet)


def _write_part(archive: zipfile.ZipFile, name: str, texts: Iterable[str]) -> None:
    """Compress each text on a second core while the next is made."""
    size = 0
    with archive.open(name, "w") as part, ThreadPoolExecutor(1) as compressor:
        pending = compressor.submit(part.write, _XML.encode())
        for text in texts:
            data = text.encode()
            size += pending.result()
            if size + len(data) > zipfile.ZIP64_LIMIT:
                raise PostsortError("A sheet would pass 2 GB. Narrow the rows, or export CSV.")
            pending = compressor.submit(part.write, data)
        pending.result()


def _sheet(table: Table, rows: Iterator[str], size: int) -> Iterator[str]:
    extent = f"A1:{_column_letters(len(table.columns))}{size + 1}"
    widths = "".join(
        f'<col min="{number}" max="{number}" width="{_WIDTHS.get(name, _KIND_WIDTHS[kind])}" '
        'customWidth="1"/>'
        for number, (name, kind) in enumerate(table.columns.items(), 1)
    )
    header = "".join(f'<c s="3" t="inlineStr"><is><t>{name}</t></is></c>' for name in table.columns)
    yield (
        f'<worksheet {_MAIN}><dimension ref="{extent}"/><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f'</sheetView></sheetViews><cols>{widths}</cols><sheetData><row r="1">{header}</row>'
    )
    numbered = enumerate(rows, 2)
    while lines := [f'<row r="{n}">{row}</row>' for n, row in islice(numbered, _ROWS_A_WRITE)]:
        yield "".join(lines)
    yield "</sheetData></worksheet>"


def _column_letters(number: int) -> str:
    """A for column 1, Z for 26, AA for 27."""
    before, last = divmod(number - 1, 26)
    return (_column_letters(before) if before else "") + chr(ord("A") + last)


def _texts(values: Sequence[str | None]) -> Iterable[str]:
    joined = "/".join(filter(None, values))
    is_printable = joined.isprintable()
    # These searches are many times quicker than the pattern.
    if not is_printable or any(mark in joined for mark in ("&", "<", ">", "_x")):
        values = [value and _UNSAFE.sub(_escape, value) for value in values]
    tag = "<t>" if is_printable and " " not in joined else '<t xml:space="preserve">'
    return [
        f'<c s="1" t="inlineStr"><is>{tag}{value}</t></is></c>' if value else _EMPTY
        for value in values
    ]


def _escape(match: re.Match[str]) -> str:
    """XML cannot hold most control characters, so Excel spells them _x0001_."""
    return _ENTITIES.get(match[0]) or f"_x{ord(match[0]):04X}_"


def _numbers(values: Sequence[float | None]) -> Iterable[str]:
    return [
        _EMPTY if value is None or not math.isfinite(value) else f"<c><v>{value!r}</v></c>"
        for value in values
    ]


def _times(values: Sequence[str]) -> Iterable[str]:
    days = ((datetime.fromisoformat(value) - _DAY_ZERO) / timedelta(days=1) for value in values)
    return [f'<c s="2"><v>{day!r}</v></c>' for day in days]


_ENCODERS: dict[Kind, Encoder] = {"text": _texts, "number": _numbers, "time": _times}


def _fixed_parts(sheet_names: list[str]) -> dict[str, str]:
    """The parts that tell Excel what the workbook holds."""
    sheets = [f"worksheets/sheet{number}.xml" for number in range(1, len(sheet_names) + 1)]
    parts = [*((sheet, "worksheet") for sheet in sheets), ("styles.xml", "styles")]
    types = "".join(
        f'<Override PartName="/xl/{part}" ContentType="{_CONTENT}.{kind}+xml"/>'
        for part, kind in [("workbook.xml", "sheet.main"), *parts]
    )
    tabs = "".join(
        f'<sheet name="{name}" sheetId="{number}" r:id="rId{number}"/>'
        for number, name in enumerate(sheet_names, 1)
    )
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>'
        ),
        "_rels/.rels": _relationships([("xl/workbook.xml", "officeDocument")]),
        "xl/workbook.xml": (
            f'<workbook {_MAIN} xmlns:r="{_RELATION}"><bookViews><workbookView/></bookViews>'
            f"<sheets>{tabs}</sheets></workbook>"
        ),
        "xl/_rels/workbook.xml.rels": _relationships(parts),
        "xl/styles.xml": _STYLES,
    }


def _relationships(parts: list[tuple[str, str]]) -> str:
    links = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATION}/{kind}" Target="{part}"/>'
        for number, (part, kind) in enumerate(parts, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'
