"""The reading options that `submit`, `watch` and `evaluate` share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from postsort.shared.errors import UsageError
from postsort.shared.postal.countries import DEFAULT_COUNTRY
from postsort.shared.reading.rules import Rules

if TYPE_CHECKING:
    from postsort.shared.postal.directory import Directory
    from postsort.shared.postal.plan import Plan
    from postsort.shared.reading.model.model import Model

DEFAULT_MODEL = "combined"
DEFAULT_AUDIT = 0.005

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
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
    "audit": (
        float,
        "SHARE",
        f"The share of accepted pieces that a person keys blind. By default {DEFAULT_AUDIT}.",
    ),
}


@dataclass(frozen=True)
class ReadingOptions:
    """The options as they were given, by flag or environment; None where one was not."""

    model: str | None = None
    country: str | None = None
    digits: str | None = None
    min_margin: float | None = None
    directory: Path | None = None
    plan: Path | None = None
    bin_column: str | None = None
    region: str | None = None
    rotate: float | None = None
    audit: float | None = None

    def __post_init__(self) -> None:
        self.rules()
        if self.audit is not None and not 0 <= self.audit <= 1:
            raise UsageError(f"--audit takes a share from 0 to 1, such as 0.005, not {self.audit}.")
        if self.bin_column is not None and self.plan is None:
            raise UsageError("--bin-column names a column of the plan, so it needs --plan.")

    def rules(self) -> Rules:
        return Rules.parse(self.digits, self.min_margin, self.region, self.rotate, self.country)

    def load_model(self) -> "Model":
        from postsort.shared.reading.model.model import load_model

        return load_model(self.model or DEFAULT_MODEL)

    def load_directory(self) -> "Directory | None":
        if self.directory is None:
            return None
        from postsort.shared.postal.directory import Directory

        return Directory.load(self.directory, self.rules().code_lengths)

    def load_plan(self) -> "Plan | None":
        if self.plan is None:
            return None
        from postsort.shared.postal.plan import Plan

        return Plan.load(self.plan, self.bin_column, self.rules().code_lengths)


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
                click.option(
                    f"--{name}",
                    type=kind,
                    metavar=metavar,
                    help=text,
                    envvar=variable,
                    show_envvar=True,
                )(gather)
        return gather

    return decorate
