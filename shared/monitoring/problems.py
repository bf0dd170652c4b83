"""What someone has to act on. `status --check` prints it, and /metrics counts it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from postsort.shared import settings
from postsort.shared.monitoring.health import broker_fault
from postsort.shared.monitoring.overview import Overview
from postsort.shared.store.database import Database
from postsort.shared.store.jobs import ledger
from postsort.shared.store.reports.unread import is_reading_uploads, is_sorting


class Cause(StrEnum):
    NO_BROKER = "no_broker"
    NO_WORKER = "no_worker"
    STUCK_JOB = "stuck_job"
    MISSORTS = "missorts"


class Problem(NamedTuple):
    cause: Cause
    line: str
    """What is wrong and what to do, for a person."""


def find_problems(database: Database, overview: Overview) -> list[Problem]:
    problems = []
    if fault := broker_fault():
        problems.append(Problem(Cause.NO_BROKER, fault))
    queued = sum(batch.pieces for batch in overview.unread if batch.state in ledger.IN_REDIS)
    if queued and not overview.workers:
        pieces = "1 piece waits" if queued == 1 else f"{queued:,} pieces wait"
        line = f"{pieces}, and no worker is alive. Start one with: postsort worker"
        problems.append(Problem(Cause.NO_WORKER, line))
    problems += [Problem(Cause.STUCK_JOB, line) for line in _stuck_jobs(database, overview)]
    if overview.missorts.verdict == "above_target":
        problems.append(Problem(Cause.MISSORTS, overview.missorts.describe()))
    return problems


def _stuck_jobs(database: Database, overview: Overview) -> Iterator[str]:
    patience = settings.PATIENCE_SECONDS.number()
    long_ago = overview.counted_at - timedelta(seconds=patience)
    overdue = [batches for batches in overview.unread if batches.since < long_ago]
    unsent = {batches.job_id for batches in overdue if batches.state == ledger.UNSENT}
    if unsent:
        with database.read() as connection:
            # Uploads that wait behind others are not stuck.
            unsent = set() if is_reading_uploads(connection, patience) else unsent
    untaken = {batches.job_id for batches in overdue if batches.state in ledger.IN_REDIS}
    if untaken and not _workers_are_idle(database, overview, long_ago, patience):
        untaken.clear()
    for progress in overview.jobs:
        job = progress.job
        stuck = f"Job {job.id} ({job.label}) is stuck"
        if progress.state == "unfinished":
            resume = overview.resume[job.id]
            yield f"{stuck}: it is unfinished, and nothing is feeding it. Resume it with: {resume}"
        elif progress.state == "queued" and job.id in unsent:
            yield f"{stuck}: no server reads its uploads. Start one with: postsort review serve"
        elif job.id in untaken:
            yield (
                f"{stuck}: workers are alive, but have taken no batch for {patience:g} s. See "
                f"their logs, and that their {settings.BROKER_URL.name} is the producer's."
            )


def _workers_are_idle(
    database: Database, overview: Overview, long_ago: datetime, seconds: float
) -> bool:
    """A job that waits behind others, or for a worker that has just started, is not stuck."""
    if not any(worker.started_at < long_ago for worker in overview.workers):
        return False
    with database.read() as connection:
        return not is_sorting(connection, seconds)
