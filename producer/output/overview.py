"""What `status` shows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from postsort.producer.output.summaries import count, in_force
from postsort.shared import settings
from postsort.shared.names import printable
from postsort.shared.outages import Outage
from postsort.shared.statuses import Status
from postsort.shared.store.database import Database
from postsort.shared.store.jobs.progress import Progress, job_progress, resume_command
from postsort.shared.store.jobs.records import find_job
from postsort.shared.store.jobs.roster import LiveWorker, live_workers
from postsort.shared.store.review.audit import Missorts, missort_rate
from postsort.shared.store.review.backlog import Backlog, review_backlog
from postsort.shared.store.snapshots import snapshot

_LATEST_SHOWN = 20
"""The table has this many jobs, and any older one that has not finished. JSON has all."""
_ADVICE = {
    "running": "is running. If its producer has stopped, resume it with",
    "queued": "was sent to Redis and waits for workers. If Redis has lost it, resume it with",
    "unfinished": "is unfinished, and the rest is only in its source folder. Resume it with",
    "cancelled": "was cancelled. Resume it with",
}


@dataclass(frozen=True)
class Overview:
    database: str
    jobs: Sequence[Progress]
    resume: Mapping[int, str]
    """The command for each job that has not finished."""
    backlog: Backlog
    missorts: Missorts
    workers: Sequence[LiveWorker]

    def as_json(self) -> str:
        overview = {
            "database": self.database,
            "jobs": [self._job_facts(progress) for progress in self.jobs],
            "review": asdict(self.backlog),
            "missorts": asdict(self.missorts),
            "workers": [asdict(worker) for worker in self.workers],
        }
        return json.dumps(overview, indent=2, default=datetime.isoformat)

    def as_text(self) -> str:
        lines = [f"Database: {self.database}", "", *self._job_lines(), ""]
        lines += [self._backlog_line(), self.missorts.describe(), self._workers_line()]
        return "\n".join(map(printable, lines))

    def _job_facts(self, progress: Progress) -> dict[str, object]:
        job = progress.job
        return {
            "id": job.id,
            "name": job.name,
            "path": job.path,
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

    def _job_lines(self) -> Iterator[str]:
        if not self.jobs:
            yield "There is no job yet. `postsort submit FOLDER` starts one."
            return
        older, latest = self.jobs[:-_LATEST_SHOWN], self.jobs[-_LATEST_SHOWN:]
        shown = [*(progress for progress in older if progress.state != "finished"), *latest]
        table = [["job", "state", "read", *Status, "name"], *map(_job_row, shown)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for *cells, name in table:
            yield "  ".join([*map(str.rjust, cells, widths), name])
        if hidden := len(self.jobs) - len(shown):
            yield f"{count(hidden, 'older finished job')} not shown; --format json has all."

        yield ""
        settings: dict[str, list[str]] = {}
        for progress in shown:
            words = "; ".join(map(": ".join, in_force(progress.job.recipe).items()))
            settings.setdefault(words, []).append(str(progress.job.id))
        for words, ids in settings.items():
            yield f"Job{'s' * (len(ids) > 1)} {', '.join(ids)}: {words}"
        for progress in shown:
            if progress.state != "finished":
                yield f"Job {progress.job.id} {_ADVICE[progress.state]}:"
                yield f"  {self.resume[progress.job.id]}"

    def _backlog_line(self) -> str:
        backlog = self.backlog
        line = (
            f"Review backlog: {count(backlog.waiting, 'piece')}, and {backlog.audits:,} to audit."
        )
        if backlog.oldest:
            minutes = max(1, round(backlog.seconds_to_clear / 60))
            line += f" The oldest is from {backlog.oldest:%Y-%m-%d %H:%M} UTC;"
            line += f" about {count(minutes, 'minute')} of keying."
        return line

    def _workers_line(self) -> str:
        named = [f"{worker.name} (concurrency {worker.concurrency})" for worker in self.workers]
        return f"Workers alive: {', '.join(named) or 'none'}."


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
        )


def _lost_from_redis(database: Database) -> set[int]:
    """While no worker sweeps, only Redis itself can tell that it was emptied."""
    if url := settings.BROKER_URL.text():
        from postsort.shared.transport.broker import Broker
        from postsort.shared.transport.sweep import jobs_with_lost_batches

        with suppress(Outage):
            return jobs_with_lost_batches(database, Broker(url, database.identity()))
    return set()


def _job_row(progress: Progress) -> list[str]:
    job, read = progress.job, f"{progress.rows:,}"
    if progress.state != "finished":
        read += f" of {progress.rows + progress.unread:,}{'' if progress.listed else '+'}"
    counts = [f"{progress.counts[status]:,}" for status in Status]
    name = job.label + (" (high priority)" if job.priority else "")
    return [str(job.id), progress.state, read, *counts, name]
