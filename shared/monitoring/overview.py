"""The jobs, the two backlogs, the missort rate and the workers, as of one moment."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from postsort.shared import settings
from postsort.shared.outages import Outage
from postsort.shared.store.clock import read_clock
from postsort.shared.store.database import Database
from postsort.shared.store.jobs.progress import Progress, job_progress, resume_command
from postsort.shared.store.jobs.records import find_job
from postsort.shared.store.jobs.roster import LiveWorker, live_workers
from postsort.shared.store.reports.unread import UnreadBatches, unread_batches
from postsort.shared.store.review.audit import Missorts, missort_rate
from postsort.shared.store.review.backlog import Backlog, review_backlog
from postsort.shared.store.snapshots import snapshot
lazy from postsort.shared.transport.broker import Broker
lazy from postsort.shared.transport.sweep import jobs_with_lost_batches


@dataclass(frozen=True)
class Overview:
    database: str
    jobs: Sequence[Progress]
    resume: Mapping[int, str]
    """The command for each job that has not finished."""
    backlog: Backlog
    missorts: Missorts
    workers: Sequence[LiveWorker]
    unread: Sequence[UnreadBatches]
    counted_at: datetime

    def job_facts(self, progress: Progress) -> dict[str, object]:
        """A job as `status --format json` and the HTTP API give it."""
        job = progress.job
        return {
            "id": job.id,
            "name": job.name,
            "path": job.path or None,
            "state": progress.state,
            "priority": "high" if job.priority else "normal",
            "listed": progress.listed,
            "pieces": progress.rows + progress.unread,
            "unread": progress.unread,
            "counts": progress.counts,
            "model": job.recipe.model,
            "model_name": job.recipe.model_name,
            "code_lengths": job.recipe.rules.describe_lengths(),
            "created_at": job.created_at,
            "resume": self.resume.get(job.id),
            "country": job.recipe.rules.country,
        }


def gather_overview(database: Database, reference: str | None) -> Overview:
    """Of the job that `reference` names, or of all."""
    with snapshot(database) as connection:
        job_id = None if reference is None else find_job(connection, reference).id
        jobs = job_progress(connection, job_id)
        if any(progress.state == "queued" for progress in jobs):
            lost = _lost_from_redis(database)
            jobs = [
                replace(p, state="unfinished") if p.state == "queued" and p.job.id in lost else p
                for p in jobs
            ]
        unfinished = [progress.job for progress in jobs if progress.state != "finished"]
        return Overview(
            database.name,
            jobs,
            {job.id: resume_command(connection, job) for job in unfinished},
            review_backlog(connection, job_id),
            missort_rate(connection, job_id),
            live_workers(connection),
            unread_batches(connection, job_id),
            read_clock(connection),
        )


def _lost_from_redis(database: Database) -> set[int]:
    """While no worker sweeps, only Redis itself can tell that it was emptied."""
    if url := settings.BROKER_URL.text():
        with suppress(Outage):
            return jobs_with_lost_batches(database, Broker(url, database.identity()))
    return set()
