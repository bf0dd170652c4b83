"""Cancel or delete a job, and clear its bytes out of Redis."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from postsort.producer.output.summaries import count
from postsort.shared import settings
from postsort.shared.outages import Outage
from postsort.shared.store.database import Database
from postsort.shared.store.jobs import control
from postsort.shared.store.jobs.progress import job_progress, resume_command
from postsort.shared.store.jobs.records import find_job
lazy from postsort.shared.transport.broker import Broker
lazy from postsort.shared.transport.sweep import sweep


def cancel_named(database: Database, reference: str) -> str:
    with database.write() as connection:
        job = find_job(connection, reference)
        # A job of uploads is never past cancelling, since more may come.
        if job_progress(connection, job.id)[0].state == "finished" and not job.takes_uploads:
            return f"Job {job.id} ({job.label}) has finished: there is nothing to cancel."
        control.cancel_job(connection, job.id)
        rows = job_progress(connection, job.id)[0].rows
        resume = resume_command(connection, replace(job, cancelled=True))
    _clear_broker(database)
    return f"Cancelled job {job.id} ({job.label}) after {count(rows, 'piece')}. To resume: {resume}"


def delete_named(database: Database, reference: str, ask: Callable[[str], None]) -> str:
    """`ask` puts a question, and raises unless the answer is yes."""
    with database.read() as connection:
        job = find_job(connection, reference)
        held = _holdings(connection, job.id)
    ask(f"Delete job {job.id} ({job.label}) with its {held}?")
    with database.write(exclusive=True) as connection:
        held = _holdings(connection, job.id)
        control.delete_job(connection, job.id)
    database.erase_deleted()
    _clear_broker(database)
    return f"Deleted job {job.id} ({job.label}) with its {held}."


def _holdings(connection: sa.Connection, job_id: int) -> str:
    """All that would go with a job, in words."""
    jobs = job_progress(connection, job_id)
    rows = sum(progress.rows for progress in jobs)
    images, decisions = control.count_keyers_work(connection, job_id)
    held = [count(rows, "row"), count(images, "stored image")]
    if decisions:
        held.append(f"{count(decisions, 'decision')} that people made")
    # No folder has these, so they cannot be submitted again.
    if unread := sum(progress.unread for progress in jobs if progress.job.takes_uploads):
        held.append(count(unread, "unread uploaded piece"))
    return f"{', '.join(held[:-1])} and {held[-1]}"


def _clear_broker(database: Database) -> None:
    """If Redis is away, the next sweep by any worker or producer does it."""
    if url := settings.BROKER_URL.text():
        with suppress(Outage):
            sweep(database, Broker(url, database.identity()))
