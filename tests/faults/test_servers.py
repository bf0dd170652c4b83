"""Redis and the database may restart, fill up or lock in the middle of a job."""

import time
from contextlib import closing

import psutil
import pytest
import sqlalchemy as sa

from postsort.shared.outages import DiskFull
from postsort.shared.store.database import open_database
from tests.faults.conftest import only_postgres, only_sqlite, open_gate
from tests.support.faults import (
    count_rows,
    full_disk,
    payloads_in,
    processes_of,
    redis_at_its_limit,
    sqlite_held,
)
from tests.support.waiting import wait_until

FOUR_LEASES = 12


def run_into_the_fault(postsort):
    open_gate(postsort)
    started = postsort.started
    wait_until(
        lambda: any("Waiting for it" in each.output for each in started), "the fault to tell"
    )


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
    mail.finish_sorting(cluster, producer)
    assert worker.returncode is None
    wait_until(lambda: not payloads_in(redis_server), "Redis to be left empty")


@only_sqlite
def test_commands_that_start_while_redis_restarts_wait_for_it(cluster, few, redis_server):
    redis_server.stop()
    producer, worker = cluster.start("submit", few.folder), cluster.start("worker")
    for process in producer, worker:
        process.wait_for_output("Waiting for it")
    redis_server.start()
    producer.wait()
    few.assert_sorted(cluster)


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
    cluster.env["POSTSORT_BROKER_MEGABYTES"] = "0.5"
    worker = cluster.start_worker()
    producer = mail.start_sorting(cluster)
    with redis_at_its_limit(redis_server):
        run_into_the_fault(cluster)
    mail.finish_sorting(cluster, producer)
    assert worker.returncode is None


@only_postgres
def test_a_job_larger_than_redis_goes_through_it(cluster, mail, redis_server):
    cluster.start_worker(concurrency=2)
    room = sum(path.stat().st_size for path in mail.folder.glob("*.png")) * 2 // 3
    redis_server.client.config_set("maxmemory", redis_server.client.info()["used_memory"] + room)
    cluster.run("submit", mail.folder)
    mail.assert_sorted(cluster)


@only_postgres
def test_a_job_outlasts_a_full_disk_under_redis(cluster, mail, redis_server):
    cluster.env["POSTSORT_BROKER_MEGABYTES"] = "0.5"
    worker = cluster.start_worker()
    producer = mail.start_sorting(cluster)
    with full_disk(lambda: processes_of(redis_server)[:1]):
        run_into_the_fault(cluster)
    mail.finish_sorting(cluster, producer)
    assert worker.returncode is None


@only_postgres
@pytest.mark.parametrize("fault", ["stop", "crash"])
def test_a_job_outlasts_a_restart_of_postgres(sorter, mail, postgres_server, fault):
    producer = mail.start_sorting(sorter)
    getattr(postgres_server, fault)()
    run_into_the_fault(sorter)
    postgres_server.start()
    mail.finish_sorting(sorter, producer)


@only_postgres
def test_a_job_outlasts_a_full_disk_under_postgres(sorter, mail, postgres_server):
    producer = mail.start_sorting(sorter)
    with full_disk(lambda: processes_of(postgres_server)):
        run_into_the_fault(sorter)
    postgres_server.crash()  # Unable to write its log, it has given up or is about to.
    postgres_server.start()
    mail.finish_sorting(sorter, producer)


def test_a_table_that_postgres_may_not_grow_counts_as_a_full_disk(postgres_url):
    with closing(open_database(postgres_url, create=True)) as database:
        with pytest.raises(DiskFull), database.write() as connection:
            backend = psutil.Process(connection.scalar(sa.select(sa.func.pg_backend_pid())))
            # Temporary, so that the table is the only file that this session writes.
            connection.exec_driver_sql("CREATE TEMPORARY TABLE big (n integer)")
            with full_disk(lambda: [backend]):
                connection.exec_driver_sql("INSERT INTO big SELECT generate_series(1, 5000)")
        assert database.revision()


@only_sqlite
def test_a_long_query_does_not_hold_up_sqlite(sorter, few):
    with sqlite_held(sorter, "BEGIN"):
        sorter.run("submit", few.folder)
    few.assert_sorted(sorter)


@only_sqlite
def test_a_job_outlasts_a_long_lock_on_sqlite(sorter, mail):
    producer = mail.start_sorting(sorter)
    with sqlite_held(sorter, "BEGIN EXCLUSIVE"):
        open_gate(sorter)
        time.sleep(FOUR_LEASES)
        assert producer.returncode is None, producer
    mail.finish_sorting(sorter, producer)


@only_sqlite
def test_a_job_outlasts_a_full_disk_under_sqlite(sorter, mail):
    producer = mail.start_sorting(sorter)
    with full_disk(lambda: [process for running in sorter.running for process in running.family()]):
        run_into_the_fault(sorter)
    mail.finish_sorting(sorter, producer)
    assert sorter.sql("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


@only_sqlite
def test_a_disk_that_stays_full_ends_submit_with_the_command_that_resumes(local, mail):
    producer = mail.start_sorting(local, env={"POSTSORT_PATIENCE_SECONDS": 1})
    with full_disk(producer.family):
        open_gate(local)
        producer.wait(1)
    assert "Traceback" not in producer.stderr
    assert f"postsort submit {mail.folder}" in producer.stderr
    assert count_rows(local) < len(mail.expected)
    local.run("submit", mail.folder)
    mail.assert_sorted(local)
