"""The memory that a long --duplex PDF takes, and the time that `redo` takes."""

import os
from itertools import cycle, islice

from PIL import Image

from benchmarks import inputs
from benchmarks.bench import Bench, check_rows, parser_for, timed
from benchmarks.memory import PeakMemory
from postsort.shared.sample.envelopes import sample_envelopes
from tests.support.letters import back

MOST_GROWTH = 1.25
NEW_PLAN_SECONDS = 20


def pdf(bench):
    """Peak memory for a PDF of envelopes with their backs, at a fifth of its length and whole"""
    fronts = [page for _, page, _ in sample_envelopes(10)]
    backs = cycle(map(back, ("blank", "sender", "stock")))
    sides = [Image.fromarray(side) for page in fronts for side in (page, next(backs))]
    peaks = []
    for pieces in (bench.scaled(100), bench.scaled(500)):
        first, *rest = islice(cycle(sides), 2 * pieces)
        path = bench.scratch / f"tray-{pieces}.pdf"
        first.save(path, save_all=True, append_images=rest, resolution=200)
        with bench.postsort() as postsort:
            with PeakMemory(postsort) as peak:
                seconds = timed(postsort, "submit", path, "--duplex")
            check_rows(postsort, pieces)
        label = f"{2 * pieces:,} pages, {path.stat().st_size >> 20} MB"
        bench.report(label, f"{seconds:6.1f} s")
        for name, size in peak.megabytes.items():
            bench.report(f"  {name}", f"{size:6.0f} MB")
        peaks.append(max(peak.megabytes.values()))
    growth = peaks[1] / peaks[0]
    target = f"under {MOST_GROWTH}"
    bench.report("growth of the largest process", f"{growth:6.2f}", target, growth < MOST_GROWTH)


def redo(bench):
    """`redo` of 100,000 digits, with the local pool"""
    count, folder = bench.scaled(100_000), bench.scratch / "digits"
    originals = sorted(inputs.write_digits(bench.scratch / "originals", 2000).iterdir())
    folder.mkdir()
    for number, original in enumerate(islice(cycle(originals), count)):
        os.link(original, folder / f"scan-{number:07}.png")
    plan = bench.scratch / "plan.csv"
    plan.write_text("prefix,bin\n" + "".join(f"{digit}*,bin {digit}\n" for digit in range(10)))
    for database in ("sqlite", "postgres"):
        with bench.postsort(database) as postsort:
            bench.report(f"{database}: submit", f"{timed(postsort, 'submit', folder):6.1f} s")
            seconds = timed(postsort, "redo", 1, "--plan", plan)
            if postsort.sql("SELECT 1 FROM results WHERE bin NOT LIKE 'bin %'"):
                raise SystemExit("Some pieces still have their old bins.")
            target, met = f"under {NEW_PLAN_SECONDS} s", seconds < NEW_PLAN_SECONDS
            bench.report(f"{database}: a new bin for every piece", f"{seconds:6.1f} s", target, met)
            seconds = timed(postsort, "redo", 1, "--model", "lsq")
            bench.report(f"{database}: read again with another model", f"{seconds:6.1f} s")
            check_rows(postsort, count)


PARTS = {part.__name__: part for part in (pdf, redo)}

if __name__ == "__main__":
    Bench(parser_for(__doc__, PARTS).parse_args()).run(PARTS)
