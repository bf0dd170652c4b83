"""The faults of the chaos run. Each takes the `Shift` that it disturbs."""

import signal
import time

from tests.support.faults import (
    full_disk,
    kill,
    payloads_in,
    pool_children,
    processes_of,
    redis_at_its_limit,
    sqlite_held,
)
from tests.support.programs import postgres_path
from tests.support.waiting import wait_until


def pool_child_killed(shift):
    children = [child for running in shift.postsort.running for child in pool_children(running)]
    kill(shift.random.sample(children, min(1, len(children))))


def local_pool_killed(shift):
    kill(process for process in shift.producer.family() if process.pid != shift.producer.pid)


def producer_killed(shift):
    shift.producer.signal(signal.SIGKILL)
    shift.submit()


def producer_interrupted(shift):
    shift.producer.signal_group(shift.random.choice([signal.SIGINT, signal.SIGTERM]))
    shift.producer.wait(None, timeout=15)
    shift.submit()


def second_submit(shift):
    shift.submit()


def worker_killed(shift):
    shift.workers.pop(shift.random.randrange(len(shift.workers))).kill()
    shift.hire_workers()


def worker_terminated(shift):
    worker = shift.workers.pop(shift.random.randrange(len(shift.workers)))
    worker.signal(signal.SIGTERM)
    worker.wait(None, timeout=15)
    shift.hire_workers()


def worker_stalled_past_its_lease(shift):
    worker = shift.random.choice(shift.workers)
    worker.signal_group(signal.SIGSTOP)
    time.sleep(1.5 * shift.LEASE_SECONDS)
    worker.signal_group(signal.SIGCONT)


def batches_delivered_twice(shift):
    client = shift.redis.client
    copies = {key: client.dump(key) for key in client.scan_iter("postsort:*")}
    shift.pause()
    for key, copy in copies.items():
        if copy:
            client.restore(key, 0, copy, replace=True)


def redis_restarted(shift):
    shift.random.choice([shift.redis.stop, shift.redis.crash])()
    shift.pause()
    shift.redis.start()


def redis_emptied(shift):
    shift.redis.client.flushall()


def redis_full(shift):
    with redis_at_its_limit(shift.redis):
        shift.pause()


def postgres_restarted(shift):
    shift.random.choice([shift.postgres.stop, shift.postgres.crash])()
    shift.pause()
    shift.postgres.start()


def disk_full_under_postgres(shift):
    with full_disk(lambda: processes_of(shift.postgres)):
        shift.pause()
    shift.postgres.crash()
    shift.postgres.start()


def sqlite_locked(shift):
    with sqlite_held(shift.postsort, shift.random.choice(["BEGIN", "BEGIN EXCLUSIVE"])):
        time.sleep(1.5 * shift.LEASE_SECONDS)


def disk_full_under_sqlite(shift):
    with full_disk(lambda: [p for running in shift.postsort.running for p in running.family()]):
        shift.pause()


def files_away_for_a_while(shift):
    """Some vanish, some are cut short, some cannot be read. Once all are back, submit again."""
    files = {path: path.read_bytes() for path in shift.random.sample(shift.files, 60)}
    for number, (path, data) in enumerate(files.items()):
        path.unlink()
        if number % 3 == 1:
            path.write_bytes(data[: len(data) // 2])
        elif number % 3 == 2:
            path.symlink_to(path.name)
    shift.pause()
    for path, data in files.items():
        path.unlink(missing_ok=True)
        path.write_bytes(data)
    shift.must_submit_again = True


def back_up(shift):
    if shift.postgres:
        _run_postgres_program(shift, "pg_dump", "--format=custom", "--file=backup")
    else:
        shift.postsort.run("backup", "backup")


def restore(shift):
    """Stop the workers, go back to the backup, and start them again."""
    wait_until(lambda: not payloads_in(shift.redis), "Redis to be cleared")
    while shift.workers:
        shift.workers.pop().kill()
    if shift.postgres:
        url = shift.postsort.database_url
        shift.postgres.drop_database(url)
        shift.postgres.execute(f"CREATE DATABASE {url.rpartition('/')[2]}")
        _run_postgres_program(shift, "pg_restore", "--single-transaction", "backup")
    shift.postsort.run("restore", "--finish" if shift.postgres else "backup")
    shift.hire_workers()
    for worker in shift.workers:
        worker.wait_for_output("ready")


def _run_postgres_program(shift, name, *arguments):
    database = f"--dbname={shift.postsort.database_url}"
    shift.postsort.run(database, *arguments, program=postgres_path(name))


ANYWHERE = [
    pool_child_killed,
    producer_killed,
    producer_interrupted,
    second_submit,
    files_away_for_a_while,
]
BY_DISPATCH = {
    "local": [local_pool_killed],
    "cluster": [
        worker_killed,
        worker_terminated,
        worker_stalled_past_its_lease,
        batches_delivered_twice,
        redis_restarted,
        redis_emptied,
        redis_full,
    ],
}
BY_DATABASE = {
    "sqlite": [sqlite_locked, disk_full_under_sqlite],
    "postgres": [postgres_restarted, disk_full_under_postgres],
}
