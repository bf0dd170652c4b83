"""The change feed gives exactly the rows of `results`, from any place in it."""

import itertools
import threading
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from postsort.shared.statuses import Status
from postsort.shared.store import change_log
from postsort.shared.store.backups import finish_restore
from postsort.shared.store.piece_writes import (
    Row,
    announce_pieces,
    delete_pieces,
    insert_pieces,
    update_each_piece,
    update_pieces,
)
from postsort.shared.store.reports.events import UnknownSeq, read_events
from postsort.shared.store.tables import changes, jobs, pieces
from tests.support.followers import Follower, exported_rows
from tests.support.mailroom import Mailroom
from tests.support.waiting import wait_until

NUMBERS = itertools.count(1)


def new_rows(count, **columns):
    names = itertools.islice(NUMBERS, count)
    return [Row(f"{n}.png", 1, n, Status.ACCEPTED, **columns) for n in names]


def add(mailroom, job, count, **columns):
    with mailroom.database.write() as connection:
        insert_pieces(connection, job.id, new_rows(count, **columns))


@pytest.fixture
def on_postgres(postgres_url):
    with Mailroom(postgres_url) as mailroom:
        yield mailroom


def test_a_batch_costs_one_row_of_the_log_and_each_of_its_seqs_is_a_place_to_resume(mailroom):
    add(mailroom, mailroom.job(), 250, margin=float("inf"), residual=0.25, detail='ü "\n')
    assert mailroom.sql("SELECT count(*) FROM changes") == [(1,)]

    events = read_events(mailroom.database).events
    assert Follower().apply(events).rows == exported_rows(mailroom.database)
    for place in (0, 1, 99, 248, 249):
        assert read_events(mailroom.database, events[place]["seq"]).events == events[place + 1 :]


def test_a_piece_that_changed_again_shows_once_with_its_latest_state(mailroom):
    add(mailroom, mailroom.job(), 3)
    written = mailroom.sql("SELECT max(updated_at) FROM pieces")

    def key():
        with mailroom.database.write() as connection:
            update_pieces(connection, pieces.c.id == 1, code="12345")
        return mailroom.sql("SELECT max(updated_at) FROM pieces") != written

    wait_until(key, "the clock to move")
    events = read_events(mailroom.database).events
    assert [(event["id"], event["code"]) for event in events] == [
        (2, None),
        (3, None),
        (1, "12345"),
    ]


def test_a_transaction_that_begins_first_and_commits_last_is_not_missed(on_postgres):
    database, job = on_postgres.database, on_postgres.job()
    follower = Follower()
    with database.write() as slow:
        insert_pieces(slow, job.id, new_rows(3))
        add(on_postgres, job, 2)
        assert sorted(follower.catch_up(database).rows) == [4, 5]
    assert sorted(follower.catch_up(database).rows) == [1, 2, 3, 4, 5]


def test_no_seq_is_seen_while_a_lower_one_is_still_being_committed(on_postgres):
    database, job = on_postgres.database, on_postgres.job()
    # The commit of piece 1 stalls after it has its seq, for as long as the test holds lock 7.
    on_postgres.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';"
        "CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON changes INITIALLY DEFERRED "
        "FOR EACH ROW WHEN (NEW.first_id = 1) EXECUTE FUNCTION stall()"
    )
    writers = [threading.Thread(target=add, args=(on_postgres, job, 1)) for _ in range(2)]
    blocked = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    follower = Follower()
    with database.write() as holder:
        holder.exec_driver_sql("SELECT pg_advisory_xact_lock(7)")
        for count, writer in enumerate(writers, 1):
            writer.start()
            wait_until(
                lambda n=count, w=writer: on_postgres.sql(blocked) == [(n,)] or not w.is_alive(),
                "the commit",
            )
        follower.catch_up(database)
    for writer in writers:
        writer.join()
    assert sorted(follower.catch_up(database).rows) == [1, 2]


def test_a_change_of_the_job_reaches_pieces_that_were_added_while_it_was_open(on_postgres):
    database, job = on_postgres.database, on_postgres.job()
    follower = Follower()
    with database.write() as connection:
        connection.execute(jobs.update().values(model="1" * 16))
        announce_pieces(connection, pieces.c.job_id == job.id)
        add(on_postgres, job, 2)
        follower.catch_up(database)
    assert [row["model"] for row in follower.catch_up(database).rows.values()] == ["1" * 16] * 2


def test_seqs_go_on_growing_when_the_clock_is_set_back(mailroom):
    job = mailroom.job()
    add(mailroom, job, 2)
    mailroom.change(changes, last_seq=changes.c.last_seq + 3_600_000_000)
    follower = Follower().catch_up(mailroom.database)
    add(mailroom, job, 2)
    assert follower.catch_up(mailroom.database).rows == exported_rows(mailroom.database)

    finish_restore(mailroom.database)
    assert read_events(mailroom.database).events[0]["seq"] > follower.seq


def test_a_number_that_the_feed_never_gave_is_refused(mailroom):
    add(mailroom, mailroom.job(), 2)
    first, last = (event["seq"] for event in read_events(mailroom.database).events)
    for seq in (-1, 1, first - 1, last + 1, 10**30):
        with pytest.raises(UnknownSeq, match="start again after 0"):
            read_events(mailroom.database, seq)


def test_thousands_of_scattered_changes_in_one_transaction_all_arrive(mailroom):
    add(mailroom, mailroom.job(), 4500)
    follower = Follower().catch_up(mailroom.database)
    with mailroom.database.write() as connection:
        update_pieces(connection, pieces.c.id % 2 == 0, bin="even")
        delete_pieces(connection, pieces.c.id % 9 == 0)
    assert follower.catch_up(mailroom.database).rows == exported_rows(mailroom.database)
    assert len(follower.rows) == 4000


WRITES = st.tuples(
    st.sampled_from(["insert", "update", "update each", "delete", "model"]),
    st.integers(1, 6),
    st.integers(0, 5),
)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["commit", "commit", "roll back"]), st.lists(WRITES, max_size=3)),
    st.tuples(st.just("read"), st.integers(1, 7)),
)


def write(connection, job, action, every, rest):
    chosen, word = pieces.c.id % every == rest % every, str(next(NUMBERS))
    if action == "insert":
        insert_pieces(connection, job.id, new_rows(every + rest))
    elif action == "update":
        update_pieces(connection, chosen, code=word)
    elif action == "update each":
        ids = connection.scalars(pieces.select().with_only_columns(pieces.c.id)).all()
        update_each_piece(connection, ["bin"], [(n, f"{word}-{n}") for n in ids], chosen)
    elif action == "delete":
        delete_pieces(connection, chosen)
    else:
        connection.execute(jobs.update().values(model=word))
        announce_pieces(connection, pieces.c.job_id == job.id)


def test_whatever_is_written_and_wherever_a_follower_pauses_it_ends_with_the_rows(mailroom):
    database, job = mailroom.database, mailroom.job()

    @settings(
        max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.lists(STEPS, min_size=4, max_size=14))
    def check(steps):
        with database.write() as connection:
            connection.execute(pieces.delete())
            change_log.restart(connection)
        add(mailroom, job, 5)
        follower = Follower()
        for step, detail in steps:
            if step == "read":
                if not follower.read_page(database, limit=detail).more:
                    assert follower.rows == exported_rows(database)
                continue
            with suppress(InterruptedError), database.write() as connection:
                for arguments in detail:
                    write(connection, job, *arguments)
                if step == "roll back":
                    raise InterruptedError
        rows = exported_rows(database)
        assert follower.catch_up(database, limit=3).rows == rows
        assert Follower().catch_up(database).rows == rows

    check()
