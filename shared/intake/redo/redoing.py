"""Give a job other settings, and bring its rows into line with them, in place."""

import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

from postsort.shared import settings
from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.intake.feeder import Report
from postsort.shared.intake.lease import JobLease
from postsort.shared.intake.loading import revise_recipe
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.intake.redo.redo_feeder import RedoFeeder
from postsort.shared.intake.whereabouts import settle_moves
from postsort.shared.recipe import Recipe
from postsort.shared.store.database import open_database
from postsort.shared.store.jobs import redo_list
from postsort.shared.store.jobs.control import JobStopped
from postsort.shared.store.jobs.progress import Progress, job_progress
from postsort.shared.store.jobs.records import Job, find_job, load_blob, load_job
from postsort.shared.store.patient import PatientStore
from postsort.shared.transport.dispatch import Dispatch

OpenDispatch = Callable[[], AbstractContextManager[Dispatch]]


@dataclass(frozen=True)
class Redo:
    job: str
    """Its number, name or path."""
    options: ReadingOptions
    resets: Collection[str] = ()
    """The fields of the options that go back to their defaults."""

    def __post_init__(self) -> None:
        for name in self.resets:
            if getattr(self.options, name) is not None:
                option = name.replace("_", "-")
                raise UsageError(
                    f"--reset {option} goes against --{option} or POSTSORT_{name.upper()}. "
                    "Leave one of them out."
                )


@dataclass(frozen=True)
class RedoOutcome:
    progress: Progress
    tally: redo_list.Tally
    seconds: float
    database: str


def redo_job(redo: Redo, open_dispatch: OpenDispatch, report: Report | None = None) -> RedoOutcome:
    """A new plan alone needs no worker, so `open_dispatch` is called only if files are read."""
    start = time.monotonic()
    with closing(open_database()) as database:
        store = PatientStore(database, settings.PATIENCE_SECONDS.number())
        job = store.read(lambda c: find_job(c, redo.job))
        if redo.options.duplex not in (None, job.recipe.duplex):
            raise UsageError(
                f"Job {job.id} ({job.label}) was read with{'' if job.recipe.duplex else 'out'} "
                "--duplex. Changing that makes other pieces, so it needs `postsort submit --again`."
            )
        with JobLease(store, job.id, resume=False) as lease:
            tally = _redo(store, lease, job.id, redo, open_dispatch, report)
        for progress in store.read(lambda c: job_progress(c, job.id)):
            return RedoOutcome(progress, tally, time.monotonic() - start, database.name)
    raise JobStopped(f"Job {job.id} was deleted.")


def _redo(
    store: PatientStore,
    lease: JobLease,
    job_id: int,
    redo: Redo,
    open_dispatch: OpenDispatch,
    report: Report | None,
) -> redo_list.Tally:
    old = store.read(lambda c: load_job(c, job_id))
    model = store.read(lambda c: load_blob(c, old.recipe.model))
    recipe, blobs = revise_recipe(old.recipe, redo.options, redo.resets, model)
    is_resumed = recipe == old.recipe and store.read(lambda c: redo_list.is_under_way(c, job_id))
    read_again = not is_resumed and _must_read_again(old.recipe, recipe, redo)
    with ExitStack() as stack:
        dispatch = None
        # Without workers the job must stay as it is, so they are looked for first.
        if old.folder and (read_again or store.read(lambda c: redo_list.has_unread(c, job_id))):
            dispatch = stack.enter_context(open_dispatch())
            dispatch.attach(store.database)
            settle_moves(store, old.path)
        if not is_resumed:
            begin = partial(
                redo_list.begin_redo, job=old, recipe=recipe, blobs=blobs, read_again=read_again
            )
            store.write(lease.keeping(begin), exclusive=True)
        try:
            job: Job = store.read(lambda c: load_job(c, job_id))
            RedoFeeder(store, lease, job, dispatch, report).finish()
        except JobStopped:
            raise
        except (PostsortError, OSError, KeyboardInterrupt) as error:
            error.add_note(f"Job {job_id} is partly redone. To go on: postsort redo {job_id}")
            raise
    return store.write(lease.keeping(lambda c: redo_list.end_redo(c, job_id)))


def _must_read_again(old: Recipe, new: Recipe, redo: Redo) -> bool:
    """Yes, unless a plan was asked for and nothing else is new."""
    asks_for_plan = redo.options.plan is not None or "plan" in redo.resets
    return not asks_for_plan or replace(new, plan=old.plan, model_name=old.model_name) != old
