"""The review queue's contract, on both databases."""

import pytest

from postsort.shared.errors import UsageError
from postsort.shared.store.clock import now
from postsort.shared.store.review import review_queue
from postsort.shared.store.review.purging import purge_images
from postsort.shared.store.tables import pieces
from tests.web.floor import field_png

WAITING = ("review", None, None, None)


def test_urgent_jobs_come_first_and_then_the_oldest(floor, one):
    bulk = floor.job()
    old = floor.waiting(bulk, 2) + floor.accepted(bulk, audit=True) + floor.waiting(bulk)
    urgent = floor.waiting(floor.job("express", urgent=True), 2)
    assert one.claim(10) == urgent + old


def test_a_keyer_can_keep_to_one_job_and_pass_over_skipped_pieces(floor, one):
    floor.waiting(floor.job("express", urgent=True))
    job = floor.job()
    skipped, wanted = floor.waiting(job, 2)
    assert one.claim(5, job_id=job.id, skipped=[skipped]) == [wanted]


def test_a_piece_is_held_by_one_desk_until_it_lets_go(floor, one, two):
    first, second = floor.waiting(floor.job(), 2)
    assert one.claim(2) == [first, second]
    assert two.claim() == []
    assert two.answer(first, "12345").outcome == "refused"
    assert one.keep([first]) == {first}
    assert two.claim(2) == [second]


def test_a_late_answer_does_not_overwrite_someone_elses(floor, one, two):
    [piece] = floor.waiting(floor.job())
    one.claim()
    floor.expire_claims()
    assert two.claim() == [piece]
    assert one.keep([piece]) == set()
    assert one.answer(piece, "11111").message == "Another keyer holds it now."
    two.answer(piece, "22222")
    assert one.answer(piece, "11111").message == "two has already answered it."
    assert floor.row(piece) == ("reviewed", "22222", "222", "two")


def test_a_late_answer_counts_when_nobody_took_the_piece(floor, one):
    [piece] = floor.waiting(floor.job())
    one.claim()
    floor.expire_claims()
    one.answer(piece, "00501")
    assert floor.row(piece) == ("reviewed", "00501", "005", "one")
    assert floor.sql("SELECT guess, runner_up FROM results") == [("12345", "12845")]


def test_an_answer_sent_twice_is_one_decision(floor, one):
    piece, other = floor.waiting(floor.job(), 2)
    assert [one.answer(piece, "11111", key="k").outcome for _ in range(2)] == ["saved"] * 2
    assert one.answer(other, "11111", key="k").outcome == "refused"
    assert floor.sql("SELECT piece_id FROM decisions") == [(piece,)]


@pytest.mark.parametrize(
    ("code", "problem", "bin_name"),
    [
        ("1234", "This job takes 5 or 9 digits", "Schenectady"),
        ("55555", "55555 is not in the directory.", "Spare"),
        ("99950", "The plan has no bin for 99950.", None),
    ],
)
def test_a_doubted_code_is_saved_only_when_the_keyer_insists(
    floor, one, lists, code, problem, bin_name
):
    [piece] = floor.waiting(floor.job(**lists))
    assert problem in one.answer(piece, code).message
    assert floor.row(piece) == WAITING
    one.answer(piece, code, insist=True)
    assert floor.row(piece) == ("reviewed", code, bin_name, "one")


def test_a_zip_plus_four_is_checked_and_binned_by_its_first_five_digits(floor, one, lists):
    [piece] = floor.waiting(floor.job(**lists))
    assert one.answer(piece, "128450001").checked.place == "Lake George, NY"
    assert floor.row(piece) == ("reviewed", "128450001", "Glens Falls", "one")


def test_one_digit_is_a_slip_on_a_field_and_an_answer_on_one_character(floor, one):
    job = floor.job()
    [field] = floor.waiting(job)
    [character] = floor.waiting(job, png=field_png("7"), item={"one_character": True})
    assert one.answer(field, "7").outcome == "doubted"
    assert one.answer(character, "7").outcome == "saved"


def test_undo_gives_the_piece_back_and_keeps_the_decision_on_record(floor, one, two):
    [piece] = floor.waiting(floor.job())
    one.answer(piece, None, key="k")
    two.undo("k")
    assert floor.row(piece) == ("rejected", None, None, "one")
    assert one.undo("k").outcome == "saved"
    assert floor.row(piece) == WAITING
    assert two.claim() == []
    one.answer(piece, "12845")
    assert floor.sql(
        "SELECT action, code, keyer, undone_at IS NOT NULL FROM decisions ORDER BY id"
    ) == [("rejected", None, "one", True), ("keyed", "12845", "one", False)]


def test_undo_leaves_a_later_correction_and_a_purged_piece_alone(floor, one, two):
    corrected, purged = floor.waiting(floor.job(), 2)
    one.answer(corrected, "11111", key="corrected")
    two.correct(corrected, "22222")
    assert one.undo("corrected").outcome == "refused"
    one.answer(purged, "11111", key="purged")
    purge_images(floor.database, 0)
    assert one.undo("purged").outcome == "refused"
    assert [floor.row(n)[1] for n in (corrected, purged)] == ["22222", "11111"]


def test_blank_pages_are_rejected_at_once_and_brought_back_at_once(floor, one, two):
    job, other_job = floor.job(), floor.job("other")
    held, *blanks = floor.blank(job, 4)
    spared = [held, *floor.waiting(job), *floor.blank(other_job)]
    two.claim()
    one.claim()
    assert [one.reject_blanks("k", job.id) for _ in range(2)] == [3, 3]
    assert {floor.row(n) for n in blanks} == {("rejected", None, None, "one")}
    assert {floor.row(n) for n in spared} == {WAITING}
    one.undo("k")
    assert {floor.row(n) for n in blanks} == {WAITING}


def test_an_accepted_piece_can_be_corrected_but_a_failed_one_cannot(floor, one):
    job = floor.job()
    [accepted], [failed] = floor.accepted(job), floor.failed(job)
    assert one.answer(accepted, "54321").outcome == "refused"
    one.correct(accepted, "54321")
    assert floor.row(accepted) == ("reviewed", "54321", "543", "one")
    with pytest.raises(UsageError, match="Scan it again"):
        one.correct(failed, "54321")


def test_purge_spares_young_images_and_those_that_still_wait(floor, one):
    job = floor.job()
    keyed, rejected, waiting, young = floor.waiting(job, 4)
    audited, unaudited = floor.accepted(job, 2, audit=True)
    for piece, code in {keyed: "11111", rejected: None, young: "11111", audited: "12345"}.items():
        one.answer(piece, code)
    floor.change(pieces, pieces.c.id != young, created_at=now(-31 * 86_400))
    assert purge_images(floor.database, 30) == 3
    with floor.database.read() as connection:
        kept = [n for n in range(keyed, unaudited + 1) if review_queue.load_picture(connection, n)]
    assert kept == [waiting, young, unaudited]
    assert floor.sql("SELECT count(*) FROM results") == [(6,)]
