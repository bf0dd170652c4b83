"""What `train` and `evaluate` share: the DATA argument, and choosing some of the digits."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

lazy from postsort.shared.names import printable


def data_argument(*, required: bool) -> Callable[[Callable[..., Any]], Any]:
    kind = click.Path(exists=True, path_type=Path)
    return click.argument("data", nargs=-1, required=required, type=kind)


def classes_option(command: Callable[..., Any]) -> Any:
    return click.option(
        "--classes",
        metavar="DIGITS",
        callback=_parse_classes,
        help="Take only the samples of these digits, such as 0-4 or 1,7.",
    )(command)


def _parse_classes(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    spans = re.findall(r"([0-9])(?:-([0-9]))?", text)
    digits = {digit for a, b in spans for digit in "0123456789" if a <= digit <= (b or a)}
    if not digits or not re.fullmatch(r"([0-9](-[0-9])?,? ?)+", text):
        raise click.BadParameter(f"it takes digits, such as 0-4 or 1,7, not {text!r}.")
    return "".join(sorted(digits))


def say(message: str) -> None:
    """Tell the user, on standard error."""
    click.echo(printable(message), err=True)
