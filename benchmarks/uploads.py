"""Send scans over HTTP: how soon a letter has its bin, and whether any is lost when things die."""

import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import count, cycle

from benchmarks import inputs
from benchmarks.bench import Bench, parser_for
from benchmarks.review_latency import key_pieces, report
from postsort.shared.sample.envelopes import sample_envelopes
from tests.support.faults import count_rows
from tests.support.mailroom import Mailroom
from tests.support.servers import RedisServer
from tests.support.stations import Site
from tests.support.waiting import wait_until
from tests.web.client import Keyer

LETTERS_A_SECOND = 10
TARGET_MS = 250
KEYER_TARGET_MS = 250
UPLOADS = 10_000
SENDERS = 4


def envelopes():
    return [inputs.encode(page, format="JPEG", quality=85) for _, page, _ in sample_envelopes(36)]


@contextmanager
def local_site(bench):
    with bench.postsort() as postsort:
        yield Site(postsort)


@contextmanager
def cluster_site(bench):
    with bench.cluster(workers=2) as (postsort, _):
        yield Site(postsort)


SITES = {"local, SQLite": local_site, "Celery, Postgres": cluster_site}


def feed_letters(site, job, images, letters):
    """The milliseconds for each letter, from the moment that it was due, however late it left."""
    own = threading.local()

    def send(number):
        own.station = getattr(own, "station", None) or site.station()
        [row] = own.station.rows(job, {f"{number:06}.jpg": images[number % len(images)]})
        assert row["status"] != "failed", row
        return 1000 * (time.perf_counter() - start - number / LETTERS_A_SECOND)

    with ThreadPoolExecutor(16) as threads:
        start, sent = time.perf_counter(), []
        for number in range(letters):
            time.sleep(max(0, start + number / LETTERS_A_SECOND - time.perf_counter()))
            sent.append(threads.submit(send, number))
        return [letter.result() for letter in sent]


@contextmanager
def bulk_job(bench, postsort, folder):
    """Keep a job of `folder` running for as long as the block does."""
    ended = threading.Event()

    def keep_submitting():
        while not ended.is_set():
            producer = postsort.start("submit", folder, "--again")
            wait_until(lambda p=producer: ended.is_set() or p.returncode is not None, "it", 3600)
            if producer.returncode:
                raise SystemExit(f"The bulk job failed: {producer}")
            producer.kill()

    with ThreadPoolExecutor(1) as thread:
        before = count_rows(postsort)
        submitting = thread.submit(keep_submitting)
        try:
            wait_until(lambda: count_rows(postsort) > before, "the bulk job's first rows")
            yield
        finally:
            ended.set()
        submitting.result()
    postsort.run("cancel", folder)


def latency(bench):
    """Ten envelopes a second, from request to answer"""
    images, letters = envelopes(), bench.scaled(200)
    copies = [(".jpg", image) for image in images]
    folders = {
        "alone": None,
        "beside bulk envelopes": inputs.write_copies(bench.scratch / "e", copies, 20 * letters),
        "beside bulk fields": inputs.write_fields(bench.scratch / "f", 150 * letters),
    }
    for place, open_site in SITES.items():
        with open_site(bench) as site:
            site.station().rows("first", {f"{n}.jpg": image for n, image in enumerate(images)})
            for load, folder in folders.items():
                with bulk_job(bench, site.postsort, folder) if folder else nullcontext():
                    delays = feed_letters(site, load, images, letters)
                report(bench, f"{place}: {load}", delays, TARGET_MS)


def keyers(bench):
    """A keyer's requests, while 60 clients upload envelopes and wait for them without a pause"""
    images = envelopes()
    for place, open_site in SITES.items():
        with open_site(bench) as site, Mailroom(site.postsort.database_url) as mailroom:
            pieces = max(bench.scaled(40), 5)
            mailroom.waiting(mailroom.job(urgent=True), pieces + 5)
            keyer, delays, ended = Keyer(site.link), defaultdict(list), threading.Event()

            def flood(client, site=site, ended=ended):
                station = site.station()
                for number, image in enumerate(cycle(images)):
                    if ended.is_set():
                        return
                    answer = station.send("flood", {f"{client}/{number}.jpg": image})
                    assert answer.status in (200, 202), answer.body

            with ThreadPoolExecutor(60) as threads:
                floods = [threads.submit(flood, client) for client in range(60)]
                try:
                    key_pieces(keyer, pieces, delays)
                finally:
                    ended.set()
            for client in floods:
                client.result()
        for name, taken in delays.items():
            report(bench, f"{place}: {name}", taken, KEYER_TARGET_MS)


class Killer:
    """Kills the server, a worker and Redis in turn, and restarts each. Redis comes back empty."""

    def __init__(self, site, redis):
        self._site, self._redis = site, redis
        self._workers = [site.postsort.start_worker() for _ in range(2)] if redis else []
        others = (self.worker, self.redis) if redis else (self.pool_process,)
        self._turns = cycle((self.server, *others))
        self.kills = Counter()

    def kill_next(self):
        kill = next(self._turns)
        kill()
        self.kills[kill.__name__] += 1

    def server(self):
        self._site.server.kill()
        self._site.start()

    def pool_process(self):
        def sorting():
            return [p for p in self._site.server.family() if p.pid != self._site.server.pid]

        max(wait_until(sorting, "the server's pool"), key=lambda p: p.create_time()).kill()

    def worker(self):
        self._workers.pop(0).kill()
        self._workers.append(self._site.postsort.start("worker", "--concurrency", 1))

    def redis(self):
        self._redis.crash()
        for file in self._redis.folder.glob("appendonlydir/*"):
            file.unlink()
        time.sleep(1)
        self._redis.start()


def upload_through_kills(bench, database, with_broker):
    total, kills = bench.scaled(UPLOADS), bench.options.kills
    images = [inputs.encode(page) for page in inputs.digit_pages()]
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer()) if with_broker else None
        postsort = stack.enter_context(bench.postsort(database, redis))
        postsort.env["POSTSORT_LEASE_SECONDS"] = "3"
        site = Site(postsort)
        killer = Killer(site, redis)
        numbers, acknowledged, all_killed = count(), [], threading.Event()

        def send(sender):
            """A file that was acknowledged is never sent again, but for one in twenty at once."""
            station, chance, retries = site.station(), random.Random(sender), 0
            while (number := next(numbers)) < total:
                # Senders do not run far ahead of the kills, so that each strikes amid uploads.
                while number >= (killer.kills.total() + 1.9) * total / (kills + 1):
                    if all_killed.wait(0.05):
                        break
                files = {f"{number:05}.png": images[number % len(images)]}
                for _ in range(1 + (chance.random() < 0.05)):
                    wait = 0.5 * (chance.random() < 0.1)
                    retries += station.send_until_acknowledged("station", files, wait)
                acknowledged.append(number)
            return retries

        with ThreadPoolExecutor(SENDERS) as threads:
            senders = [threads.submit(send, sender) for sender in range(SENDERS)]
            try:
                for kill in range(1, kills + 1):
                    due = kill * total / (kills + 1)
                    wait_until(lambda d=due: len(acknowledged) >= d, "uploads", 900, interval=0.002)
                    killer.kill_next()
            finally:
                all_killed.set()
            retries = sum(sender.result() for sender in senders)
        station = site.station()
        wait_until(lambda: station.get("jobs/station")["state"] == "finished", "the rows", 900)
        rows = postsort.rows()
        [left] = postsort.sql("SELECT count(payload) AS batches FROM batch_files")
    sources = Counter(row["source"] for row in rows)
    for victim, number in killer.kills.items():
        bench.report(f"kills of the {victim.replace('_', ' ')}", f"{number:7}")
    bench.report("requests sent again", f"{retries:7,}")
    bench.report("uploads", f"{total:7,}")
    bench.report("rows", f"{len(rows):7,}")
    for label, number in {
        "lost": sum(f"{number:05}.png" not in sources for number in range(total)),
        "doubled": len(rows) - len(sources),
        "failed": sum(row["status"] == "failed" for row in rows),
        "still stored": left["batches"],
    }.items():
        bench.report(label, f"{number:7,}")
        if number:
            bench.missed.append(f"{number:,} {label}")


def cluster(bench):
    """10,000 uploads on Postgres, with the server, a worker and Redis killed along the way"""
    upload_through_kills(bench, "postgres", with_broker=True)


def local(bench):
    """10,000 uploads on SQLite without a broker, with the server and its pool killed"""
    upload_through_kills(bench, "sqlite", with_broker=False)


PARTS = {part.__name__: part for part in (latency, keyers, cluster, local)}

if __name__ == "__main__":
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--kills", type=int, default=15)
    Bench(parser.parse_args()).run(PARTS)
