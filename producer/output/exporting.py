"""The --format and --out options that the commands which give rows share."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from postsort.shared.errors import UsageError
lazy from postsort.shared.exports.output import whole_file
lazy from postsort.shared.exports.tables import Table
lazy from postsort.shared.exports.text_formats import write_aligned, write_csv, write_json
lazy from postsort.shared.exports.xlsx import write_xlsx

FORMATS = ("table", "csv", "json", "xlsx")
PRINTABLE_FORMATS = (*FORMATS, "html")

_CONTROL = re.compile(rb"[\0-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]")
_PLAIN_BYTES = bytes({*b"\t\n", *range(0x20, 0x100)} - {0x7F, 0xC2})


class _Harmless:
    r"""Writes control characters as \x1b, since standard output may end at a terminal."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, lines: bytes) -> None:
        if lines.translate(None, _PLAIN_BYTES):  # This is far quicker than the search.
            lines = _CONTROL.sub(lambda c: b"".join(b"\\x%02x" % byte for byte in c[0]), lines)
        self._file.write(lines)


def export_options(formats: Sequence[str] = FORMATS) -> Callable[[Callable[..., Any]], Any]:
    """Give a command the arguments `format_name` and `out`."""
    out = click.option(
        "--out",
        type=click.Path(dir_okay=False, readable=False, path_type=Path),
        metavar="FILE",
        help="Write to this file, whole or not at all, in place of standard output.",
    )
    format_name = click.option(
        "--format",
        "format_name",
        type=click.Choice(formats, case_sensitive=False),
        help="By default table; with --out, what the file's name ends in, or else csv.",
    )
    return lambda command: format_name(out(command))


def choose_format(
    format_name: str | None, out: Path | None, formats: Sequence[str] = FORMATS
) -> str:
    if format_name == "xlsx" and out is None and sys.stdout.isatty():
        raise UsageError("A workbook cannot be shown in a terminal. Add --out FILE.xlsx.")
    if format_name or out is None:
        return format_name or "table"
    ending = out.suffix.lower().removeprefix(".")
    ending = "html" if ending == "htm" else ending
    return ending if ending in formats and ending != "table" else "csv"


def refuse_to_overwrite(out: Path | None, *inputs: Path | None) -> None:
    """A slip of the keyboard must not replace the database, or a plan, with an export."""
    for path in inputs:
        if out and path and out.resolve() == path.resolve():
            raise UsageError(f"--out would overwrite {path}, which this command reads.")


def export(table: Table, format_name: str, out: Path | None) -> None:
    writers: dict[str, Callable[..., None]] = {
        "table": write_aligned,
        "csv": write_csv,
        "json": write_json,
        "xlsx": write_xlsx,
    }
    with destination(out) as file:
        writers[format_name](table, _Harmless(file) if format_name == "csv" and not out else file)


@contextmanager
def destination(out: Path | None) -> Iterator[BinaryIO]:
    """The file that --out names, or else standard output."""
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with whole_file(out) as file:
            yield file
        click.echo(f"Wrote {click.format_filename(out)}.", err=True)
