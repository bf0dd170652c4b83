"""Sort a hot folder. It is listed again and again, since network shares send no change events."""

import logging
import math
import os
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from datetime import date
from functools import partial
from itertools import chain, compress
from operator import not_
from pathlib import Path
from typing import NoReturn

import sqlalchemy as sa

from postsort.producer.output.summaries import describe_lone_sides, in_force
from postsort.producer.watch.finished import finished_files
from postsort.producer.watch.moving import Mover
from postsort.producer.watch.partners import PartnerWaits
from postsort.shared import settings
from postsort.shared.errors import UsageError
from postsort.shared.intake.feeder import Feeder
from postsort.shared.intake.fingerprints import Fingerprints
from postsort.shared.intake.folder import Folder
from postsort.shared.intake.listing import Listing
from postsort.shared.intake.loading import load_recipe
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.intake.overlaps import warn_of_overlaps
from postsort.shared.intake.whereabouts import settle_moves
from postsort.shared.names import stored_name
from postsort.shared.outages import patiently
from postsort.shared.scans.clutter import is_temporary
from postsort.shared.store.database import open_database
from postsort.shared.store.jobs import failures, ledger
from postsort.shared.store.jobs.control import JobStopped, JobTaken
from postsort.shared.store.jobs.progress import job_progress
from postsort.shared.store.jobs.records import (
    Job,
    add_move_target,
    create_job,
    jobs_of_folder,
    latest_job,
    move_targets_of,
)
from postsort.shared.store.jobs.sides import lone_sides, unopened_sides
from postsort.shared.store.patient import PatientStore
from postsort.shared.store.review.retention import Retention
from postsort.shared.store.tables import jobs
from postsort.shared.transport.dispatch import Dispatch

log = logging.getLogger("postsort")

_RETRY_ROUNDS = 5
"""Failed rows that may be out of date are looked at once in this many listings."""
_TEMPORARY_ROUNDS = 150
"""A file named as if it were still arriving is read all the same when it stays this long."""


def watch_folder(
    root: Path, options: ReadingOptions, move_to: Path | None, dispatch: Dispatch
) -> NoReturn:
    settle = settings.SETTLE_SECONDS.number()
    watch = Watch(root, options, move_to)
    with closing(open_database(create=True)) as database, closing(watch):
        retention = Retention(database)
        dispatch.attach(database)
        watch.start(PatientStore(database, math.inf), dispatch)
        while True:
            start = time.monotonic()
            watch.poll()
            retention.purge_if_due()
            # Listing a huge folder must leave time for the rest.
            pause = max(settle, min(time.monotonic() - start, 5 * settle))
            watch.feed_until(time.monotonic() + pause)


class Watch:
    """A file is read once two listings in a row have shown it unchanged."""

    def __init__(self, root: Path, options: ReadingOptions, move_to: Path | None) -> None:
        self._root = root
        self._key = stored_name(str(root))
        self._options = options
        self._recipe, self._blobs = load_recipe(options)
        self._mover = Mover(root, move_to) if move_to else None
        self._feeder: Feeder | None = None
        self._feeding = ExitStack()
        self._known = Fingerprints()
        self._unsettled = Fingerprints()
        self._temporary: dict[bytes, int] = {}
        self._partners = PartnerWaits()
        self._retried: set[int] = set()
        self._round = 0
        self._day = date.today()
        self._trouble = ""

    def start(self, store: PatientStore, dispatch: Dispatch) -> None:
        self._store, self._dispatch = store, dispatch
        self._identity = patiently(store.database.identity, math.inf)
        facts = {"database": store.database.name, **in_force(self._recipe)}
        facts["sorted by"] = dispatch.description
        log.info("Watching %s; %s.", self._root, "; ".join(map(": ".join, facts.items())))
        warn_of_overlaps(store, self._key)
        settle_moves(store, self._key)
        self._load_known_files()

    def close(self) -> None:
        self._feeder = None
        self._feeding.close()

    def poll(self) -> None:
        self._check_database()
        try:
            if self._feeder is None:
                self._resume_unfinished()
            with Folder(self._root) as folder:
                self._list(folder)
            self._round += 1
            self._trouble = ""
        except (JobStopped, JobTaken) as stop:
            self._give_up_job(stop)
        except OSError as error:
            self.close()
            if str(error) != self._trouble:
                log.warning("Cannot read %s: %s. Waiting for it.", self._root, error.strerror)
            self._trouble = str(error)

    def feed_until(self, deadline: float) -> None:
        try:
            while self._feeder and time.monotonic() < deadline:
                if self._feeder.resend_lost():
                    self._stop_feeding()
                else:
                    self._dispatch.wait()
        except (JobStopped, JobTaken) as stop:
            self._give_up_job(stop)
        time.sleep(max(0, deadline - time.monotonic()))

    def _check_database(self) -> None:
        patiently(lambda: self._store.database.check_unchanged(self._identity), math.inf)

    def _list(self, folder: Folder) -> None:
        retries = self._store.read(self._sources_to_retry)
        unlistable = {source for source in retries if source.endswith("/")}
        sorted_away = self._sorted_away()
        known: list[bytes] = []
        unsettled: list[bytes] = []
        temporary: dict[bytes, int] = {}
        listing = Listing(self._root, self._store.database.files, sorted_away)
        for names in listing.whole_folders() if self._recipe.duplex else listing.chunks():
            fingerprints = [folder.fingerprint(name) for name in names]
            was_known, is_settled = self._known.has(fingerprints), self._unsettled.has(fingerprints)
            due = []
            for index, name in enumerate(names):
                if was_known[index]:
                    if retries and stored_name(name) in retries and folder.can_read(name):
                        self._retried.add(retries[stored_name(name)])
                        due.append(index)
                elif is_settled[index] and not self._is_arriving(
                    name, fingerprints[index], temporary
                ):
                    due.append(index)
            if unlistable:
                unlistable -= set(map(stored_name, names))
            ready = {names[i]: fingerprints[i] for i in due if not folder.is_clutter(names[i])}
            if self._recipe.duplex and ready:
                unread = set(compress(names, map(not_, was_known))) - ready.keys()
                arriving = [name for name in unread if not folder.is_clutter(name)]
                pairable, may_wait = self._partners.to_pair(ready, arriving)
                left = self._add(pairable, names, may_wait) | (ready.keys() - pairable)
            else:
                left = self._add(list(ready))
            if self._mover:
                old = dict(compress(zip(names, fingerprints, strict=True), was_known))
                self._move(self._mover, folder, old)
            for index in due:
                was_known[index] = names[index] not in left
            known.append(b"".join(compress(fingerprints, was_known)))
            unsettled.append(b"".join(compress(fingerprints, (not old for old in was_known))))
        if self._feeder:
            self._feeder.mark_listed()
        if unlistable:
            self._store.write(lambda c: failures.forget_failures(c, self._jobs(c), unlistable))
        if self._mover:
            self._mover.end_round(self._store)
        self._partners.end_round()
        self._known, self._unsettled, self._temporary = (
            Fingerprints(known),
            Fingerprints(unsettled),
            temporary,
        )

    def _move(self, mover: Mover, folder: Folder, known: dict[str, bytes]) -> None:
        if own := mover.own_files(known):
            finished, lone = self._store.read(lambda c: finished_files(c, self._jobs(c), own))
            finished -= self._partners.to_keep({name: own[name] for name in lone})
            mover.move(self._store, folder, {name: own[name] for name in sorted(finished)})

    def _sorted_away(self) -> set[str]:
        """The folder's move targets. Ours is recorded before any file goes there."""
        targets = self._store.read(lambda c: move_targets_of(c, self._key))
        if self._mover and (ours := stored_name(str(self._mover.target))) not in targets:
            self._store.write(lambda c: add_move_target(c, self._key, ours))
            targets.add(ours)
        return targets

    def _is_arriving(self, name: str, fingerprint: bytes, first_seen: dict[bytes, int]) -> bool:
        if not is_temporary(name.rpartition("/")[2]):
            return False
        first_seen[fingerprint] = self._temporary.get(fingerprint, self._round)
        return self._round - first_seen[fingerprint] < _TEMPORARY_ROUNDS

    def _add(
        self, names: Sequence[str], listed: Sequence[str] = (), may_wait: Collection[str] = ()
    ) -> set[str]:
        """As `Feeder.add`. It also returns those that another watch has moved, or that are away."""
        if not names:
            return set()
        self._check_database()
        self._reload()
        if self._feeder and not self._is_todays(self._feeder.job):
            self._finish_feeding()
        feeder = self._feeder or self._start_feeding(
            self._store.write(self._todays_job, exclusive=True)
        )
        feeder.mark_listed(False)
        gone = {name for name in names if not os.path.lexists(f"{self._root}/{name}")}
        return gone | feeder.add([name for name in names if name not in gone], listed, may_wait)

    def _reload(self) -> None:
        """A new day's job takes the model, plan and directory as their files are now."""
        if self._day != date.today():
            self._day = date.today()
            try:
                self._recipe, self._blobs = load_recipe(self._options)
            except UsageError as error:
                log.warning("%s Going on with the files as they were.", error)

    def _todays_name(self) -> str:
        return f"{stored_name(self._root.name)}-{self._day}"

    def _is_todays(self, job: Job) -> bool:
        return job.name == self._todays_name() and job.recipe == self._recipe

    def _todays_job(self, connection: sa.Connection) -> Job:
        job = latest_job(connection, jobs.c.path == self._key, jobs.c.watched)
        if job and self._is_todays(job) and not job.cancelled:
            return job
        name = self._todays_name()
        return create_job(connection, self._key, self._recipe, self._blobs, name=name, watched=True)

    def _start_feeding(self, job: Job) -> Feeder:
        self._feeder = self._feeding.enter_context(
            Feeder(self._store, self._dispatch, job, self._root)
        )
        return self._feeder

    def _finish_feeding(self) -> None:
        """One job's rows must be in before the next begins, or that could repeat a page."""
        if self._feeder:
            self._feeder.mark_listed()
            self._feeder.finish()
            self._stop_feeding()

    def _stop_feeding(self) -> None:
        if self._feeder and self._feeder.sent:
            job, sent = self._feeder.job, self._feeder.sent
            words = f"pieces read: {sent}"
            if job.recipe.duplex:
                lone = self._store.read(lambda c: lone_sides(c, job.id))
                words += f"; {describe_lone_sides(lone)}" if lone.number else ""
            log.info("Job %d (%s): %s.", job.id, job.label, words)
        self.close()

    def _resume_unfinished(self) -> None:
        """Take up what an earlier watch left undone in the folder's jobs."""
        for job_id in self._store.read(lambda c: ledger.jobs_left_undone(c, self._key)):
            for progress in self._store.read(partial(job_progress, job_id=job_id)):
                if progress.state in ("queued", "unfinished"):
                    self._finish_feeding()
                    self._start_feeding(progress.job).resend_lost()

    def _give_up_job(self, reason: Exception) -> None:
        log.warning("%s Still watching for new files.", reason)
        self.close()
        # What this watch has read stays known, even if its job is gone.
        self._load_known_files(self._known.to_bytes())

    def _load_known_files(self, also: bytes = b"") -> None:
        self._known = self._store.read(
            lambda c: Fingerprints(chain([also], ledger.fingerprints_of(c, self._jobs(c))))
        )

    def _jobs(self, connection: sa.Connection) -> list[int]:
        return jobs_of_folder(connection, self._key)

    def _sources_to_retry(self, connection: sa.Connection) -> dict[str, int]:
        """The sources whose failed rows are worth one more try, each with its latest such row."""
        if self._round % _RETRY_ROUNDS:
            return {}
        related = self._jobs(connection)
        retries = failures.doubtful_failures(connection, related)
        retries |= unopened_sides(connection, related)
        latest = {retries[piece]: piece for piece in sorted(retries)}
        self._retried &= retries.keys()
        return {source: piece for source, piece in latest.items() if piece not in self._retried}
