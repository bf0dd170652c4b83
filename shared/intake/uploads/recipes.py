"""The reading options of an upload job: a request's own, over those of the server."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from postsort.shared.errors import UsageError
from postsort.shared.intake.loading import load_recipe, loading_ahead
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.intake.uploads.files import UploadedFile
from postsort.shared.intake.uploads.refusals import OptionsDiffer, OptionsUnusable
from postsort.shared.names import stored_name
from postsort.shared.recipe import Blobs, Recipe
from postsort.shared.store.jobs.records import Job


@dataclass(frozen=True)
class Asked:
    """What a request says of its job. It brings a plan or directory itself, and names no path."""

    options: tuple[tuple[str, object], ...] = ()
    """Fields of `ReadingOptions`, with their values."""
    tables: tuple[tuple[str, UploadedFile], ...] = ()
    """The files for `plan` and `directory`."""
    priority: int | None = None


def recipe_to_open(asked: Asked, defaults: ReadingOptions) -> tuple[Recipe, Blobs]:
    if "plan" in dict(asked.tables):
        defaults = replace(defaults, bin_column=None)
    with _options(asked, defaults) as options:
        recipe, blobs = _load(options)
    # A request's table is known by the name that it came with, and not by its temporary file.
    names: dict[str, Any] = {
        f"{option}_name": stored_name(file.name) for option, file in asked.tables
    }
    if "plan_name" in names and options.bin_column:
        names["plan_name"] += f", column {stored_name(options.bin_column)}"
    return replace(recipe, **names), blobs


def check_same_options(asked: Asked, job: Job) -> None:
    """Refuse options that differ from the job's. Those that are left out are the job's own."""
    differences = list(_differences(asked, job.recipe)) if asked.options or asked.tables else []
    if asked.priority not in (None, job.priority):
        differences.append("--priority")
    if differences:
        raise OptionsDiffer(
            f"The job {job.name!r} has another {' and '.join(differences)}. Leave that "
            "out, or send to a new job."
        )


@lru_cache(maxsize=8)
def _differences(asked: Asked, kept: Recipe) -> tuple[str, ...]:
    """Remembered, since a station may send the same options with every letter."""
    lengths = kept.rules.lengths and ",".join(map(str, kept.rules.lengths))
    # A plan or directory is read by these two, so they are the job's unless the request has them.
    with _options(
        asked, ReadingOptions(country=kept.rules.country, digits=lengths or None)
    ) as given:
        return tuple(given.conflicts(_load(given)[0], kept))


@contextmanager
def _options(asked: Asked, defaults: ReadingOptions) -> Iterator[ReadingOptions]:
    """The request's tables are files for as long as the block runs. No refusal names a path."""
    with tempfile.TemporaryDirectory(prefix="postsort-") as folder:
        values: dict[str, Any] = asdict(defaults) | dict(asked.options)
        for option, file in asked.tables:
            suffix = PurePosixPath(file.name).suffix
            path = Path(folder, option + suffix * (suffix[1:].isalnum() and len(suffix) < 10))
            path.write_bytes(file.content)
            values[option] = path
        try:
            yield ReadingOptions(**values)
        except UsageError as error:
            message = str(error)
            for named in filter(None, map(values.get, ("model", "plan", "directory"))):
                message = message.replace(str(named), Path(named).name)
            raise OptionsUnusable(message) from None


def _load(options: ReadingOptions) -> tuple[Recipe, Blobs]:
    if not (options.plan or options.directory):
        return load_recipe(options)
    # A table is parsed in another process, which may crash or hang without harm to the server.
    with loading_ahead(options) as load:
        return load(options)
