"""Several keyers at once, over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.support.desks import digest_of
from tests.support.waiting import wait_until
from tests.web.client import Keyer, serve


def clear_queue(keyer):
    """Returns the pieces that this keyer was given."""
    given = []
    while pieces := keyer.claim(3):
        for piece in pieces:
            given.append(piece["id"])
            assert keyer.answer(piece["id"], f"{piece['id']:05}")["outcome"] == "saved"
    return given


def test_eight_keyers_clear_2000_pieces_with_none_keyed_twice_or_left_behind(local, mailroom):
    ids = mailroom.waiting(mailroom.job(), 1500) + mailroom.waiting(
        mailroom.job("express", urgent=True), 500
    )
    # Two servers, so that only the database can be what keeps the keyers apart.
    links = [serve(local).link, serve(local).link]
    keyers = [Keyer(links[number % 2], f"desk {number}") for number in range(8)]
    with ThreadPoolExecutor(len(keyers)) as threads:
        given = list(threads.map(clear_queue, keyers))

    assert all(given)
    keyed = sorted((n, keyer.name) for keyer, own in zip(keyers, given, strict=True) for n in own)
    assert [n for n, _ in keyed] == ids
    assert mailroom.sql("SELECT piece_id, keyer FROM decisions ORDER BY piece_id") == keyed
    assert mailroom.sql("SELECT id, status, code, reviewed_by FROM results ORDER BY id") == [
        (n, "reviewed", f"{n:05}", name) for n, name in keyed
    ]


def test_of_eight_answers_at_once_to_one_piece_exactly_one_counts(local, mailroom):
    link = serve(local).link
    keyers = [Keyer(link, f"desk {number}") for number in range(8)]
    with ThreadPoolExecutor(len(keyers)) as threads:
        for piece in mailroom.waiting(mailroom.job(), 10):
            answer = partial(Keyer.answer, piece=piece, code="12345")
            replies = list(threads.map(partial(answer, digest=digest_of(mailroom, piece)), keyers))
            saved = [
                k.name for k, r in zip(keyers, replies, strict=True) if r["outcome"] == "saved"
            ]
            assert saved == [mailroom.row(piece)[3]]


def test_a_claim_runs_out_when_its_keyer_walks_away(local, mailroom):
    [piece] = mailroom.waiting(mailroom.job())
    link = serve(local, env={"POSTSORT_CLAIM_SECONDS": "0.5"}).link
    assert [shown["id"] for shown in Keyer(link).claim()] == [piece]
    wait_until(Keyer(link, "desk two").claim, "the claim to run out")
