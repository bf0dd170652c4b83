"""Jobs: what was submitted, and the settings that it keeps."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.names import stored_name
from postsort.shared.paths import folder_of
from postsort.shared.reading.rules import Rules
from postsort.shared.recipe import Blobs, Recipe
from postsort.shared.store.clock import now
from postsort.shared.store.tables import blobs, jobs, move_targets
lazy from postsort.shared.postal.directory import Directory
lazy from postsort.shared.postal.plan import Plan, default_bin

NORMAL, HIGH = 0, 1


@dataclass(frozen=True)
class Job:
    id: int
    name: str | None
    path: str
    """The submitted folder or file."""
    watched: bool
    priority: int
    cancelled: bool
    created_at: datetime
    recipe: Recipe
    redone_at: datetime | None = None
    """When `redo` last set the recipe."""
    folder: str | None = None
    """What stands before a source in its file's path. Uploads and the demo have no files."""

    @property
    def label(self) -> str:
        return self.name or self.path

    @property
    def takes_uploads(self) -> bool:
        """Whether its files come over HTTP. It then has no folder and no producer."""
        return not self.path


def job_from_row(row: sa.Row[Any]) -> Job:
    values = row._asdict()
    rules: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values["rules"].items()
    }
    values["rules"] = Rules(**rules)
    values["recipe"] = Recipe(**{field.name: values[field.name] for field in fields(Recipe)})
    return Job(**{field.name: values[field.name] for field in fields(Job)})


def latest_job(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Job | None:
    query = sa.select(jobs).where(*conditions).order_by(jobs.c.id.desc()).limit(1)
    row = connection.execute(query).first()
    return job_from_row(row) if row else None


def all_jobs(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Job]:
    """Oldest first."""
    query = sa.select(jobs).where(*conditions).order_by(jobs.c.id)
    return [job_from_row(row) for row in connection.execute(query)]


def load_job(connection: sa.Connection, job_id: int) -> Job:
    if job := latest_job(connection, jobs.c.id == job_id):
        return job
    raise UsageError(f"There is no job {job_id}. `postsort status` lists the jobs.")


def related_jobs(connection: sa.Connection, job: Job) -> list[int]:
    """The jobs that must not repeat each other's pieces: a watched folder has one a day."""
    if job.watched:
        return jobs_of_folder(connection, job.path)
    return [job.id, *connection.scalars(_LATER_WATCHES, {"path": job.path, "id": job.id})]


_LATER_WATCHES = sa.select(jobs.c.id).where(
    jobs.c.path == sa.bindparam("path"), jobs.c.id > sa.bindparam("id"), jobs.c.watched
)


def jobs_of_folder(connection: sa.Connection, path: str) -> list[int]:
    return list(connection.scalars(sa.select(jobs.c.id).where(jobs.c.path == path)))


def move_targets_of(connection: sa.Connection, path: str) -> set[str]:
    query = sa.select(move_targets.c.target).where(move_targets.c.path == path)
    return set(connection.scalars(query))


def add_move_target(connection: sa.Connection, path: str, target: str) -> None:
    connection.execute(move_targets.insert(), {"path": path, "target": target})


def numbered(reference: str) -> sa.ColumnElement[bool]:
    """The condition that `reference` is a job's id."""
    is_id = reference.isascii() and reference.isdigit() and len(reference) < 10
    return jobs.c.id == int(reference) if is_id else sa.false()


def find_job(connection: sa.Connection, reference: str | None) -> Job:
    """The job that a user means by an id, a name or a path; with none, the latest."""
    if reference is None:
        if job := latest_job(connection):
            return job
        raise UsageError("There is no job yet. `postsort submit FOLDER` starts one.")
    job = (
        latest_job(connection, numbered(reference))
        or latest_job(connection, jobs.c.name == stored_name(reference))
        or latest_job(connection, jobs.c.path == stored_name(str(Path(reference).resolve())))
    )
    if job is None or not reference:
        raise UsageError(f"There is no job {reference!r}. `postsort status` lists the jobs.")
    return job


def create_job(
    connection: sa.Connection,
    path: str,
    recipe: Recipe,
    contents: Blobs,
    *,
    name: str | None = None,
    priority: int = NORMAL,
    watched: bool = False,
) -> Job:
    """Add a job, in an exclusive transaction. `contents` are the recipe's blobs, by hash."""
    store_blobs(connection, contents)
    insert = jobs.insert().values(
        name=name, path=path, priority=priority, watched=watched, created_at=now(), **asdict(recipe)
    )
    insert = insert.values(folder=folder_of(path))
    return job_from_row(connection.execute(insert.returning(jobs)).one())


def store_blobs(connection: sa.Connection, contents: Blobs) -> None:
    stored = set(connection.scalars(sa.select(blobs.c.hash).where(blobs.c.hash.in_(contents))))
    for key in contents.keys() - stored:
        connection.execute(blobs.insert(), {"hash": key, "content": contents[key]})


def load_blob(connection: sa.Connection, key: str) -> bytes:
    query = sa.select(blobs.c.content).where(blobs.c.hash == key)
    if (content := connection.scalar(query)) is None:
        raise PostsortError("The job was deleted, and its model, plan and directory with it.")
    return bytes(content)


def load_blobs(connection: sa.Connection, recipe: Recipe) -> Blobs:
    keys = filter(None, (recipe.model, recipe.plan, recipe.directory))
    return {key: load_blob(connection, key) for key in keys}


def load_plan(connection: sa.Connection, recipe: Recipe) -> Plan | None:
    return _parsed_plan(load_blob(connection, recipe.plan)) if recipe.plan else None


def load_binning(connection: sa.Connection, recipe: Recipe) -> Callable[[str], str | None]:
    """What gives a code's bin, or None where the plan lacks it."""
    return _parsed_plan(load_blob(connection, recipe.plan)).bin_for if recipe.plan else default_bin


@lru_cache(maxsize=2)
def _parsed_plan(content: bytes) -> Plan:
    return Plan.from_bytes(content)


def load_directory(connection: sa.Connection, recipe: Recipe) -> Directory | None:
    key = recipe.directory
    return Directory.from_bytes(load_blob(connection, key)) if key else None
