"""`status --check` fails when someone has to act, and only then."""

import json

import pytest

from postsort.shared.monitoring.overview import gather_overview
from postsort.shared.monitoring.problems import find_problems
from postsort.shared.store.clock import now
from postsort.shared.store.jobs import control, ledger
from postsort.shared.store.jobs.roster import report_alive
from postsort.shared.store.tables import batches, jobs, workers
from tests.faults.conftest import only_postgres
from tests.support.desks import StoreDesk
from tests.support.scans import write_digits

LONG_AGO = -3600


def causes(mailroom, job=None):
    overview = gather_overview(mailroom.database, job)
    return [problem.cause for problem in find_problems(mailroom.database, overview)]


def add_batch(mailroom, job, sent=True):
    with mailroom.database.write() as connection:
        batch = ledger.add_batch(connection, job.id, (["a.png"], [1]), 1, b"")
        ledger.mark_sent(connection, [batch.id] if sent else [])
    return batch


@only_postgres
def test_it_follows_a_real_cluster_through_its_faults(cluster, redis_server):
    write_digits(cluster.cwd / "mail", 3)
    cluster.run("submit", "mail", "--no-wait")
    waiting = cluster.run("status", "--check", status=1).stdout
    assert waiting == "3 pieces wait, and no worker is alive. Start one with: postsort worker\n"

    redis_server.client.flushall()
    lost = json.loads(cluster.run("status", "--check", "--format", "json", status=1).stdout)
    assert lost["problems"][-1].endswith(f"Resume it with: postsort submit {cluster.cwd}/mail")

    worker = cluster.start_worker()
    cluster.run("submit", "mail")
    assert cluster.run("status", "--check").stdout == "Nothing needs attention.\n"

    worker.kill()
    redis_server.stop()
    (line,) = cluster.run("status", "--check", status=1).stdout.splitlines()
    assert line.startswith("Cannot use the broker")


def test_a_job_is_stuck_while_nothing_feeds_it_and_nobody_has_cancelled_it(mailroom):
    job, other = mailroom.job(), mailroom.job("other")
    mailroom.waiting(other, 3)
    mailroom.failed(other)
    with mailroom.database.write() as connection:
        control.take_job(connection, job.id, control.producer_name(), 600)
    add_batch(mailroom, job, sent=False)
    mailroom.change(batches, created_at=now(LONG_AGO))
    assert causes(mailroom) == []

    mailroom.change(jobs, leased_until=now(-1))
    assert (causes(mailroom), causes(mailroom, "other")) == (["stuck_job"], [])

    with mailroom.database.write() as connection:
        control.cancel_job(connection, job.id)
    assert causes(mailroom) == []


def test_waiting_behind_other_work_is_not_stuck_but_waiting_beside_idle_workers_is(mailroom):
    first = add_batch(mailroom, mailroom.job("urgent", urgent=True))
    add_batch(mailroom, mailroom.job())
    with mailroom.database.write() as connection:
        report_alive(connection, "one", "here", 1, 600)
    mailroom.change(batches, created_at=now(LONG_AGO))
    assert causes(mailroom) == []

    mailroom.change(workers, started_at=now(LONG_AGO))
    assert causes(mailroom) == ["stuck_job"] * 2

    with mailroom.database.write() as connection:
        ledger.claim_next(connection, "one", 600)
    assert causes(mailroom) == []
    with mailroom.database.write() as connection:
        ledger.mark_done(connection, first.id)
    assert causes(mailroom) == []

    mailroom.change(batches, batches.c.id == first.id, done_at=now(LONG_AGO))
    assert causes(mailroom) == ["stuck_job"]


def test_an_upload_that_no_server_reads_is_stuck_once_it_is_old(mailroom):
    job = mailroom.job()
    add_batch(mailroom, job, sent=False)
    mailroom.change(jobs, path="")
    assert causes(mailroom) == []
    mailroom.change(batches, created_at=now(LONG_AGO))
    assert causes(mailroom) == ["stuck_job"]

    ahead = add_batch(mailroom, job, sent=False)
    mailroom.change(batches, key="")
    with mailroom.database.write() as connection:
        ledger.mark_done(connection, ahead.id)
    assert causes(mailroom) == []


@pytest.mark.parametrize(("answer", "found"), [("12345", []), ("99999", ["missorts"])])
def test_missorts_above_the_target_are_a_cause(mailroom, answer, found):
    mailroom.accepted(mailroom.job(), 3, audit=True)
    desk = StoreDesk(mailroom, "one")
    for piece in desk.claim(3):
        desk.answer(piece, answer)
        desk.answer(piece, answer, compared=True)
    assert causes(mailroom) == found
