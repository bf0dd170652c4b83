"""Sort a folder once: find or start its job, and read what that job does not have yet."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from operator import not_
from pathlib import Path

import sqlalchemy as sa

from postsort.shared import settings
from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.intake.feeder import Feeder, Report
from postsort.shared.intake.fingerprints import Fingerprints
from postsort.shared.intake.listing import CHUNK, Listing
from postsort.shared.intake.loading import Loader, load_recipe
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.intake.overlaps import warn_of_overlaps
from postsort.shared.intake.whereabouts import follow_job
from postsort.shared.names import stored_name
from postsort.shared.recipe import Blobs, Recipe
from postsort.shared.store.database import open_database
from postsort.shared.store.jobs import control, ledger
from postsort.shared.store.jobs.failures import failed_sources, forget_failures
from postsort.shared.store.jobs.progress import Progress, job_progress, resume_command
from postsort.shared.store.jobs.records import (
    HIGH,
    NORMAL,
    Job,
    create_job,
    latest_job,
    move_targets_of,
    numbered,
    related_jobs,
)
from postsort.shared.store.jobs.sides import LoneSides, lone_sides
from postsort.shared.store.patient import PatientStore
from postsort.shared.store.tables import jobs
from postsort.shared.transport.dispatch import Dispatch

log = logging.getLogger("postsort")


@dataclass(frozen=True)
class Submission:
    path: Path
    """A folder or one file, as an absolute path."""
    options: ReadingOptions
    name: str | None = None
    again: bool = False
    priority: str | None = None
    """None leaves an existing job's priority as it is."""
    wait: bool = True
    known_as: str | None = None
    """What the job calls its folder, where the path says nothing."""

    @property
    def key(self) -> str:
        return self.known_as or stored_name(str(self.path))


@dataclass(frozen=True)
class Outcome:
    progress: Progress
    sent: int
    passed_over: int
    seconds: float
    database: str
    dispatch: str
    lone_sides: LoneSides


def submit_path(
    submission: Submission,
    dispatch: Dispatch,
    report: Report | None = None,
    load: Loader = load_recipe,
) -> Outcome:
    recipe, blobs = load(submission.options)
    start = time.monotonic()
    with closing(open_database(create=True)) as database:
        store = PatientStore(database, settings.PATIENCE_SECONDS.number())
        dispatch.attach(database)
        job = store.write(lambda c: _find_or_start(c, submission, recipe, blobs), exclusive=True)
        warn_of_overlaps(store, job.path)
        resume = store.read(lambda c: resume_command(c, job))
        try:
            progress, sent, passed_over = _feed_until_done(store, dispatch, job, submission, report)
        except control.JobStopped:
            raise
        except (PostsortError, OSError, KeyboardInterrupt) as error:
            error.add_note(f"Job {job.id} is unfinished. To resume it: {resume}")
            raise
        finally:
            dispatch.close()
        lone = store.read(lambda c: lone_sides(c, job.id)) if job.recipe.duplex else LoneSides()
    seconds = time.monotonic() - start
    return Outcome(progress, sent, passed_over, seconds, database.name, dispatch.description, lone)


def _find_or_start(
    connection: sa.Connection, submission: Submission, recipe: Recipe, blobs: Blobs
) -> Job:
    key, name = submission.key, submission.name and stored_name(submission.name)
    if name:
        job = latest_job(connection, numbered(name), jobs.c.path == key)
        if job:
            name = job.name
        else:
            job = latest_job(connection, jobs.c.name == name)
    else:
        job = latest_job(connection, jobs.c.path == key)
    if job and job.takes_uploads:
        raise UsageError(f"Job {job.id} ({job.label}) takes uploads. Give this another --job.")
    priority = HIGH if submission.priority == "high" else NORMAL
    if job and submission.again:
        log.info(
            "Job %d keeps its rows, and its pieces stay in the queue. `postsort redo %d` would "
            "change it in place, and keep people's answers.",
            *[job.id] * 2,
        )
    if job is None or submission.again:
        return create_job(connection, key, recipe, blobs, name=name, priority=priority)

    if differences := submission.options.conflicts(recipe, job.recipe):
        redo = f"To change the job in place, run `postsort redo {job.id}` with the new options. "
        raise UsageError(
            f"Job {job.id} ({job.label}) was started with another {' and '.join(differences)}. "
            "Leave that out, also from the environment, to go on with the job's own settings. "
            f"{'' if '--duplex' in differences else redo}"
            "To read everything anew as a new job, add --again."
        )
    if submission.priority and priority != job.priority:
        control.set_priority(connection, job.id, priority)
        job = replace(job, priority=priority)
    if key != job.path:
        if Path(job.path).exists() and job_progress(connection, job.id)[0].state != "finished":
            raise UsageError(
                f"Job {job.id} ({job.label}) has not finished with {job.path}. Give this folder "
                f"another --job, or first run: {resume_command(connection, job)}"
            )
        follow_job(connection, job.id, key)
        control.move_job(connection, job.id, key)
    return replace(job, path=key)


def _feed_until_done(
    store: PatientStore, dispatch: Dispatch, job: Job, submission: Submission, report: Report | None
) -> tuple[Progress, int, int]:
    """How far the job has come, the pieces sent, and the files passed over."""
    path = submission.path
    root = path if path.is_dir() else path.parent
    shared_with_watch = job.watched or store.read(lambda c: related_jobs(c, job)) != [job.id]
    sorted_away = store.read(lambda c: move_targets_of(c, job.path)) if shared_with_watch else ()
    new_listing = partial(Listing, root, store.database.files, sorted_away)
    while True:
        listing = new_listing()
        try:
            with Feeder(store, dispatch, job, root, report) as feeder:
                feeder.resend_lost()
                walk = listing.whole_folders if job.recipe.duplex else listing.chunks
                chunks = walk() if root == path else [[path.name]]
                _add_new_files(store, feeder, chunks, lambda: sum(1 for _ in new_listing()))
                feeder.mark_listed()
                if submission.wait:
                    feeder.finish()
                else:
                    feeder.resend_lost()
                progress = store.read(lambda c: _final_progress(c, job))
                return progress, feeder.sent, listing.passed_over + feeder.folder.passed_over
        except control.JobTaken:
            continue


def _final_progress(connection: sa.Connection, job: Job) -> Progress:
    """The job's progress, read before a second `submit` can take the job and list it anew."""
    for progress in job_progress(connection, job.id):
        return replace(progress, state="queued") if progress.state == "running" else progress
    raise control.JobStopped(f"Job {job.id} was deleted.")


def _add_new_files(
    store: PatientStore, feeder: Feeder, chunks: Iterable[list[str]], count_files: Callable[[], int]
) -> None:
    seen = store.read(lambda c: Fingerprints(ledger.fingerprints_of(c, feeder.related_jobs)))
    failed = store.read(lambda c: set(c.scalars(failed_sources(feeder.related_jobs))))
    unlistable = {source for source in failed if source.endswith("/")}
    for number, listed in enumerate(chunks):
        names = listed
        if number == 0 and len(names) >= CHUNK:
            feeder.expected = count_files()
        if seen:
            changed = map(not_, seen.has([feeder.folder.fingerprint(name) for name in names]))
            retried = [name for name in names if stored_name(name) in failed] if failed else []
            new = sorted({*compress(names, changed), *retried})
            feeder.expected -= len(names) - len(new)
            names = new
        if unlistable:
            unlistable -= {stored_name(name) for name in names}
        feeder.add(names, listed)
        feeder.resend_lost()
    feeder.expected = 0
    if unlistable:
        store.write(lambda c: forget_failures(c, feeder.related_jobs, unlistable))
