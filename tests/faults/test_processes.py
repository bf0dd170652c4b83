"""Any process may be killed or interrupted in the middle of a job."""

import re
import shlex
import signal
import time
from contextlib import closing

import pytest

from postsort.shared.outages import Outage
from postsort.shared.store.database import open_database
from tests.faults.conftest import only_postgres, open_gate, readers_held
from tests.support.faults import (
    count_batches,
    count_rows,
    kill,
    payloads_in,
    pool_children,
    wait_until_gone,
)
from tests.support.waiting import wait_until

STOPS = {
    "Ctrl-C": lambda running: running.signal_group(signal.SIGINT),
    "SIGTERM": lambda running: running.signal(signal.SIGTERM),
}
PROMPTLY = 15


def resume_as_status_says(postsort):
    open_gate(postsort)
    [command] = re.findall(r"postsort (submit .+)", postsort.run("status").output)
    return postsort.run(*shlex.split(command))


def test_a_killed_child_of_a_celery_worker_is_replaced(cluster, mail):
    worker = cluster.start_worker(concurrency=2)
    producer = mail.start_sorting(cluster)
    kill(pool_children(worker))
    mail.finish_sorting(cluster, producer)
    assert worker.returncode is None


def test_a_dead_workers_batch_is_taken_up_within_30_seconds_with_no_producer(
    cluster, mail, redis_server
):
    del cluster.env["POSTSORT_LEASE_SECONDS"]
    doomed = cluster.start_worker()
    mail.start_sorting(cluster, "--no-wait").wait()
    cluster.start_worker()

    doomed.kill()

    wait_until(lambda: len(readers_held(cluster)) == 2, "another to reach the gate", timeout=30)
    open_gate(cluster)
    mail.wait_until_sorted(cluster)
    wait_until(lambda: not payloads_in(redis_server), "Redis to be left empty")


def test_a_worker_killed_without_its_children_leaves_none_behind(cluster, mail):
    worker = cluster.start_worker(concurrency=2)
    producer = mail.start_sorting(cluster)
    worker.signal(signal.SIGKILL)
    wait_until_gone(worker)
    cluster.start_worker(concurrency=2)
    mail.finish_sorting(cluster, producer)


@pytest.mark.parametrize("victims", ["children", "whole pool"])
def test_the_local_pool_is_replaced_when_killed(local, mail, victims):
    producer = mail.start_sorting(local)
    pool = [process for process in producer.family() if process.pid != producer.pid]
    kill(pool_children(producer) if victims == "children" else pool)
    mail.finish_sorting(local, producer)
    wait_until_gone(producer)


def test_after_the_local_producer_is_killed_status_names_the_command_that_resumes(local, mail):
    producer = mail.start_sorting(local)
    producer.signal(signal.SIGKILL)
    wait_until_gone(producer)
    before = local.rows()
    wait_until(lambda: "postsort submit" in local.run("status").output, "a command to resume")

    resumed = resume_as_status_says(local)

    mail.assert_sorted(local)
    assert f"{len(mail.expected) - len(before):,} read now" in resumed.stdout
    after = {row["id"]: row for row in local.rows()}
    assert all(after[row["id"]] == row for row in before)


def test_a_job_whose_producer_died_half_way_does_not_look_finished(cluster, mail):
    cluster.env["POSTSORT_BROKER_MEGABYTES"] = "1"
    producer = cluster.start("submit", mail.folder, "--no-wait")
    wait_until(lambda: count_batches(cluster, "waiting"), "a batch in Redis")
    producer.kill()
    cluster.start_worker(concurrency=2)
    wait_until(lambda: not count_batches(cluster, "waiting", "working"), "the workers to run dry")
    assert 0 < count_rows(cluster) < len(mail.expected)
    wait_until(lambda: "postsort submit" in cluster.run("status").output, "a command to resume")

    resume_as_status_says(cluster)

    mail.assert_sorted(cluster)
    assert "postsort submit" not in cluster.run("status").output


@pytest.mark.parametrize("stop", STOPS)
def test_an_interrupted_submit_stops_promptly_and_can_be_resumed(local, mail, stop):
    producer = mail.start_sorting(local)
    assert not [each for each in producer.family() if "resource_tracker" in str(each.cmdline())]
    STOPS[stop](producer)
    producer.wait(130, timeout=PROMPTLY)
    assert not producer.family()
    assert "Traceback" not in producer.stderr
    resume_as_status_says(local)
    mail.assert_sorted(local)


@pytest.mark.parametrize("stop", STOPS)
def test_an_interrupted_worker_stops_promptly_and_another_finishes(cluster, mail, stop):
    worker = cluster.start_worker(concurrency=2)
    producer = mail.start_sorting(cluster)
    STOPS[stop](worker)
    worker.wait(None, timeout=PROMPTLY)
    wait_until_gone(worker)
    assert "Traceback" not in worker.stderr
    cluster.start_worker(concurrency=2)
    mail.finish_sorting(cluster, producer)


def test_a_slow_but_living_batch_is_not_taken_from_its_worker(cluster, mail):
    cluster.env["POSTSORT_LEASE_SECONDS"] = "6"
    cluster.start_worker(concurrency=2)
    producer = mail.start_sorting(cluster)
    time.sleep(2 * float(cluster.env["POSTSORT_LEASE_SECONDS"]))
    assert len(readers_held(cluster)) == 1
    mail.finish_sorting(cluster, producer)


@only_postgres
def test_a_stalled_worker_that_wakes_after_its_batch_was_redone_changes_nothing(cluster, few):
    cluster.run("submit", few.folder, "--no-wait")
    with cluster.connect() as connection:
        # The worker gets as far as loading the model, with the batch's bytes in hand.
        connection.exec_driver_sql("LOCK TABLE blobs")
        stalled = cluster.start_worker()
        blocked = "SELECT 1 FROM pg_locks WHERE NOT granted"
        wait_until(lambda: cluster.sql(blocked), "the worker to reach the lock")
        stalled.signal_group(signal.SIGSTOP)
    cluster.start_worker()
    few.wait_until_sorted(cluster)
    cluster.run("review", "set", cluster.rows()[0]["id"], "12345")
    before = cluster.rows()

    stalled.signal_group(signal.SIGCONT)
    stalled.wait_for_output("no longer wanted")

    assert cluster.rows() == before


def test_a_process_that_freezes_in_a_transaction_does_not_keep_its_locks(postgres_url, monkeypatch):
    monkeypatch.setattr("postsort.shared.store.database._IDLE_SECONDS", 1)
    lock, got_through = "UPDATE secrets SET value = value", False
    with (
        closing(open_database(postgres_url, create=True)) as database,
        pytest.raises(Outage),
        database.write() as frozen,
    ):
        frozen.exec_driver_sql(lock)
        with database.read() as other:
            other.exec_driver_sql("SET lock_timeout = '30s'")
            assert other.exec_driver_sql(lock).rowcount == 1
            got_through = True
    assert got_through


def test_batches_delivered_twice_do_not_undo_a_persons_answer(cluster, few, redis_server):
    cluster.run("submit", few.folder, "--no-wait")
    copies = {key: redis_server.client.dump(key) for key in redis_server.client.scan_iter()}
    cluster.start_worker()
    few.wait_until_sorted(cluster)
    first, second = (row["id"] for row in cluster.rows() if row["reason"] == "blank")
    cluster.run("review", "set", first, "12345")
    cluster.run("review", "reject", second)
    before, waiting = cluster.rows(), cluster.run("review", "list").stdout

    for key, copy in copies.items():
        redis_server.client.restore(key, 0, copy, replace=True)
    wait_until(lambda: not payloads_in(redis_server), "the leftovers to be cleared")

    assert cluster.rows() == before
    assert cluster.run("review", "list").stdout == waiting
