"""What a new plan does to audits, undoing, and batches that are being read."""

from dataclasses import replace

import pytest

from postsort.shared.names import content_hash
from postsort.shared.postal.plan import Plan
from postsort.shared.statuses import Status
from postsort.shared.store.jobs import ledger, redo_list
from postsort.shared.store.jobs.recording import JobChanged, record_batch
from postsort.shared.store.jobs.records import load_job
from postsort.shared.store.piece_writes import Row
from postsort.shared.store.review.audit import missort_rate
from postsort.shared.store.review.code_checks import CodeChecks
from postsort.shared.store.review.decisions import Answer, Request, answer_piece
from postsort.shared.store.review.review_queue import load_piece
from postsort.shared.store.review.undoing import undo


@pytest.fixture
def new_plan(mailroom, tmp_path):
    def new_plan(job, lines):
        (tmp_path / "plan.csv").write_text(f"prefix,bin\n{lines}")
        plan = Plan.load(tmp_path / "plan.csv").to_bytes()
        recipe = replace(job.recipe, plan=content_hash(plan))
        with mailroom.database.write(exclusive=True) as connection:
            redo_list.begin_redo(connection, job, recipe, {recipe.plan: plan}, read_again=False)
            job = load_job(connection, job.id)
            to_bin, _ = redo_list.pieces_left(connection, job.id)
            redo_list.keep_readings(connection, job, dict.fromkeys(to_bin, redo_list.State.BINNED))
            redo_list.end_redo(connection, job.id)
        return job

    return new_plan


def key(mailroom, piece, code, request, compared=False):
    with mailroom.database.write() as connection:
        answer = Answer(piece, load_piece(connection, piece).digest, code, compared=compared)
        answer_piece(connection, CodeChecks(), Request(request, "desk one"), answer)


def test_audits_keep_their_findings_and_an_undo_brings_back_the_new_bin(mailroom, new_plan):
    job = mailroom.job()
    agreed, corrected, waiting = mailroom.accepted(job, 3, audit=True)
    key(mailroom, agreed, "12345", "a")
    key(mailroom, corrected, "60614", "b")
    key(mailroom, corrected, "60614", "c", compared=True)

    def findings():
        with mailroom.database.read() as connection:
            rate = missort_rate(connection, job.id)
        return rate.audited, rate.wrong

    job = new_plan(job, "606,Middle\n")
    assert list(map(mailroom.row, (agreed, corrected, waiting))) == [
        ("reviewed", "12345", None, "desk one"),
        ("reviewed", "60614", "Middle", "desk one"),
        ("review", None, None, None),
    ]
    assert findings() == (2, 1)

    new_plan(job, "123,East\n606,Middle\n")
    assert findings() == (2, 1)
    with mailroom.database.write() as connection:
        undo(connection, Request("c", "desk one"), 60)
    rows = set(map(mailroom.row, (agreed, corrected, waiting)))
    assert rows == {("accepted", "12345", "East", None)}


def test_rows_that_were_read_under_the_old_plan_are_not_recorded(mailroom, new_plan):
    old = mailroom.job()
    with mailroom.database.write() as connection:
        batch = ledger.add_batch(connection, old.id, (["a.png"], [1]), 1, b"")
    new = new_plan(old, "123,East\n")
    row = Row("a.png", 1, 7, Status.ACCEPTED, code="12345", bin="123")
    with pytest.raises(JobChanged):
        record_batch(mailroom.database, old, batch.id, [row], {})
    assert record_batch(mailroom.database, new, batch.id, [row._replace(bin="East")], {})
    assert mailroom.sql("SELECT bin FROM results") == [("East",)]
