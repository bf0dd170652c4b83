"""What the change feed costs bulk sorting, and how soon a follower sees a change.

Two runs of one job differ by about as much as the cost that is allowed, so whole runs cannot show
it. The job's own batches are therefore written again, with the feed and without. The difference is
set against the whole job's time, as if no other process had worked meanwhile.
"""

import json
import subprocess
import time
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import count, islice
from operator import add
from statistics import median

import sqlalchemy as sa

from benchmarks import inputs
from benchmarks.bench import Bench, check_rows, parser_for, timed
from postsort.shared.feed_order import feed_keys
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.clock import read_clock
from postsort.shared.store.database import open_database
from postsort.shared.store.piece_writes import Row, insert_pieces, update_pieces
from postsort.shared.store.tables import pieces
from tests.support.commands import SCRIPTS

ROUNDS = 3
CHANGES = 100


class FeedBench(Bench):
    @cached_property
    def digits(self):
        """The cheapest pieces to read, beside which the feed weighs the most."""
        return inputs.write_digits(self.scratch / "digits", self.scaled(200_000))

    @contextmanager
    def sorted_job(self, name):
        """The command and its database after the job, with the seconds that the job took."""
        with self.postsort() if name == "SQLite" else self._cluster() as postsort:
            seconds = timed(postsort, "submit", self.digits)
            check_rows(postsort, self.scaled(200_000))
            with closing(open_database(postsort.database_url)) as database:
                yield postsort, database, seconds

    @contextmanager
    def _cluster(self):
        with self.cluster() as (postsort, _):
            yield postsort


def insert_without_feed(connection, job_id, rows):
    """`insert_pieces`, less the log and the consecutive ids that the log needs."""
    moment = read_clock(connection)
    shared = {"job_id": job_id, "created_at": moment, "updated_at": moment}
    keyed = list(map(add, rows, zip(feed_keys([row.source for row in rows])), strict=True))
    insert_rows(connection, pieces, (*Row._fields, "feed_key"), keyed, shared)


def cost(bench):
    """The feed's share of a job of 200,000 digits: the pool with SQLite, Celery with Postgres"""
    for name in ("SQLite", "Postgres"):
        with bench.sorted_job(name) as (postsort, database, seconds):
            with database.read() as connection:
                rows = map(Row._make, connection.execute(sa.select(*pieces.c[Row._fields])).all())
            sizes = [batch["pieces"] for batch in postsort.sql("SELECT pieces FROM batches")]
            copies = count(2)
            extra = 0
            for batch in (list(islice(rows, size)) for size in sizes):
                took = {insert_pieces: [], insert_without_feed: []}
                for insert in [*took, *reversed(took)] * ROUNDS:
                    page = next(copies)
                    copy = [row._replace(source=f"{page:06}/{row.source}") for row in batch]
                    start = time.perf_counter()
                    with database.write() as connection:
                        insert(connection, 1, copy)
                    took[insert].append(time.perf_counter() - start)
                extra += median(took[insert_pieces]) - median(took[insert_without_feed])
        figure = (
            f"{extra / seconds:.2%} of {seconds:.1f} s, {extra / len(sizes) * 1000:.2f} ms a batch"
        )
        bench.report(name, figure, "5%", extra <= 0.05 * seconds)


def follow(bench):
    """Reading that job's whole feed, and then the time from a change to its line in --follow"""
    for name in ("SQLite", "Postgres"):
        with bench.sorted_job(name) as (postsort, database, _):
            rate = bench.scaled(200_000) / timed(postsort, "events")
            last = json.loads(postsort.started[-1].stdout.splitlines()[-1])["seq"]
            bench.report(f"{name}: from the beginning", f"{rate:,.0f} lines a second")
            delays = follow_changes(postsort, database, last, max(5, bench.scaled(CHANGES)))
        figure = f"median {median(delays) * 1000:.0f} ms, longest {max(delays) * 1000:.0f} ms"
        bench.report(f"{name}: --follow", figure, "1 s", max(delays) <= 1)


def follow_changes(postsort, database, after, changes):
    """The seconds for each. A first change, which waits for the command to start, is left out."""
    command = [SCRIPTS / "postsort", "events", "--follow", f"--after={after}"]
    delays = []
    with subprocess.Popen(
        command, cwd=postsort.cwd, env=postsort.env, stdout=subprocess.PIPE
    ) as follower:
        try:
            for number in range(changes + 1):
                start = time.perf_counter()
                with database.write() as connection:
                    update_pieces(connection, pieces.c.id == 1, bin=str(number))
                if json.loads(follower.stdout.readline())["bin"] != str(number):
                    raise SystemExit("The follower printed another change.")
                delays.append(time.perf_counter() - start)
        finally:
            follower.kill()
    return delays[1:]


PARTS = {part.__name__: part for part in (cost, follow)}

if __name__ == "__main__":
    FeedBench(parser_for(__doc__, PARTS).parse_args()).run(PARTS)
