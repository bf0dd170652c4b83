"""The reading options that `submit`, `watch`, `redo` and `evaluate` share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from postsort.shared.intake.options import DEFAULT_AUDIT, ReadingOptions
from postsort.shared.postal.countries import DEFAULT_COUNTRY

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SWITCH: dict[str, Any] = {"default": None}
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "model": (str, "MODEL", "A model file, or combined (the default), svd or lsq."),
    "country": (
        str,
        "CC",
        f"Whose codes to read, as two letters. By default {DEFAULT_COUNTRY}. It sets their "
        "lengths, how they are written, and where in an address they stand.",
    ),
    "digits": (
        str,
        "LENGTHS",
        "The code lengths allowed, such as 5, 4,5 or 2-8. By default the country's, and 1 on a "
        "crop of one character.",
    ),
    "min-margin": (
        float,
        "X",
        "Send smaller margins to review, in place of the model's threshold.",
    ),
    "directory": (_FILE, "FILE", "The valid codes: one a line, a CSV column or a GeoNames file."),
    "plan": (
        _FILE,
        "CSV",
        "Codes, prefixes and ranges with a bin each. By default the bin is the first three digits.",
    ),
    "bin-column": (str, "NAME", "The plan's column that holds the bin."),
    "region": (str, "LEFT,TOP,RIGHT,BOTTOM", "The part of the page to read, as fractions."),
    "rotate": (
        float,
        "DEGREES",
        "Turn each page clockwise. By default the way up is found for each piece.",
    ),
    "duplex": (
        bool,
        "",
        "Take two images as the two sides of one piece: pages 1 and 2, 3 and 4 of a TIFF or PDF, "
        "or neighbours among a folder's one-page files.",
    ),
    "audit": (
        float,
        "SHARE",
        f"The share of accepted pieces that a person keys blind. By default {DEFAULT_AUDIT}.",
    ),
}


OPTION_NAMES = tuple(_OPTIONS)


def reading_options(*, without: tuple[str, ...] = ()) -> Callable[[Callable[..., Any]], Any]:
    """Give a command the reading options, as one argument `options: ReadingOptions`.

    `without` names those that do not apply, such as ("plan", "bin-column", "audit").
    """

    def decorate(command: Callable[..., Any]) -> Any:
        @functools.wraps(command)
        def gather(**values: Any) -> Any:
            given = {field.name: values.pop(field.name, None) for field in fields(ReadingOptions)}
            return command(options=ReadingOptions(**given), **values)

        for name, (kind, metavar, text) in reversed(_OPTIONS.items()):
            if name not in without:
                variable = f"POSTSORT_{name.upper().replace('-', '_')}"
                shape = _SWITCH if kind is bool else {"type": kind, "metavar": metavar}
                flags = f"--{name}/--no-{name}" if kind is bool else f"--{name}"
                click.option(flags, help=text, envvar=variable, show_envvar=True, **shape)(gather)
        return gather

    return decorate
