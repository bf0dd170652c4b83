"""Pages of HTML that print well on A4 and Letter. Each is one file, with no script."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

import jinja2

from postsort.shared.exports.tables import Table
from postsort.shared.exports.text_formats import shown
from postsort.shared.names import printable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(printable=printable, shown=shown, grouped="{:,}".format)


def write_page(template: str, file: BinaryIO, **values: Any) -> None:
    """The page is written as it is filled in, so `values` may be long iterators."""
    printed = f"{datetime.now():%Y-%m-%d %H:%M}"
    for text in _TEMPLATES.get_template(template).generate(printed=printed, **values):
        file.write(text.encode())


def write_html(table: Table, file: BinaryIO, title: str, notes: Sequence[str]) -> None:
    write_page("table.html", file, table=table, title=title, notes=notes)
