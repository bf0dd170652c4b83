"""Sort 200,000 pieces through at least 50 random faults, and compare with an undisturbed run.

The mail comes in trays, each a job; every fourth goes to the local pool and the rest to Celery.
A fault counts only if it strikes while its tray is unfinished. Nobody steps in, except to start
again what was killed, and to submit again once missing files are back. Every fifth tray also holds
a symlink loop and an image that crashes or hangs its decoder. As often, a backup is taken in
mid-tray, and restored once the tray is done. The seed fixes the order of the faults; their exact
moments depend on the machine.
"""

import random
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import PurePath

from benchmarks import inputs, mishaps
from benchmarks.bench import Bench, parser_for
from benchmarks.hot_folders import watches
from tests.support.faults import (
    POISON,
    count_batches,
    count_rows,
    outcomes,
    payloads_in,
    write_poison,
)
from tests.support.servers import RedisServer
from tests.support.waiting import wait_until

FAULTS_A_TRAY = 3
SOME_FAILED = 3
POISONED = {"PYTHONPATH": str(POISON), "POSTSORT_HANG_SECONDS": "4"}


class Chaos(Bench):
    def __init__(self, options):
        super().__init__(options)
        self.mail = self.scratch / "mail"
        self.tray_size = self.scaled(8000)
        self.images = [inputs.encode(page) for page in inputs.digit_pages()]
        self.images[::10] = map(inputs.encode, inputs.field_pages(len(self.images) // 10))

    def tray(self, number):
        """Nine digits to each five-digit field, and a TIFF. No two trays share a file name."""
        folder = self.mail / str(number)
        if not folder.exists():
            folder.mkdir(parents=True)
            inputs.write_book(folder / f"{number}.tif", 40)
            for index in range(self.tray_size - 40):
                image = self.images[(number + index) % len(self.images)]
                (folder / f"{number}-{index:05}.png").write_bytes(image)
            if number % 5 == 1:
                (folder / "loop").symlink_to(".")
                poison = folder / f"{number}-00100.bmp"
                poison.write_bytes(inputs.encode(inputs.digit_pages()[0], format="BMP"))
                write_poison(poison, b"SEGV" if number % 2 else b"HANG")
        return folder

    def undisturbed(self, trays):
        with self.postsort() as postsort:
            postsort.env |= POISONED
            postsort.run("submit", self.mail, status=SOME_FAILED, timeout=1800)
            rows = [(PurePath(source), *rest) for source, *rest in outcomes(postsort)]
        return [(path.name, *rest) for path, *rest in rows if int(path.parts[0]) < trays]

    def disturb(self, database):
        with RedisServer() as redis, self.postsort(database, redis) as postsort:
            shift = Shift(self, postsort, redis, database)
            for trays in count(1):
                dispatch = "local" if trays % 4 == 0 else "cluster"
                shift.sort(self.tray(trays - 1), dispatch, with_restore=trays % 5 == 3)
                enough = shift.faults.total() >= self.options.faults
                if enough and trays >= self.options.trays:
                    break
            found = outcomes(postsort)
            wait_until(lambda: not payloads_in(redis), "Redis to be cleared")
        for name, number in shift.faults.most_common():
            self.report(f"  {name.replace('_', ' ')}", f"{number:7}")
        self.report("faults", f"{shift.faults.total():7}")
        self.compare(found, self.undisturbed(trays))

    def compare(self, found, expected):
        pieces = Counter(row[:2] for row in found)
        wrong = {
            "lost": [row for row in expected if row[:2] not in pieces],
            "doubled": [piece for piece, rows in pieces.items() if rows > 1],
            "with another status, code or bin": sorted(set(found) - set(expected)),
        }
        self.report("pieces", f"{len(expected):7,}")
        for label, rows in wrong.items():
            self.report(label, f"{len(rows):7,}" + (f", such as {rows[0]}" if rows else ""))
            if rows:
                self.missed.append(f"{len(rows):,} {label}")


class Shift:
    """One database's run: its producers and workers, and the faults that have struck them."""

    LEASE_SECONDS = 2

    def __init__(self, bench, postsort, redis, database):
        self.postsort, self.redis = postsort, redis
        self.postgres = bench.postgres if database == "postgres" else None
        self.random = random.Random(f"{bench.options.seed} {database}")
        self.faults = Counter()
        self.workers = []
        self._database = database
        self._tray_size = bench.tray_size
        self._decks = {"local": [], "cluster": []}
        postsort.env |= POISONED | {"POSTSORT_LEASE_SECONDS": str(self.LEASE_SECONDS)}
        postsort.run("migrate")
        self.hire_workers()

    def hire_workers(self):
        while len(self.workers) < 2:
            self.workers.append(self.postsort.start("worker", "--concurrency", 1))

    def submit(self):
        env = {"POSTSORT_BROKER_URL": None} if self._dispatch == "local" else {}
        self.producer = self.postsort.start("submit", self._folder, env=env)

    def pause(self):
        time.sleep(self.random.uniform(0.2, 1.5))

    def sort(self, folder, dispatch, with_restore):
        self._folder, self._dispatch, self.must_submit_again = folder, dispatch, False
        self.files = sorted(folder.glob("*.png"))
        for worker in self.workers:
            worker.wait_for_output("ready")
        rows = count_rows(self.postsort)
        finished = rows + self._tray_size
        self.submit()
        undone = partial(count_batches, self.postsort, "unsent", "waiting", "working")
        wait_until(lambda: undone() or count_rows(self.postsort) > rows, "a batch")
        if with_restore:
            mishaps.back_up(self)
        for _ in range(FAULTS_A_TRAY):
            # A fault strikes when work goes on again or, if that takes long, on top of the last.
            with suppress(TimeoutError):
                self._wait_for_rows_beyond(rows, self.random.uniform(0.1, 2 * self.LEASE_SECONDS))
            if count_rows(self.postsort) < finished:
                fault = self._draw()
                fault(self)
                self.faults[fault.__name__] += 1
            rows = count_rows(self.postsort)
        self._wait_for_producers()
        if self.must_submit_again:
            self.submit()
            self._wait_for_producers()
        if with_restore:
            mishaps.restore(self)
            self.faults["backup_restored"] += 1
            self.submit()
            self._wait_for_producers()

    def _wait_for_rows_beyond(self, rows, seconds):
        wait_until(lambda: count_rows(self.postsort) > rows, "rows", seconds, interval=0.01)

    def _wait_for_producers(self):
        for running in self.postsort.running:
            if running not in self.workers:
                running.wait(None)
        ended = [worker for worker in self.workers if worker.returncode is not None]
        if ended or self.producer.returncode not in (0, SOME_FAILED):
            raise SystemExit(f"A process gave up after {self.faults}: {ended or self.producer}")

    def _draw(self):
        """From a shuffled deck, so that every kind of fault has its turn."""
        deck = self._decks[self._dispatch]
        if not deck:
            deck += mishaps.ANYWHERE + mishaps.BY_DISPATCH[self._dispatch]
            deck += mishaps.BY_DATABASE[self._database]
            self.random.shuffle(deck)
        return deck.pop()


def sqlite(bench):
    """On SQLite"""
    bench.disturb("sqlite")


def postgres(bench):
    """On Postgres"""
    bench.disturb("postgres")


PARTS = {part.__name__: part for part in (sqlite, postgres, watches)}

if __name__ == "__main__":
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trays", type=int, default=25, help="at least, of 8,000 pieces each")
    parser.add_argument("--faults", type=int, default=50, help="at least")
    Chaos(parser.parse_args()).run(PARTS)
