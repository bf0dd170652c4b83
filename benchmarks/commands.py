"""Every command on small and large inputs, from the start of its process to its end."""

import gzip
import struct
import time
from functools import cached_property, partial
from statistics import median

import numpy as np

from benchmarks import inputs
from benchmarks.bench import Bench, check_rows, parser_for, timed
from benchmarks.memory import PeakMemory
from postsort.shared.sample import sample_digits
from tests.support.waiting import wait_until

COPY_ROWS = """
    INSERT INTO pieces (job_id, source, page, digest, status, reason, detail, code, bin, guess,
                        runner_up, residual, margin, created_at, updated_at)
    SELECT job_id, :folder || source, page, digest, status, reason, detail, code, bin, guess,
           runner_up, residual, margin, created_at, updated_at
    FROM pieces WHERE id <= :last
"""


class Stopwatch(Bench):
    @cached_property
    def crowded_folder(self):
        return inputs.write_digits(self.scratch / "crowded", self.scaled(100_000))

    def seconds(self, label, seconds, under=None):
        met = under is None or seconds < under
        self.report(label, f"{seconds:8.3f} s", under and f"under {under} s", met)

    def command(self, label, postsort, *args, under=None, megabytes=None):
        """Time one run of a command, and say what its largest process took of memory."""
        with PeakMemory(postsort, after=len(postsort.started)) as peak:
            seconds = timed(postsort, *args)
        used = max(peak.megabytes.values(), default=0)
        limits = [(seconds, under, "s"), (used, megabytes, "MB")]
        target = " and ".join(f"under {limit} {unit}" for _, limit, unit in limits if limit)
        met = all(figure < limit for figure, limit, _ in limits if limit)
        self.report(label, f"{seconds:8.3f} s {used:6.0f} MB", target, met)


def start(bench):
    """Starting up"""
    ten = inputs.write_fields(bench.scratch / "ten", 10)
    with bench.postsort() as postsort:
        bench.seconds("--help", median(timed(postsort, "--help") for _ in range(7)), under=0.15)
        bench.seconds("submit, 10 fields", timed(postsort, "submit", ten), under=2)
        check_rows(postsort, 10)
    with bench.postsort() as postsort:
        empty_cache = {"NUMBA_CACHE_DIR": postsort.cwd / "cache"}
        seconds = timed(postsort, "submit", ten, env=empty_cache)
        bench.seconds("the same with nothing compiled yet", seconds, under=10)
    with bench.cluster() as (postsort, _):
        bench.seconds("the same on the cluster", timed(postsort, "submit", ten), under=2)
        bench.seconds("demo on the cluster", timed(postsort, "demo"))


def again(bench):
    """A folder of 100,000 digits (at full size), submitted twice"""
    with bench.postsort() as postsort:
        bench.command("first submit", postsort, "submit", bench.crowded_folder)
        bench.command("second submit, nothing changed", postsort, "submit", bench.crowded_folder)
        check_rows(postsort, bench.scaled(100_000))


def large(bench):
    """Large files"""
    count, colour = bench.scaled(200), inputs.write_colour_envelopes
    for label, write in (
        ("colour envelopes at 300 dpi", partial(colour, dpi=300)),
        ("colour envelopes at 600 dpi", partial(colour, dpi=600)),
        ("photographs of 12 megapixels", partial(colour, pixels=12e6)),
        ("A4 pages full of text, at 300 dpi", inputs.write_text_pages),
    ):
        folder = write(bench.scratch / label, count)
        with bench.postsort() as postsort:
            bench.command(f"{count} {label}", postsort, "submit", folder)
            check_rows(postsort, count)
            [found] = postsort.sql("SELECT count(code) AS accepted FROM results")
            bench.report("  accepted", f"{found['accepted']:8}")
    letters = bench.scaled(500)
    book = inputs.write_duplex_book(bench.scratch / "duplex.pdf", letters)
    with bench.postsort() as postsort:
        bench.command(f"duplex PDF of {2 * letters:,} pages", postsort, "submit", book, "--duplex")
        check_rows(postsort, letters)
    pages = bench.scaled(1000)
    for name in ("book.tif", "book.pdf"):
        book = inputs.write_book(bench.scratch / name, pages)
        with bench.postsort() as postsort:
            bench.command(f"{name}, {pages:,} pages, local pool", postsort, "submit", book)
            check_rows(postsort, pages)
        with bench.cluster() as (postsort, _):
            workers = list(postsort.started[-2:])
            bench.command(f"{name}, {pages:,} pages, two workers", postsort, "submit", book)
            check_rows(postsort, pages)
            shares = " and ".join(str(worker.output.count("batch done")) for worker in workers)
            bench.report("  batches read by each worker", f"{shares:>10}")


def queries(bench):
    """Questions at a million rows (at full size), copied from 1,000 real ones"""
    folder = inputs.write_fields(bench.scratch / "thousand", 1000)
    copies = bench.scaled(1000)
    for database in ("sqlite", "postgres"):
        with bench.postsort(database) as postsort:
            postsort.run("submit", folder)
            for number in range(1, copies):
                postsort.sql(COPY_ROWS, folder=f"tray{number:04}/", last=1000)
            if database == "postgres":
                postsort.sql("ANALYZE")  # As autovacuum does within a minute.
            check_rows(postsort, copies * 1000)
            bench.command(f"{database}: status", postsort, "status", under=1)
            questions = ("results", "results --code 12345", "results --status review", "bins")
            for words in (*questions, "review list", "delete 1 --yes"):
                bench.command(f"{database}: {words}", postsort, *words.split())


def write_idx(folder, count):
    """The sample as an IDX pair of `count` digits, each round of copies shifted a little."""
    images, labels = sample_digits()
    rounds = range(-(-count // len(images)))
    shifted = [np.roll(images, (turn % 5 - 2, turn // 5 % 6 - 3), (1, 2)) for turn in rounds]
    files = {
        "train-images-idx3-ubyte.gz": np.concatenate(shifted)[:count],
        "train-labels-idx1-ubyte.gz": np.resize(labels, count).astype(np.uint8),
    }
    folder.mkdir()
    for name, array in files.items():
        header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
        (folder / name).write_bytes(gzip.compress(header + array.tobytes(), 1))
    return folder


def training(bench):
    """Training on 60,000 digits and evaluating on 10,000 (at full size), copied from the sample"""
    train = write_idx(bench.scratch / "train", max(2000, bench.scaled(60_000)))
    test = write_idx(bench.scratch / "test", bench.scaled(10_000))
    with bench.postsort() as postsort:
        for method, under in (("combined", 30), ("svd", None), ("lsq", None)):
            arguments = ("train", train, "--method", method, "--out", f"{method}.model")
            bench.command(f"train --method {method}", postsort, *arguments, under=under)
        bench.command("evaluate", postsort, "evaluate", test)
        bench.command("evaluate --report", postsort, "evaluate", test, "--report", "report")


def watching(bench):
    """A hot folder that already holds 100,000 files (at full size)"""
    folder, count = bench.crowded_folder, bench.scaled(100_000)
    with bench.postsort() as postsort:
        postsort.run("migrate")

        def until_rows(rows):
            begun, query = time.perf_counter(), "SELECT count(*) AS rows FROM pieces"
            wait_until(lambda: postsort.sql(query)[0]["rows"] >= rows, "rows", 600, interval=0.1)
            return time.perf_counter() - begun

        def drop(name):
            (folder / name).write_bytes(inputs.encode(inputs.digit_pages()[0]))
            bench.callback((folder / name).unlink)

        watch = postsort.start("watch", folder)
        bench.seconds("all that was there is sorted", until_rows(count))
        before = watch.cpu_seconds()
        time.sleep(10)
        bench.report("share of a core while idle", f"{(watch.cpu_seconds() - before) / 10:9.0%}")
        drop("new.png")
        bench.seconds("a new file has its row", until_rows(count + 1))
        watch.kill()
        drop("newer.png")
        postsort.start("watch", folder)
        bench.seconds("the same, from a restart after kill -9", until_rows(count + 2))
        check_rows(postsort, count + 2)


PARTS = {part.__name__: part for part in (start, again, large, queries, training, watching)}

if __name__ == "__main__":
    Stopwatch(parser_for(__doc__, PARTS).parse_args()).run(PARTS)
