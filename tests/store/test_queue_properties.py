"""Random runs of the review queue's state changes, held against a model of it in memory."""

import itertools
from dataclasses import dataclass, field

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from postsort.shared.store.review.audit import missort_rate
from postsort.shared.store.review.purging import purge_images
from tests.support.desks import StoreDesk

NAMES = ("one", "two", "three")
MACHINE_READ = "12345"

desks = st.sampled_from(NAMES)
positions = st.integers(0, 5)
codes = st.sampled_from([MACHINE_READ, "54321", None])


@dataclass
class Expected:
    id: int
    kind: str
    row: tuple
    waiting: bool = True
    image: bool = True
    holder: str | None = None
    past: list = field(default_factory=list)
    """Each standing decision's key, with the row before it, or None for a blind answer."""

    @property
    def disputed(self):
        return any(row is None for _, row in self.past)

    def free_for(self, desk):
        return self.waiting and self.holder in (None, desk)

    def decide(self, desk, key, code):
        self.past.append((key, self.row))
        if code is None:
            self.row = ("rejected", None, None, desk)
        elif not (self.kind == "audit" and self.waiting and code == MACHINE_READ):
            self.row = ("reviewed", code, code[:3], desk)
        self.waiting, self.holder = False, None


class Queue(RuleBasedStateMachine):
    def __init__(self, mailroom):
        super().__init__()
        self.mailroom = mailroom
        mailroom.sql("DELETE FROM pieces")
        self.desks = {name: StoreDesk(mailroom, name) for name in NAMES}
        self.keys = (f"request-{number}" for number in itertools.count())
        self.sent = {name: [] for name in NAMES}
        self.answered = {name: [] for name in NAMES}
        self.recorded = 0
        bulk, urgent = mailroom.job(), mailroom.job("express", urgent=True)
        ids = {
            "review": mailroom.waiting(bulk),
            "audit": mailroom.accepted(bulk, 2, audit=True),
            "blank": mailroom.blank(bulk, 2),
            "urgent": mailroom.waiting(urgent),
        }
        turn = ("urgent", "review", "audit", "blank")
        self.pieces = [Expected(n, kind, mailroom.row(n)) for kind in turn for n in ids[kind]]
        self.readings = self._readings()

    @rule(desk=desks, count=st.integers(1, 3))
    def claim(self, desk, count):
        free = [piece for piece in self.pieces if piece.free_for(None)][:count]
        assert self.desks[desk].claim(count) == [piece.id for piece in free]
        for piece in free:
            piece.holder = desk

    @rule(desk=desks, holding=st.sets(positions))
    def keep(self, desk, holding):
        for position, piece in enumerate(self.pieces):
            if piece.free_for(desk):
                piece.holder = desk if position in holding else None
        kept = self.desks[desk].keep([self.pieces[position].id for position in holding])
        assert kept == {piece.id for piece in self.pieces if piece.holder == desk}

    @rule(desk=desks)
    def sign_out(self, desk):
        self.desks[desk].sign_out()
        for piece in self.pieces:
            if piece.holder == desk:
                piece.holder = None

    @rule()
    def everyone_walks_away(self):
        self.mailroom.expire_claims()
        for piece in self.pieces:
            piece.holder = None

    @rule(desk=desks, position=positions, code=codes, compared=st.booleans(), twice=st.booleans())
    def answer(self, desk, position, code, compared, twice):
        piece, key = self.pieces[position], self._new_key(desk)
        if not piece.free_for(desk):
            expected = "refused"
        elif piece.kind == "audit" and code != MACHINE_READ and not (compared and piece.disputed):
            expected = "disagrees"
            piece.past.append((key, None))
        else:
            expected = "saved"
            piece.decide(desk, key, code)
        self.recorded += expected != "refused"
        for _ in range(1 + twice):
            outcome = self.desks[desk].answer(piece.id, code, key, compared=compared)
            assert outcome.outcome == expected

    @rule(desk=desks, position=positions, code=codes)
    def correct(self, desk, position, code):
        piece = self.pieces[position]
        self.desks[desk].correct(piece.id, code)
        [(key,)] = self.mailroom.sql("SELECT request FROM decisions ORDER BY id DESC LIMIT 1")
        if piece.waiting:
            self.answered[desk].append(key)
        piece.decide(desk, key, code)
        self.recorded += 1

    @rule(desk=desks)
    def reject_blanks(self, desk):
        key = self._new_key(desk)
        blanks = [piece for piece in self.pieces if piece.kind == "blank" and piece.free_for(desk)]
        assert self.desks[desk].reject_blanks(key) == len(blanks)
        for piece in blanks:
            piece.decide(desk, key, None)
        self.recorded += len(blanks)

    @rule(desk=desks)
    def undo(self, desk):
        key = self.sent[desk].pop() if self.sent[desk] else "never-sent"
        for piece in self.pieces:
            is_latest = piece.past and piece.past[-1][0] == key
            if is_latest and piece.image and piece.holder in (None, desk):
                piece.row, piece.waiting, piece.holder = (
                    piece.past.pop()[1] or piece.row,
                    True,
                    desk,
                )
        stands = any(key in dict(piece.past) for piece in self.pieces)
        assert self.desks[desk].undo(key).outcome == ("refused" if stands else "saved")

    @rule()
    def purge(self):
        finished = [piece for piece in self.pieces if piece.image and not piece.waiting]
        assert purge_images(self.mailroom.database, 0) == len(finished)
        for piece in finished:
            piece.image = False

    @invariant()
    def the_database_is_as_expected(self):
        stored = self.mailroom.sql(
            "SELECT id, status, code, bin, reviewed_by, waiting, content IS NOT NULL FROM results "
            "JOIN review_items ON review_items.piece_id = id "
            "LEFT JOIN piece_images ON piece_images.piece_id = id ORDER BY id"
        )
        assert stored == sorted((p.id, *p.row, p.waiting, p.image) for p in self.pieces)
        assert all(piece.image for piece in self.pieces if piece.waiting)
        assert self._readings() == self.readings
        assert self.mailroom.sql("SELECT count(*) FROM decisions") == [(self.recorded,)]

    @invariant()
    def each_keyers_last_answer_is_their_latest_that_stands(self):
        standing = {key for piece in self.pieces for key, _ in piece.past}
        for name, desk in self.desks.items():
            own = [key for key in self.answered[name] if key in standing]
            assert desk.last_request() == (own[-1] if own else None)

    @invariant()
    def the_disputed_audits_are_as_expected(self):
        disputed = "SELECT piece_id FROM review_items WHERE blind_code IS NOT NULL"
        assert set(self.mailroom.sql(disputed)) == {(p.id,) for p in self.pieces if p.disputed}

    @invariant()
    def the_missort_rate_counts_each_finished_audit(self):
        done = [p.row[1] for p in self.pieces if p.kind == "audit" and not p.waiting]
        with self.mailroom.database.read() as connection:
            measured = missort_rate(connection)
        assert (measured.audited, measured.wrong) == (
            len(done),
            len(done) - done.count(MACHINE_READ),
        )

    def _new_key(self, desk):
        self.sent[desk].append(next(self.keys))
        self.answered[desk].append(self.sent[desk][-1])
        return self.sent[desk][-1]

    def _readings(self):
        return self.mailroom.sql("SELECT guess, runner_up, margin, reason FROM results ORDER BY id")


def test_the_queue_follows_its_model_whatever_the_order_of_events(mailroom):
    run_state_machine_as_test(
        seed(1963)(lambda: Queue(mailroom)),
        settings=settings(
            max_examples=40,
            stateful_step_count=25,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
