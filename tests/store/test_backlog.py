"""The keyers' pace, and the time to clear the backlog."""

from datetime import UTC, datetime, timedelta

import pytest

from postsort.shared.store.review.backlog import review_backlog
from postsort.shared.store.tables import decisions


def test_the_pace_is_that_of_those_keying_now_without_their_breaks(mailroom, one, two):
    ids = iter(mailroom.waiting(mailroom.job(), 50))

    def answers(desk, seconds_ago):
        for seconds in seconds_ago:
            desk.answer(piece := next(ids), "12345")
            moment = datetime.now(UTC) - timedelta(seconds=seconds)
            mailroom.change(decisions, decisions.c.piece_id == piece, decided_at=moment)

    answers(one, range(600, 400, -40))
    answers(two, [*range(800, 700, -20), *range(80, -1, -20)])
    with mailroom.database.read() as connection:
        backlog = review_backlog(connection)
    assert backlog.keyed_per_hour == pytest.approx(3600 / 20, rel=0.05)
    assert backlog.seconds_to_clear == pytest.approx(35 * 20, rel=0.05)
