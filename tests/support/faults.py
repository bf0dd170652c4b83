"""Faults that are done to postsort from outside, and the checks that it came through them."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.waiting import wait_until

POISON = Path(__file__).with_name("poison")
"""On PYTHONPATH, this folder gives Pillow a bug that the files of `write_poison` set off."""
_BMP_RESERVED = slice(6, 10)
_ROOM_FOR_LOGS = 32 << 10


def outcomes(postsort):
    """What must be the same after any fault. A doubled piece appears twice."""
    return sorted(
        tuple(value or "" for value in row.values())
        for row in postsort.sql("SELECT source, page, status, code, bin FROM results")
    )


def count_batches(postsort, *states):
    counts = postsort.sql("SELECT state, count(*) AS batches FROM batches GROUP BY state")
    return sum(row["batches"] for row in counts if row["state"] in states)


def count_rows(postsort):
    return postsort.sql("SELECT count(*) AS rows FROM pieces")[0]["rows"]


def payloads_in(redis):
    return list(redis.client.scan_iter("postsort:*:batch:*"))


def pool_children(running):
    """The processes that a command started and that have started none themselves."""
    family = running.family()
    parents = set()
    for process in family:
        with suppress(psutil.Error):
            parents.add(process.ppid())
    return [process for process in family if process.pid not in {running.pid, *parents}]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wait_until_gone(running, timeout=15):
    wait_until(lambda: not running.family(), "all its processes to end", timeout)


@contextmanager
def full_disk(find_processes):
    """No write of these processes can reach past the start of a file, as on a full disk.

    Unlike a small file system, a limit on file size needs no root, and can be lifted in mid-run.
    """

    def limit(size):
        for process in find_processes():
            with suppress(psutil.NoSuchProcess):
                _limit_file_size(process, size)

    limit(_ROOM_FOR_LOGS)
    try:
        yield
    finally:
        limit("unlimited")


def _limit_file_size(process, size):
    # As the process's own user: root in a container may not set the limits of Postgres's.
    owner = {"user": process.uids().real, "group": process.gids().real}
    command = ["prlimit", f"--pid={process.pid}", f"--fsize={size}:"]
    run = subprocess.run(command, capture_output=True, text=True, **owner)
    assert run.returncode == 0 or not process.is_running(), run.stderr


def processes_of(server):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(server.process.pid)
        return [process, *process.children()]
    return []


@contextmanager
def redis_at_its_limit(redis):
    redis.client.config_set("maxmemory", 1)
    try:
        yield
    finally:
        redis.client.config_set("maxmemory", 0)


@contextmanager
def sqlite_held(postsort, begin):
    """Someone's own connection, in a transaction opened with `begin` that has read the rows."""
    file = postsort.database_url.removeprefix("sqlite:///")
    with closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as connection:
        connection.execute(begin)
        connection.execute("SELECT count(*) FROM results").fetchall()
        yield


def write_poison(path, effect):
    """Turn a BMP file into one that makes the buggy Pillow `b"SEGV"`, `b"HANG"` or `b"WAIT"`."""
    data = bytearray(path.read_bytes())
    data[_BMP_RESERVED] = effect
    path.write_bytes(data)
