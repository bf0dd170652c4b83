"""Blind audits, the missort rate, and the samples that keying leaves."""

import io

import numpy as np
import pytest
from PIL import Image

from postsort.shared.intervals import lower_bound, upper_bound
from postsort.shared.store.review.audit import missort_rate
from postsort.shared.store.review.keyed import keyed_pieces
from postsort.shared.store.tables import pieces, review_items
from tests.support.mailroom import field_png

ACCEPTED = ("accepted", "12345", "123", None)


def missorts(mailroom, job_id=None):
    with mailroom.database.read() as connection:
        return missort_rate(connection, job_id)


def audited(mailroom, job, right, wrong=0, code="12345"):
    ids = mailroom.accepted(job, right + wrong, code, audit=True)
    mailroom.change(review_items, review_items.c.job_id == job.id, waiting=False)
    mailroom.change(pieces, pieces.c.id.in_(ids[:wrong]), status="reviewed", code="99999")


def test_an_audit_that_agrees_leaves_the_row_alone(mailroom, one):
    [piece] = mailroom.accepted(mailroom.job(), audit=True)
    before = mailroom.sql("SELECT * FROM results")
    assert one.answer(piece, "12345").outcome == "saved"
    assert mailroom.sql("SELECT * FROM results") == before
    assert (missorts(mailroom).audited, missorts(mailroom).wrong, one.claim()) == (1, 0, [])


def test_a_zip_plus_four_bears_out_its_first_five_digits(mailroom, one):
    keyed, corrected = mailroom.accepted(mailroom.job(), 2, audit=True)
    assert one.answer(keyed, "123456789").message == "audit agrees"
    assert one.correct(corrected, "123456789").outcome == "saved"
    assert (missorts(mailroom).audited, missorts(mailroom).wrong) == (2, 0)


@pytest.mark.parametrize(
    ("blind", "confirmed", "row", "wrong"),
    [
        ("54321", "54321", ("reviewed", "54321", "543", "one"), 1),
        ("54321", "12345", ACCEPTED, 0),
        (None, None, ("rejected", None, None, "one"), 1),
    ],
)
def test_a_disagreement_changes_the_row_only_once_it_is_confirmed(
    mailroom, one, blind, confirmed, row, wrong
):
    [piece] = mailroom.accepted(mailroom.job(), audit=True)
    assert one.answer(piece, blind, compared=True, key="k").guess.code == "12345"
    # Neither the same request again nor another blind answer is a confirmation.
    assert one.answer(piece, blind, compared=True, key="k").outcome == "disagrees"
    assert one.answer(piece, blind).outcome == "disagrees"
    assert (mailroom.row(piece), missorts(mailroom).audited) == (ACCEPTED, 0)
    one.answer(piece, confirmed, compared=True, key="confirmed")
    assert (mailroom.row(piece), missorts(mailroom).wrong) == (row, wrong)
    one.undo("confirmed")
    assert (mailroom.row(piece), missorts(mailroom).audited) == (ACCEPTED, 0)


@pytest.mark.parametrize(
    ("right", "wrong", "verdict", "words"),
    [
        (0, 0, "too_few", "too few audited to tell"),
        (29, 1, "too_few", "3.33%, 1 of 30 audited (95% interval 0.08% to 17.2%). Too few"),
        (95, 5, "above_target", "5%, 5 of 100 audited (95% interval 1.64% to 11.3%). ABOVE"),
        (800, 0, "within_target", "(95% interval 0% to 0.46%). Within the target of 0.5%"),
    ],
)
def test_the_verdict_claims_only_what_the_interval_shows(mailroom, right, wrong, verdict, words):
    job = mailroom.job()
    if right:
        audited(mailroom, job, right, wrong)
    assert missorts(mailroom).verdict == verdict
    assert words in missorts(mailroom).describe()


def test_single_digits_are_held_to_their_own_target(mailroom):
    audited(mailroom, mailroom.job(), 800, code="7")
    assert (missorts(mailroom).target, missorts(mailroom).verdict) == (0.001, "too_few")


def test_a_job_that_audits_more_does_not_count_for_more(mailroom):
    bulk, trial = mailroom.job(audit=0.01), mailroom.job("trial", audit=1.0)
    audited(mailroom, bulk, 99)
    audited(mailroom, trial, 50, 50)
    assert missorts(mailroom, trial.id).rate == 0.5
    assert missorts(mailroom).mail_rate == pytest.approx(50 / 10_000)


def test_the_rate_agrees_with_its_counts_and_one_bad_job_is_not_hidden(mailroom):
    bulk, trial = mailroom.job(audit=0.001), mailroom.job("trial", audit=1.0)
    audited(mailroom, bulk, 1490)
    audited(mailroom, trial, 7, 3)
    measured = missorts(mailroom)
    assert (measured.wrong, measured.audited, measured.rate) == (3, 1500, 0.002)
    assert (measured.verdict, measured.jobs_above_target) == ("above_target", (trial.id,))
    assert f"ABOVE the target in job {trial.id}." in measured.describe()


def test_a_job_that_is_audited_in_full_does_not_vouch_for_the_bulk_mail(mailroom):
    audited(mailroom, mailroom.job(audit=0.001), 20)
    audited(mailroom, mailroom.job("trial", audit=1.0), 800)
    assert missorts(mailroom).verdict == "too_few"


def test_the_interval_has_its_closed_form_at_the_ends():
    assert upper_bound(0, 50) == pytest.approx(1 - 0.025 ** (1 / 50))
    assert lower_bound(50, 50) == pytest.approx(0.025 ** (1 / 50))
    assert (lower_bound(0, 50), upper_bound(50, 50)) == (0, 1)


def test_keyed_pieces_stand_for_the_mail_that_they_were_drawn_from(mailroom, one):
    job = mailroom.job()
    turned, rejected, _ = mailroom.waiting(job, 3)
    agreed, missorted, _ = mailroom.accepted(job, 3, audit=True)
    mailroom.accepted(job, 97)
    one.answer(turned, "11111", turned=180)
    one.correct(turned, "22222")
    one.answer(rejected, None)
    one.answer(agreed, "12345")
    one.correct(missorted, "33333")
    with mailroom.database.read() as connection:
        keyed = list(keyed_pieces(connection))
    assert [(piece.id, piece.code, piece.weight, piece.audited) for piece in keyed] == [
        (turned, "22222", 1, False),
        (agreed, "12345", pytest.approx(50), True),
        (missorted, "33333", pytest.approx(50), True),
    ]
    upright, stored = (Image.open(io.BytesIO(png)) for png in (keyed[0].image, field_png()))
    assert np.array_equal(upright, np.rot90(stored, 2))
    assert keyed[1].image == field_png()
