"""Redis and the database may restart, fill up or lock in the middle of a job."""

import time

import pytest

from tests.faults.conftest import only_postgres, only_sqlite
from tests.support.faults import (
    count_batches,
    count_rows,
    full_disk,
    payloads_in,
    processes_of,
    redis_at_its_limit,
    sqlite_held,
)
from tests.support.waiting import wait_until

LONGER_THAN_A_LEASE = 4


@pytest.mark.parametrize("fault", ["restarted", "killed", "emptied"])
def test_a_job_outlasts_redis_being(cluster, mail, redis_server, fault):
    worker = cluster.start_worker(concurrency=2)
    producer = mail.start_sorting(cluster)
    if fault == "emptied":
        redis_server.client.flushall()
    else:
        (redis_server.stop if fault == "restarted" else redis_server.crash)()
        time.sleep(1)
        redis_server.start()
    producer.wait()
    mail.assert_sorted(cluster)
    assert worker.returncode is None
    wait_until(lambda: not payloads_in(redis_server), "Redis to be left empty")


def test_batches_that_redis_lost_after_the_producer_left_are_named_and_resumed(
    cluster, few, redis_server
):
    cluster.run("submit", few.folder, "--no-wait")
    redis_server.client.flushall()
    cluster.start_worker()
    wait_until(lambda: f"submit {few.folder}" in cluster.run("status").output, "the command")
    cluster.run("submit", few.folder)
    few.assert_sorted(cluster)


def test_a_job_outlasts_redis_at_its_memory_limit(cluster, mail, redis_server):
    cluster.env["POSTSORT_BROKER_MEGABYTES"] = "2"
    worker = cluster.start_worker(concurrency=2)
    producer = mail.start_sorting(cluster)
    with redis_at_its_limit(redis_server):
        producer.wait_for_output("maxmemory")
    producer.wait()
    mail.assert_sorted(cluster)
    assert worker.returncode is None


@only_postgres
def test_a_job_larger_than_redis_goes_through_it(cluster, mail, redis_server):
    cluster.start_worker(concurrency=2)
    room = sum(path.stat().st_size for path in mail.folder.glob("*.png")) // 2
    redis_server.client.config_set("maxmemory", redis_server.client.info()["used_memory"] + room)
    cluster.run("submit", mail.folder)
    mail.assert_sorted(cluster)


@only_postgres
def test_a_job_outlasts_a_full_disk_under_redis(cluster, mail, redis_server):
    cluster.env["POSTSORT_BROKER_MEGABYTES"] = "2"
    worker = cluster.start_worker(concurrency=2)
    producer = mail.start_sorting(cluster)
    with full_disk(lambda: processes_of(redis_server)[:1]):
        producer.wait_for_output("Waiting")
    producer.wait()
    mail.assert_sorted(cluster)
    assert worker.returncode is None


@only_postgres
@pytest.mark.parametrize("fault", ["stop", "crash"])
def test_a_job_outlasts_a_restart_of_postgres(floor, mail, postgres_server, fault):
    producer = mail.start_sorting(floor)
    getattr(postgres_server, fault)()
    producer.wait_for_output("Waiting")
    postgres_server.start()
    producer.wait()
    mail.assert_sorted(floor)


@only_postgres
def test_a_job_outlasts_a_full_disk_under_postgres(floor, mail, postgres_server):
    producer = mail.start_sorting(floor)
    with full_disk(lambda: processes_of(postgres_server)):
        producer.wait_for_output("Waiting")
    postgres_server.crash()  # Unable to write its log, it has given up or is about to.
    postgres_server.start()
    producer.wait()
    mail.assert_sorted(floor)


@only_sqlite
def test_a_long_query_does_not_hold_up_sqlite(floor, few):
    with sqlite_held(floor, "BEGIN"):
        floor.run("submit", few.folder)
    few.assert_sorted(floor)


@only_sqlite
def test_a_job_outlasts_a_long_lock_on_sqlite(floor, mail):
    producer = mail.start_sorting(floor)
    with sqlite_held(floor, "BEGIN EXCLUSIVE"):
        time.sleep(LONGER_THAN_A_LEASE * 3)
        assert producer.returncode is None, producer
    producer.wait()
    mail.assert_sorted(floor)


@only_sqlite
def test_a_job_outlasts_a_full_disk_under_sqlite(floor, mail):
    producer = mail.start_sorting(floor)
    with full_disk(lambda: [process for running in floor.running for process in running.family()]):
        producer.wait_for_output("Waiting")
    producer.wait()
    mail.assert_sorted(floor)
    assert floor.sql("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


@only_sqlite
def test_a_disk_that_stays_full_ends_submit_with_the_command_that_resumes(local, mail):
    producer = mail.start_sorting(local, env={"POSTSORT_PATIENCE_SECONDS": 1})
    with full_disk(producer.family):
        producer.wait(1)
    assert "Traceback" not in producer.stderr
    assert f"postsort submit {mail.folder}" in producer.stderr
    assert count_rows(local) < len(mail.expected)
    local.run("submit", mail.folder)
    mail.assert_sorted(local)


@only_postgres
def test_a_slow_but_living_batch_is_not_taken_from_its_worker(cluster, few):
    cluster.run("submit", few.folder, "--no-wait")
    with cluster.connect() as connection:
        # This keeps a worker from loading the job's model, but not from renewing its lease.
        connection.exec_driver_sql("LOCK TABLE blobs")
        cluster.start_worker(concurrency=2)
        wait_until(lambda: count_batches(cluster, "working") == 2, "both processes to be busy")
        time.sleep(LONGER_THAN_A_LEASE * 2)
    few.wait_until_sorted(cluster)
    assert cluster.sql("SELECT max(attempts) AS most FROM batches") == [{"most": 1}]
