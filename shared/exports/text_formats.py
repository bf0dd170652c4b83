"""CSV and JSON for programs, and an aligned table for people."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain, starmap
from json.encoder import encode_basestring_ascii
from typing import Any, BinaryIO

from postsort.shared.exports.tables import Encoder, Table, encode_rows
from postsort.shared.names import printable

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_QUOTED = ',;"\t\r\n'
_NEEDS_QUOTES = re.compile(f"[{_QUOTED}]")
_MAY_BEGIN_FORMULA = re.compile(r"\0[\s=+\-@＝＋－＠]")


def write_csv(table: Table, file: BinaryIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    encoders: list[Encoder] = [
        _csv_numbers if kind == "number" else _csv_texts for kind in table.columns.values()
    ]
    file.write(",".join(table.columns).encode() + b"\n")
    for chunk in table.chunks:
        file.write("\n".join(map(",".join, encode_rows(chunk, encoders))).encode() + b"\n")


def _csv_numbers(values: Sequence[float | None]) -> Iterable[str]:
    return ["" if value is None else repr(value) for value in values]


def _csv_texts(values: Sequence[str | None]) -> Iterable[str]:
    texts = [value or "" for value in values]
    joined = "\0" + "\0".join(texts)
    # A search for each character is many times quicker than one pattern for them all.
    needs_care = any(c in joined for c in _QUOTED) or _MAY_BEGIN_FORMULA.search(joined)
    return map(_csv_text, texts) if needs_care else texts


def _csv_text(text: str) -> str:
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def write_json(table: Table, file: BinaryIO) -> None:
    """One array of objects, an object a line."""
    encoders = [_json_members(name, kind == "number") for name, kind in table.columns.items()]
    opening = "[\n{"
    for chunk in table.chunks:
        objects = "},\n{".join(map(", ".join, encode_rows(chunk, encoders)))
        file.write(f"{opening}{objects}}}".encode())
        opening = ",\n{"
    file.write(b"[]\n" if opening.startswith("[") else b"\n]\n")


def _json_members(name: str, is_number: bool) -> Encoder:
    key = f'"{name}": '
    null = key + "null"
    if is_number:
        return lambda values: [
            null if value is None or not math.isfinite(value) else f"{key}{value!r}"
            for value in values
        ]
    return lambda values: [
        null if value is None else key + encode_basestring_ascii(value) for value in values
    ]


def write_aligned(table: Table, file: BinaryIO) -> None:
    """Columns fit the rows so far, so in a long table one may widen part of the way down."""
    widths = list(map(len, table.columns))
    sides = [">" if kind == "number" else "<" for kind in table.columns.values()]
    header = [tuple(table.columns)]
    for chunk in chain(table.chunks, [()]):
        lines = [*header, *encode_rows(chunk, [_shown_all] * len(widths))] if chunk else header
        if lines:
            columns = zip(widths, zip(*lines, strict=True), strict=True)
            widths = [max(width, *map(len, cells)) for width, cells in columns]
            form = "  ".join(f"{{:{s}{width}}}" for s, width in zip(sides, widths, strict=True))
            file.write("\n".join(map(str.rstrip, starmap(form.format, lines))).encode() + b"\n")
        header = []


def align(lines: Sequence[Sequence[str]], to_right: Sequence[bool]) -> str:
    """Cells padded into columns."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, to_right, strict=True)
        ).rstrip()
        for line in lines
    )


def _shown_all(values: Sequence[Any]) -> Iterable[str]:
    return map(shown, values)


def shown(value: Any) -> str:
    """A cell for people."""
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else printable(str(value))
