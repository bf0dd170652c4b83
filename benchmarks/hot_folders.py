"""A part of the chaos run: two watches that move files of the same names to one folder."""

import random
import signal
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from tests.support.waiting import wait_until

OTHER_FILE_SYSTEM = "/dev/shm"
TRAYS, TRAY_FILES = 20, 100
QUICK = {"POSTSORT_SETTLE_SECONDS": 0.2}


def watches(bench):
    """Two watches with one --move-to on another file system, stopped and restarted as they move"""
    chance, scans, faults = random.Random(bench.options.seed), [], 0
    with bench.postsort() as postsort, TemporaryDirectory(dir=OTHER_FILE_SYSTEM) as done:
        inboxes = [postsort.cwd / name for name in ("east", "west")]

        def start(inbox):
            inbox.mkdir(exist_ok=True)
            return postsort.start("watch", inbox, "--move-to", done, env=QUICK)

        postsort.run("migrate")
        running = {inbox: start(inbox) for inbox in inboxes}
        for tray in range(bench.scaled(TRAYS)):
            # One watch is stopped in the middle of its moves, and the other takes the same names.
            slow, fast = chance.sample(inboxes, 2)
            scans += _fill(slow, tray)
            _wait_for_moves(slow, left=TRAY_FILES - 1)
            running[slow].signal(signal.SIGSTOP)
            scans += _fill(fast, tray)
            with suppress(TimeoutError):  # The stopped one may hold SQLite's lock.
                _wait_for_moves(fast, left=0, timeout=10)
            running[slow].signal(signal.SIGCONT)
            faults += 1
            if tray % 5 == 1:
                running[slow].signal(signal.SIGTERM)
                running[slow].wait(130)
                running[slow] = start(slow)
                faults += 1
            for inbox in inboxes:
                _wait_for_moves(inbox, left=0)
        moved = Counter(path.read_bytes() for path in Path(done).iterdir())
        rows = Counter((row["job"], row["source"]) for row in postsort.rows())
    bench.report("faults", f"{faults:7}")
    bench.report("pieces", f"{len(scans):7,}")
    wrong = {
        "lost": len(set(scans) - set(moved)) + len(scans) - len(rows),
        "doubled": moved.total() - len(moved) + rows.total() - len(rows),
    }
    for label, number in wrong.items():
        bench.report(label, f"{number:7,}")
        if number:
            bench.missed.append(f"{number:,} {label} by the watches")


def _wait_for_moves(inbox, left, timeout=90):
    wait_until(lambda: len(list(inbox.iterdir())) <= left, "files to be moved", timeout, 0.001)


def _fill(inbox, tray):
    """The same names in each inbox. Bytes after each image's end make every file differ."""
    image = inputs.encode(inputs.digit_pages()[0])
    for number in range(tray * TRAY_FILES, (tray + 1) * TRAY_FILES):
        scan = image + f"{inbox.name} {number}".encode()
        (inbox / f"scan{number}.png").write_bytes(scan)
        yield scan
