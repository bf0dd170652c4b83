"""What the benchmarks share: options, a scratch folder, servers, timing and the report."""

import argparse
import os
import platform
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from tests.support.commands import Postsort
from tests.support.servers import PostgresServer, RedisServer


def parser_for(description, parts):
    """Options with a choice among `parts`, a table of names and functions."""

    def part(name):
        if name not in parts:
            raise argparse.ArgumentTypeError(f"choose among {', '.join(parts)}")
        return name

    listing = "\n".join(f"  {name:10} {run.__doc__.splitlines()[0]}" for name, run in parts.items())
    parser = argparse.ArgumentParser(
        description=description,
        epilog=f"parts:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", type=part, metavar="PART", help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of every input")
    return parser


class Bench(ExitStack):
    """One run of a benchmark. It removes its files and stops its servers at the end."""

    def __init__(self, options):
        super().__init__()
        self.options = options
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="postsort-")))
        self.missed = []

    def run(self, parts):
        """Run the parts that were chosen, and exit with 1 if a target was missed."""
        python = platform.python_version()
        print(f"{os.cpu_count()} cores, {platform.machine()} {platform.system()}, Python {python}")
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers end too.
        # An installed package has its bytecode, and so should a checkout that is timed.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        with self:
            with self.postsort() as postsort:
                postsort.run("demo", "--count", 10)  # Compiles the reader, once an installation.
            for name in self.options.parts or parts:
                print(f"\n{parts[name].__doc__.splitlines()[0]}", flush=True)
                parts[name](self)
        sys.exit(f"\nMissed: {'; '.join(self.missed)}." if self.missed else 0)

    def scaled(self, count):
        return max(1, round(count * self.options.scale))

    @cached_property
    def postgres(self):
        return self.enter_context(PostgresServer(durable=True))

    @contextmanager
    def postsort(self, database="sqlite", broker=None):
        """The command in a new folder, with a new database. `broker` is a Redis server."""
        with ExitStack() as stack:
            folder = tempfile.mkdtemp(dir=self.scratch)
            stack.callback(shutil.rmtree, folder)
            url = None
            if database == "postgres":
                url = self.postgres.new_database()
                stack.callback(self.postgres.drop_database, url)
            yield stack.enter_context(Postsort(folder, url, broker and broker.url))

    @contextmanager
    def cluster(self, workers=2):
        """The command and its Redis, with Postgres and workers of one process that are ready."""
        with RedisServer() as redis, self.postsort("postgres", redis) as postsort:
            postsort.run("migrate")
            for _ in range(workers):
                postsort.start_worker()
            yield postsort, redis

    def report(self, label, figure, target=None, met=True):
        """Print a line. Targets are for the full size, so a scaled run is not judged by them."""
        verdict = ""
        if target and self.options.scale == 1:
            verdict = f"  (target {target}: {'met' if met else 'MISSED'})"
            if not met:
                self.missed.append(label)
        print(f"  {label:58} {figure}{verdict}", flush=True)


def timed(postsort, *args, **options):
    """The seconds that a command takes, from before its process starts until it has ended."""
    start = time.perf_counter()
    running = postsort.start(*args, **options)
    running.process.wait()  # With a timeout it would poll, and be up to 50 ms late.
    seconds = time.perf_counter() - start
    running.wait()
    return seconds


def check_rows(postsort, expected):
    """A run that did not do the work has no time worth reporting."""
    found = postsort.sql("SELECT count(*) AS rows FROM results")[0]["rows"]
    if found != expected:
        raise SystemExit(f"Expected {expected:,} rows and found {found:,}.")
