"""The review queue's contract, on both databases."""

import pytest

from postsort.shared.errors import UsageError
from postsort.shared.store.clock import now
from postsort.shared.store.review import review_queue
from postsort.shared.store.review.purging import purge_images
from postsort.shared.store.tables import pieces
from tests.support.mailroom import field_png

WAITING = ("review", None, None, None)


def test_urgent_jobs_come_first_and_then_the_oldest(mailroom, one):
    bulk = mailroom.job()
    old = mailroom.waiting(bulk, 2) + mailroom.accepted(bulk, audit=True) + mailroom.waiting(bulk)
    urgent = mailroom.waiting(mailroom.job("express", urgent=True), 2)
    assert one.claim(10) == urgent + old


def test_a_keyer_can_keep_to_one_job_and_pass_over_skipped_pieces(mailroom, one):
    mailroom.waiting(mailroom.job("express", urgent=True))
    job = mailroom.job()
    skipped, wanted = mailroom.waiting(job, 2)
    assert one.claim(5, job_id=job.id, skipped=[skipped]) == [wanted]


def test_a_piece_is_held_by_one_desk_until_it_lets_go(mailroom, one, two):
    first, second = mailroom.waiting(mailroom.job(), 2)
    assert one.claim(2) == [first, second]
    assert two.claim() == []
    assert two.answer(first, "12345").outcome == "refused"
    assert one.keep([first]) == {first}
    assert two.claim(2) == [second]


def test_a_late_answer_does_not_overwrite_someone_elses(mailroom, one, two):
    [piece] = mailroom.waiting(mailroom.job())
    one.claim()
    mailroom.expire_claims()
    assert two.claim() == [piece]
    assert one.keep([piece]) == set()
    assert one.answer(piece, "11111").message == "Another keyer holds it now."
    two.answer(piece, "22222")
    assert one.answer(piece, "11111").message == "two has already answered it."
    assert mailroom.row(piece) == ("reviewed", "22222", "222", "two")


def test_a_late_answer_counts_when_nobody_took_the_piece(mailroom, one):
    [piece] = mailroom.waiting(mailroom.job())
    one.claim()
    mailroom.expire_claims()
    one.answer(piece, "00501")
    assert mailroom.row(piece) == ("reviewed", "00501", "005", "one")
    assert mailroom.sql("SELECT guess, runner_up FROM results") == [("12345", "12845")]


def test_an_answer_sent_twice_is_one_decision(mailroom, one):
    piece, other = mailroom.waiting(mailroom.job(), 2)
    assert [one.answer(piece, "11111", key="k").outcome for _ in range(2)] == ["saved"] * 2
    assert one.answer(other, "11111", key="k").outcome == "refused"
    assert mailroom.sql("SELECT piece_id FROM decisions") == [(piece,)]


@pytest.mark.parametrize(
    ("code", "problem", "bin_name"),
    [
        ("1234", "This job takes 5 or 9 digits", "Schenectady"),
        ("55555", "55555 is not in the directory.", "Spare"),
        ("99950", "The plan has no bin for 99950.", None),
    ],
)
def test_a_doubted_code_is_saved_only_when_the_keyer_insists(
    mailroom, one, lists, code, problem, bin_name
):
    [piece] = mailroom.waiting(mailroom.job(**lists))
    assert problem in one.answer(piece, code).message
    assert mailroom.row(piece) == WAITING
    one.answer(piece, code, insist=True)
    assert mailroom.row(piece) == ("reviewed", code, bin_name, "one")


def test_a_zip_plus_four_is_checked_and_binned_by_its_first_five_digits(mailroom, one, lists):
    [piece] = mailroom.waiting(mailroom.job(**lists))
    assert one.answer(piece, "128450001").checked.place == "Lake George, NY"
    assert mailroom.row(piece) == ("reviewed", "128450001", "Glens Falls", "one")


def test_one_digit_is_a_slip_on_a_field_and_an_answer_on_one_character(mailroom, one):
    job = mailroom.job()
    [field] = mailroom.waiting(job)
    [character] = mailroom.waiting(job, png=field_png("7"), item={"one_character": True})
    assert one.answer(field, "7").outcome == "doubted"
    assert one.answer(character, "7").outcome == "saved"


def test_undo_gives_the_piece_back_and_keeps_the_decision_on_record(mailroom, one, two):
    [piece] = mailroom.waiting(mailroom.job())
    one.answer(piece, None, key="k")
    two.undo("k")
    assert mailroom.row(piece) == ("rejected", None, None, "one")
    assert one.undo("k").outcome == "saved"
    assert mailroom.row(piece) == WAITING
    assert two.claim() == []
    one.answer(piece, "12845")
    assert mailroom.sql(
        "SELECT action, code, keyer, undone_at IS NOT NULL FROM decisions ORDER BY id"
    ) == [("rejected", None, "one", True), ("keyed", "12845", "one", False)]


def test_undo_leaves_a_later_correction_and_a_purged_piece_alone(mailroom, one, two):
    corrected, purged = mailroom.waiting(mailroom.job(), 2)
    one.answer(corrected, "11111", key="corrected")
    two.correct(corrected, "22222")
    assert one.undo("corrected").outcome == "refused"
    one.answer(purged, "11111", key="purged")
    purge_images(mailroom.database, 0)
    assert one.undo("purged").outcome == "refused"
    assert [mailroom.row(n)[1] for n in (corrected, purged)] == ["22222", "11111"]


def test_blank_pages_are_rejected_at_once_and_brought_back_at_once(mailroom, one, two):
    job, other_job = mailroom.job(), mailroom.job("other")
    held, *blanks = mailroom.blank(job, 4)
    spared = [held, *mailroom.waiting(job), *mailroom.blank(other_job)]
    two.claim()
    one.claim()
    assert [one.reject_blanks("k", job.id) for _ in range(2)] == [3, 3]
    assert {mailroom.row(n) for n in blanks} == {("rejected", None, None, "one")}
    assert {mailroom.row(n) for n in spared} == {WAITING}
    one.undo("k")
    assert {mailroom.row(n) for n in blanks} == {WAITING}


def test_an_accepted_piece_can_be_corrected_but_a_failed_one_cannot(mailroom, one):
    job = mailroom.job()
    [accepted], [failed] = mailroom.accepted(job), mailroom.failed(job)
    assert one.answer(accepted, "54321").outcome == "refused"
    one.correct(accepted, "54321")
    assert mailroom.row(accepted) == ("reviewed", "54321", "543", "one")
    with pytest.raises(UsageError, match="Scan it again"):
        one.correct(failed, "54321")


def test_purge_spares_young_images_and_those_that_still_wait(mailroom, one):
    job = mailroom.job()
    keyed, rejected, waiting, young = mailroom.waiting(job, 4)
    audited, unaudited = mailroom.accepted(job, 2, audit=True)
    for piece, code in {keyed: "11111", rejected: None, young: "11111", audited: "12345"}.items():
        one.answer(piece, code)
    mailroom.change(pieces, pieces.c.id != young, created_at=now(-31 * 86_400))
    assert purge_images(mailroom.database, 30) == 3
    with mailroom.database.read() as connection:
        kept = [n for n in range(keyed, unaudited + 1) if review_queue.load_pictures(connection, n)]
    assert kept == [waiting, young, unaudited]
    assert mailroom.sql("SELECT count(*) FROM results") == [(6,)]
