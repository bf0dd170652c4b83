"""Peak memory with a million files in one folder: the resident size of each single process."""

import os
import threading
import time
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from itertools import cycle, islice

import psutil

from benchmarks import inputs
from benchmarks.bench import Bench, check_rows, parser_for, timed
from postsort.shared import settings

LIMIT_MEGABYTES = 400
SAMPLE_SECONDS = 0.1
MEGABYTE = 1 << 20


class PeakMemory(threading.Thread):
    """Samples the commands that `postsort` starts, and their children, while its block runs."""

    def __init__(self, postsort, after=0):
        super().__init__()
        self.commands = lambda: postsort.started[after:]
        self.megabytes = defaultdict(float)
        self.ended = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.join()

    def run(self):
        while not self.ended.wait(SAMPLE_SECONDS):
            for running in self.commands():
                for process in running.family():
                    with suppress(psutil.Error):
                        size = process.memory_info().rss / MEGABYTE
                        whose = "" if process.pid == running.pid else "'s largest child"
                        name = running.command[1] + whose
                        self.megabytes[name] = max(self.megabytes[name], size)


class Scales(Bench):
    @cached_property
    def count(self):
        return self.scaled(1_000_000)

    @cached_property
    def folder(self):
        """Hard links to the sample's digits, which spare the disk four gigabytes."""
        originals = sorted(inputs.write_digits(self.scratch / "originals", 2000).iterdir())
        folder = self.scratch / "million"
        folder.mkdir()
        for number, original in enumerate(islice(cycle(originals), self.count)):
            os.link(original, folder / f"scan-{number:07}.png")
        return folder

    def submit_twice(self, postsort):
        for label in ("first submit", "second submit"):
            with PeakMemory(postsort) as peak:
                timed(postsort, "submit", self.folder)
            check_rows(postsort, self.count)
            for name, size in peak.megabytes.items():
                target = f"under {LIMIT_MEGABYTES} MB"
                self.report(f"{label}: {name}", f"{size:6.0f} MB", target, size < LIMIT_MEGABYTES)


def local(bench):
    """The local pool, on SQLite"""
    with bench.postsort() as postsort:
        bench.submit_twice(postsort)


def cluster(bench):
    """Redis, two Celery workers and Postgres"""
    with bench.cluster() as (postsort, redis):
        bench.submit_twice(postsort)
        bench.report("Redis", f"{redis.client.info()['used_memory_peak'] / MEGABYTE:6.0f} MB")


def idle(bench):
    """Redis, while `submit --no-wait` fills it and no worker runs"""
    with bench.cluster(workers=0) as (postsort, redis):
        empty = redis.client.info()["used_memory"]
        submit = postsort.start("submit", bench.folder, "--no-wait")
        submit.wait_for_output("worker")
        keys = None
        while submit.returncode is None and keys != (keys := redis.client.dbsize()):
            time.sleep(5)
        size = (redis.client.info()["used_memory_peak"] - empty) / MEGABYTE
        bound = settings.BROKER_MEGABYTES.number()
        bench.report("growth of Redis", f"{size:6.0f} MB", f"under {bound:.0f} MB", size < bound)
        ending = "waiting" if submit.returncode is None else f"exit status {submit.returncode}"
        bench.report("the producer", ending)


PARTS = {part.__name__: part for part in (local, cluster, idle)}

if __name__ == "__main__":
    Scales(parser_for(__doc__, PARTS).parse_args()).run(PARTS)
