"""Say so when another job has sorted some of a folder's files, which are about to be read again."""

import logging
import os
from pathlib import PurePosixPath

import sqlalchemy as sa

from postsort.shared.store.jobs.recording import count_pieces
from postsort.shared.store.jobs.records import Job, all_jobs
from postsort.shared.store.patient import PatientStore
from postsort.shared.store.tables import jobs

log = logging.getLogger("postsort")


def warn_of_overlaps(store: PatientStore, path: str) -> None:
    """`path` is a job's folder or file, as it is stored."""
    for job, count in store.read(lambda c: _overlaps(c, PurePosixPath(path))):
        log.warning(
            "Job %d (%s) already has %s of these pieces, so they will have a row in both jobs. "
            "`postsort delete %d` removes that job.",
            *(job.id, job.label, f"{count:,}", job.id),
        )


def _overlaps(connection: sa.Connection, path: PurePosixPath) -> list[tuple[Job, int]]:
    prefix = f"{str(path).rstrip('/')}/"
    inside = sa.func.substr(jobs.c.path, 1, len(prefix)) == prefix
    counts = [
        (job, count_pieces(connection, job.id))
        for job in all_jobs(connection, inside, jobs.c.path != str(path))
        if os.path.lexists(job.path) or "\\x" in job.path  # An escaped name cannot be looked up.
    ] + [
        (job, count_pieces(connection, job.id, under=str(path.relative_to(job.path))))
        for job in all_jobs(connection, jobs.c.path.in_(list(map(str, path.parents))))
    ]
    return [(job, count) for job, count in counts if count]
