"""The ledger under any order of claims, deaths, doubled deliveries and cancellations."""

from contextlib import closing

import sqlalchemy as sa
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from postsort.shared.pictures.upright import Picture
from postsort.shared.reading.rules import Rules
from postsort.shared.recipe import Recipe
from postsort.shared.store.database import open_database
from postsort.shared.store.jobs import control, ledger
from postsort.shared.store.jobs.progress import job_progress
from postsort.shared.store.jobs.queueing import ReviewItem
from postsort.shared.store.jobs.recording import record_batch
from postsort.shared.store.jobs.records import create_job
from postsort.shared.store.piece_writes import Row
from postsort.shared.store.tables import pieces, review_items

RECIPE = Recipe(Rules(), "model", "model", None, None, 0, 0, 0, 0, 0)
PRODUCER = "elsewhere/1/a"
FILES = st.sets(st.sampled_from("abcdefgh"), min_size=1, max_size=3).map(sorted)


def row_of(name):
    return Row(name, 1, 7, "review", "blank")


class Ledger(RuleBasedStateMachine):
    """Beside the database runs a plain model of what it should hold."""

    def __init__(self, database):
        super().__init__()
        self.database = database
        with database.write(exclusive=True) as connection:
            self.job = create_job(connection, "/mail", RECIPE, {})
            control.take_job(connection, self.job.id, PRODUCER, 600)
        self.files, self.states, self.claims = {}, {}, []
        self.expired, self.read, self.keyed = set(), set(), set()
        self.listed = self.cancelled = False

    def teardown(self):
        with self.database.write(exclusive=True) as connection:
            control.delete_job(connection, self.job.id)

    def change(self, function, *arguments):
        with self.database.write() as connection:
            return function(connection, *arguments)

    def expect(self, ids, before, after):
        self.states |= {batch: after for batch in ids if self.states[batch] in before}

    def some_batch(self, data):
        return data.draw(st.sampled_from(sorted(self.states)))

    @precondition(lambda self: not self.listed and not self.cancelled)
    @rule(names=FILES, sent=st.booleans())
    def add(self, names, sent):
        batch = self.change(ledger.add_batch, self.job.id, (names, [1] * len(names)), 1, b"")
        self.files[batch.id], self.states[batch.id] = names, "waiting" if sent else "unsent"
        self.change(ledger.mark_sent, [batch.id] * sent)

    @precondition(lambda self: self.states)
    @rule()
    def finish_listing(self):
        self.change(control.mark_listed, self.job.id, PRODUCER, True)
        self.listed |= not self.cancelled

    @precondition(lambda self: self.states)
    @rule(data=st.data(), present=st.booleans())
    def find_bytes_or_not(self, data, present):
        ids = [self.some_batch(data)]
        self.change(ledger.mark_sent if present else ledger.mark_lost, ids)
        self.expect(ids, *((["unsent"], "waiting") if present else (["waiting"], "unsent")))

    @rule(lives=st.booleans())
    def claim(self, lives):
        claim = self.change(ledger.claim_next, "worker", 600 if lives else -1)
        waiting = [batch for batch, state in self.states.items() if state == "waiting"]
        assert (claim and claim.id) == min(waiting, default=None)
        if claim:
            self.states[claim.id] = "working"
            self.claims.append(claim)
            self.expired = self.expired - {claim.id} if lives else self.expired | {claim.id}

    @precondition(lambda self: self.claims)
    @rule(data=st.data())
    def renew_only_the_latest_claim(self, data):
        claim = data.draw(st.sampled_from(self.claims))
        self.change(ledger.renew_claim, claim, 600)
        if claim == [other for other in self.claims if other.id == claim.id][-1]:
            self.expired.discard(claim.id)

    @rule()
    def rescue(self):
        self.change(ledger.rescue)
        self.expect(self.expired, ["working"], "waiting")

    @precondition(lambda self: self.states)
    @rule(data=st.data())
    def deliver(self, data):
        batch = self.some_batch(data)
        rows = [row_of(name) for name in self.files[batch]]
        items = {row.identity: ReviewItem("review", Picture(b"png", 0)) for row in rows}
        wanted = self.states[batch] in ledger.OPEN
        assert record_batch(self.database, self.job, batch, rows, items) == wanted
        if wanted:
            self.states[batch] = "done"
            self.read |= set(self.files[batch])

    @precondition(lambda self: self.read)
    @rule(data=st.data())
    def key(self, data):
        name = data.draw(st.sampled_from(sorted(self.read)))
        keying = pieces.update().where(pieces.c.source == name).values(status="reviewed")
        self.change(sa.Connection.execute, keying)
        self.keyed.add(name)

    @precondition(lambda self: self.states)
    @rule()
    def cancel_or_resume(self):
        if self.cancelled:
            assert self.change(control.take_job, self.job.id, PRODUCER, 600)
            self.expect(self.states, ["cancelled"], "unsent")
            self.listed = False
        else:
            assert not self.change(control.take_job, self.job.id, "elsewhere/2/b", 600)
            self.change(control.cancel_job, self.job.id)
            self.expect(self.states, ledger.OPEN, "cancelled")
        self.cancelled = not self.cancelled

    @invariant()
    def each_piece_has_one_row_and_the_job_is_finished_only_then(self):
        with self.database.read() as connection:
            found = ledger.batches_in(connection, (*ledger.OPEN, "done", "cancelled"))
            rows = connection.execute(sa.select(pieces.c.source, pieces.c.status)).all()
            queued = connection.scalar(sa.select(sa.func.count()).select_from(review_items))
            (progress,) = job_progress(connection)
        assert {batch.id: batch.state for batch in found} == self.states
        assert sorted(rows) == [
            (name, "reviewed" if name in self.keyed else "review") for name in sorted(self.read)
        ]
        assert queued == len(self.read)
        all_done = self.listed and set(self.states.values()) <= {"done"}
        assert (progress.state == "finished") == all_done


def test_no_order_of_events_loses_or_doubles_a_piece(database_url):
    with closing(open_database(database_url, create=True)) as database:
        limits = settings(
            max_examples=25,
            stateful_step_count=40,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(seed(20)(lambda: Ledger(database)), settings=limits)
