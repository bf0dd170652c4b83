"""The sets of figures that the pages show, each counted in one go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from postsort.shared.statuses import Status
from postsort.shared.store.clock import read_clock
from postsort.shared.store.jobs.progress import Progress, job_progress
from postsort.shared.store.jobs.records import Job, all_jobs, load_job
from postsort.shared.store.reports import tallies
from postsort.shared.store.review.audit import Missorts, missort_rate
from postsort.shared.store.review.backlog import Backlog, review_backlog, waiting_by_job
from postsort.shared.store.review.review_queue import AUDIT, REVIEW
from postsort.shared.store.tables import jobs
from postsort.web.wording import job_title


@dataclass(frozen=True)
class WaitingJob:
    id: int
    name: str
    urgent: bool
    waiting: int


@dataclass(frozen=True)
class Overview:
    counted_at: datetime
    jobs: Sequence[Progress]
    """The newest first."""
    read_last_hour: int
    reading_per_hour: float | None
    """None while no job is being read."""
    backlog: Backlog
    audits: Mapping[int, int]
    """How many wait in each job that has any."""
    missorts: Missorts

    def total(self, *statuses: str) -> int:
        return sum(job.counts[Status(status)] for job in self.jobs for status in statuses)


@dataclass(frozen=True)
class JobFigures:
    job: Job
    reasons: Sequence[tuple[str, int]]
    bins: Sequence[tuple[str, int]]
    histograms: Sequence[tallies.Histogram]
    missorts: Missorts


def count_queue(connection: sa.Connection) -> list[WaitingJob]:
    waiting = waiting_by_job(connection, REVIEW, AUDIT)
    return [
        WaitingJob(job.id, job_title(job), bool(job.priority), waiting[job.id])
        for job in all_jobs(connection, jobs.c.id.in_(waiting))
    ]


def count_overview(connection: sa.Connection) -> Overview:
    progress = job_progress(connection)[::-1]
    reading = any(job.state in ("running", "queued") for job in progress)
    return Overview(
        counted_at=read_clock(connection),
        jobs=progress,
        read_last_hour=tallies.read_lately(connection, 3600)[0],
        reading_per_hour=tallies.read_lately(connection, 60)[1] if reading else None,
        backlog=review_backlog(connection),
        audits=waiting_by_job(connection, AUDIT),
        missorts=missort_rate(connection),
    )


def count_job(connection: sa.Connection, job_id: int) -> JobFigures:
    job = load_job(connection, job_id)
    return JobFigures(
        job=job,
        reasons=tallies.count_reasons(connection, job),
        bins=tallies.count_bins(connection, job),
        histograms=tallies.margin_histograms(connection, job),
        missorts=missort_rate(connection, job_id),
    )
