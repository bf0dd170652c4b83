"""How far each job has come."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

import sqlalchemy as sa

from postsort.shared.names import shell_word
from postsort.shared.paths import real_name
from postsort.shared.postal.countries import DEFAULT_COUNTRY
from postsort.shared.statuses import Status
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.control import IS_LEASED, has_died
from postsort.shared.store.jobs.records import Job, job_from_row, latest_job
from postsort.shared.store.jobs.redo_list import has_redo, is_under_way
from postsort.shared.store.tables import batches, jobs, pieces

DEMO_PATH = "(bundled sample)"

State = Literal[
    "finished",  # Fully listed, and every piece has its row.
    "running",  # A producer is feeding it.
    "queued",  # All that is left is in Redis, and needs only workers.
    "unfinished",  # Some of it is in the source folder alone, and no producer is at work.
    "cancelled",
]


@dataclass(frozen=True)
class Progress:
    job: Job
    state: State
    counts: Mapping[Status, int]
    """How many rows have each status."""
    unread: int
    """Pieces in batches that are not done."""
    listed: bool
    """False while the folder may hold files that are in no batch."""

    @property
    def rows(self) -> int:
        return sum(self.counts.values())


def job_progress(connection: sa.Connection, job_id: int | None = None) -> list[Progress]:
    """The progress of one job or of all, oldest first."""

    def chosen(column: sa.Column[int]) -> sa.ColumnElement[bool]:
        return sa.true() if job_id is None else column == job_id

    # Jobs, batches and pieces are read in the order of writing, so none looks finished too early.
    leased, redoing = IS_LEASED.label("leased"), has_redo(jobs.c.id).label("redoing")
    found = connection.execute(
        sa.select(jobs, leased, redoing).where(chosen(jobs.c.id)).order_by(jobs.c.id)
    ).all()
    unread: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for job, state, count in connection.execute(
        sa.select(batches.c.job_id, batches.c.state, sa.func.sum(batches.c.pieces))
        .where(chosen(batches.c.job_id), batches.c.state.in_((*ledger.OPEN, ledger.CANCELLED)))
        .where(~batches.c.redo)
        .group_by(batches.c.job_id, batches.c.state)
    ):
        unread[job][state] = count
    counts: defaultdict[int, dict[Status, int]] = defaultdict(lambda: dict.fromkeys(Status, 0))
    for job, status, count in connection.execute(
        sa.select(pieces.c.job_id, pieces.c.status, sa.func.count())
        .where(chosen(pieces.c.job_id), pieces.c.status.in_(Status))
        .group_by(pieces.c.status, pieces.c.job_id)
    ):
        counts[job][status] = count

    progress = []
    for row in found:
        left = unread[row.id]
        fed = bool(row.leased) and not has_died(row.producer)
        state = _state(row.listed, row.cancelled, fed, left)
        if not row.path:  # Uploads wait in the database, and a cancelled job takes no more.
            state = "cancelled" if row.cancelled else "queued" if left else "finished"
        if row.redoing:
            state = "running" if fed else "cancelled" if row.cancelled else "unfinished"
        progress.append(
            Progress(job_from_row(row), state, counts[row.id], left.total(), row.listed)
        )
    return progress


def _state(listed: bool, cancelled: bool, fed: bool, unread: Counter[str]) -> State:
    if listed and not unread:
        return "finished"
    if cancelled:
        return "cancelled"
    if fed:
        return "running"
    return "queued" if listed and ledger.UNSENT not in unread else "unfinished"


def resume_command(connection: sa.Connection, job: Job) -> str:
    """The command that does what is missing of a job, ready to paste."""
    if is_under_way(connection, job.id):
        return f"postsort redo {job.id}"
    if job.path == DEMO_PATH:
        return "postsort demo"
    if job.takes_uploads:
        if not job.cancelled:
            return "postsort review serve"
        url = f"$URL/api/v1/jobs/{quote(real_name(job.label))}/resume"
        return f'curl -X POST -H "Authorization: Bearer $KEY" "{url}"'
    words = ["postsort", "submit", job.path]
    known_by = jobs.c.name == job.name if job.name else jobs.c.path == job.path
    # A name such as 7 could be taken for another job's number.
    if (
        job.watched
        or (job.name or "").isdigit()
        or latest_job(connection, known_by, jobs.c.id > job.id)
    ):
        words += ["--job", str(job.id)]
    elif job.name:
        words += ["--job", job.name]
    recipe = job.recipe
    if recipe.plan or recipe.directory:
        # The environment may name the plan or directory again, and each is checked against these.
        if recipe.rules.country != DEFAULT_COUNTRY:
            words += ["--country", recipe.rules.country]
        if recipe.rules.lengths:
            words += ["--digits", ",".join(map(str, recipe.rules.lengths))]
    return " ".join(map(shell_word, words))
