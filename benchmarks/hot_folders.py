"""A part of the chaos run: two watches that move files of the same names to one folder."""

import random
import signal
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from tests.support.waiting import wait_until

OTHER_FILE_SYSTEM = "/dev/shm"
QUICK = {"POSTSORT_SETTLE_SECONDS": 0.2}


def watches(bench):
    """Two watches with one --move-to on another file system, stopped and restarted as they move"""
    chance, count = random.Random(bench.options.seed), bench.scaled(2000)
    with bench.postsort() as postsort, TemporaryDirectory(dir=OTHER_FILE_SYSTEM) as done:
        inboxes = [postsort.cwd / name for name in ("east", "west")]
        scans = [scan for inbox in inboxes for scan in _fill(inbox, count)]

        def start(inbox):
            return postsort.start("watch", inbox, "--move-to", done, env=QUICK)

        def files_left():
            ended = [watch for watch in running if watch.returncode is not None]
            if ended:
                raise SystemExit(f"A watch gave up: {ended}")
            return sum(len(list(inbox.iterdir())) for inbox in inboxes)

        postsort.run("migrate")
        running, faults = list(map(start, inboxes)), 0
        while left := files_left():
            wait_until(lambda left=left: files_left() < left, "a file to be moved", interval=0.001)
            victim, faults = chance.randrange(2), faults + 1
            if faults % 20 == 5:
                running[victim].signal(signal.SIGTERM)
                running[victim].wait(None)
                running[victim] = start(inboxes[victim])
            else:
                running[victim].signal(signal.SIGSTOP)
                time.sleep(chance.uniform(0.005, 0.05))
                running[victim].signal(signal.SIGCONT)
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


def _fill(inbox, count):
    """The same names in each inbox. Bytes after each image's end make every file differ."""
    inbox.mkdir()
    image = inputs.encode(inputs.digit_pages()[0])
    for number in range(count):
        scan = image + f"{inbox.name} {number}".encode()
        (inbox / f"scan{number}.png").write_bytes(scan)
        yield scan
