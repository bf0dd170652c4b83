"""What `status` shows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from postsort.producer.output.summaries import count, in_force
from postsort.shared.monitoring.overview import Overview
from postsort.shared.names import printable
from postsort.shared.statuses import Status
from postsort.shared.store.clock import time_as_text
from postsort.shared.store.jobs.progress import Progress

_LATEST_SHOWN = 20
"""The table has this many jobs, and any older one that has not finished. JSON has all."""
_ADVICE = {
    "running": "is running. If its producer has stopped, resume it with",
    "queued": "was sent to Redis and waits for workers. If Redis has lost it, resume it with",
    "unfinished": "is unfinished, and the rest is only in its source folder. Resume it with",
    "cancelled": "was cancelled. Resume it with",
}
_UPLOADS_WAIT = "has uploads that wait in the database. Workers sort them, or without a broker"


def as_json(overview: Overview, problems: Sequence[str] | None = None) -> str:
    facts: dict[str, object] = {
        "database": overview.database,
        "jobs": [overview.job_facts(progress) for progress in overview.jobs],
        "review": asdict(overview.backlog),
        "missorts": asdict(overview.missorts),
        "workers": [asdict(worker) for worker in overview.workers],
    }
    if problems is not None:
        facts["problems"] = problems
    return json.dumps(facts, indent=2, default=time_as_text)


def as_text(overview: Overview) -> str:
    lines = [f"Database: {overview.database}", "", *_job_lines(overview), ""]
    lines += [_backlog_line(overview), overview.missorts.describe(), _workers_line(overview)]
    return "\n".join(map(printable, lines))


def _job_lines(overview: Overview) -> Iterator[str]:
    if not overview.jobs:
        yield "There is no job yet. `postsort submit FOLDER` starts one."
        return
    older, latest = overview.jobs[:-_LATEST_SHOWN], overview.jobs[-_LATEST_SHOWN:]
    shown = [*(progress for progress in older if progress.state != "finished"), *latest]
    table = [["job", "state", "read", *Status, "name"], *map(_job_row, shown)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for *cells, name in table:
        yield "  ".join([*map(str.rjust, cells, widths[:-1], strict=True), name])
    if hidden := len(overview.jobs) - len(shown):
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
            uploaded = progress.state == "queued" and progress.job.takes_uploads
            yield f"Job {progress.job.id} {_UPLOADS_WAIT if uploaded else _ADVICE[progress.state]}:"
            yield f"  {overview.resume[progress.job.id]}"


def _backlog_line(overview: Overview) -> str:
    backlog = overview.backlog
    line = f"Review backlog: {count(backlog.waiting, 'piece')}, and {backlog.audits:,} to audit."
    if backlog.oldest:
        minutes = max(1, round(backlog.seconds_to_clear / 60))
        line += f" The oldest is from {backlog.oldest:%Y-%m-%d %H:%M} UTC;"
        line += f" about {count(minutes, 'minute')} of keying."
    return line


def _workers_line(overview: Overview) -> str:
    named = [f"{worker.name} (concurrency {worker.concurrency})" for worker in overview.workers]
    return f"Workers alive: {', '.join(named) or 'none'}."


def _job_row(progress: Progress) -> list[str]:
    job, read = progress.job, f"{progress.rows:,}"
    if progress.state != "finished":
        read += f" of {progress.rows + progress.unread:,}{'' if progress.listed else '+'}"
    counts = [f"{progress.counts[status]:,}" for status in Status]
    name = job.label + (" (high priority)" if job.priority else "")
    return [str(job.id), progress.state, read, *counts, name]
