"""What each part of a cluster sustains with the others at rest, on the batches of a real job."""

import signal
import time

import psutil

from benchmarks.bench import check_rows, timed
from postsort.shared.store.database import open_database
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.recording import record_batch
from postsort.shared.store.jobs.records import find_job, load_blobs
from postsort.shared.transport.broker import Broker
from postsort.shared.transport.payloads import unpack
from postsort.worker.sorter import Sorter
from tests.support.commands import cpu_seconds


def sizing(bench):
    """The producer, Redis and Postgres, each alone and from one client"""
    for folder in (bench.digits, bench.fields):
        count = sum(1 for _ in folder.iterdir())
        with bench.cluster(workers=1) as (postsort, redis):
            postsort.started[-1].signal_group(signal.SIGSTOP)
            unbounded = {"POSTSORT_BROKER_MEGABYTES": 100_000}
            seconds = timed(postsort, "submit", folder, "--no-wait", env=unbounded)
            bench.report(
                f"{folder.name}: producer, into Redis", f"{count / seconds:9,.0f} a second"
            )

            database = open_database(postsort.database_url)
            broker = Broker(redis.url, database.identity())
            payloads = {key: broker.get(key) for key in broker.stored()}
            for name, server, work in (
                ("Redis", redis, carrying(broker, redis.client, payloads)),
                ("Postgres", bench.postgres, recording(database, payloads)),
            ):
                seconds, busy = time_server(server, work)
                figure = f"{count / seconds:9,.0f} a second, the server busy {busy / seconds:.0%}"
                bench.report(f"{folder.name}: {name}", figure)
            database.close()
            check_rows(postsort, count)


def carrying(broker, client, payloads):
    """All that Redis does for each batch: take its bytes and a call, hand both out, forget it."""

    def work():
        for key, payload in payloads.items():
            broker.put(key, payload)
            broker.call_worker()
            client.rpop(broker.queue)
            broker.get(key)
            broker.drop([key])

    return work


def recording(database, payloads):
    """All that a worker asks of Postgres for each batch, with the reading done beforehand."""
    with database.read() as connection:
        job = find_job(connection, None)
        sorter = Sorter(job.recipe, load_blobs(connection, job.recipe))
    results = {key: sorter.sort(unpack(payload)) for key, payload in payloads.items()}

    def work():
        for _ in results:
            with database.write() as connection:
                claim = ledger.claim_next(connection, "benchmark", 60)
            result = results[claim.key]
            record_batch(database, job, claim.id, result.rows, result.review_items)

    return work


def time_server(server, work):
    """The seconds that `work` takes, and the processor seconds that it costs the server."""
    process = psutil.Process(server.process.pid)
    before = cpu_seconds([process, *process.children()])
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    return seconds, cpu_seconds([process, *process.children()]) - before
