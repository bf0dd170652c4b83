"""How soon the review desk answers, with 100,000 pieces waiting among a million rows."""

import os
import random
import statistics
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import sqlalchemy as sa
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.bench import Bench, parser_for
from postsort.shared.postal.directory import Directory
from postsort.shared.sample.envelopes import sample_envelopes
from postsort.shared.store.clock import now
from postsort.shared.store.tables import piece_images, pieces, review_items
from tests.support.mailroom import Mailroom, field_png
from tests.support.programs import chromium_path
from tests.web.browser import KeyingPage
from tests.web.client import Keyer, serve

ROWS = 1_000_000
SERVER_TARGET_MS, PAGE_TARGET_MS, SEARCH_TARGET_MS = 30, 50, 200
SECONDS_A_PIECE = 0.4
"""Ten times a person's pace."""

SEARCHES = {
    "a code": "code=12345",
    "a code that no piece has": "code=99999",
    "a bin that no piece has": "bin=none",
    "a file name": "file=scan-4242.png",
    "a file name that no piece has": "file=Letter",
    "a job and a status": "job=1&status=review",
    "a job and a code that it lacks": "job=1&code=99999",
    "a status and a bin that it lacks": "status=accepted&bin=none",
    "a keyer of no piece": "keyer=nobody",
    "a time with no piece": "since=3d&until=2d",
    "a file name that many old pieces have": "file=scan-2",
    "the oldest of a common status": "status=accepted&before=20000",
}

# From the key going down until the frame with the next piece has been painted.
TIME_EACH_KEY = """
window.delays = [];
addEventListener("keydown", ({ timeStamp }) => {
  const shown = () => document.getElementById("piece").dataset.id;
  const before = shown();
  const look = () => requestAnimationFrame(() => setTimeout(() => {
    if (shown() && shown() !== before) delays.push(performance.now() - timeStamp);
    else look();
  }));
  look();
}, true);
"""


def fill(mailroom, rows):
    """One job with a directory of 40,000 codes. One piece in ten waits, one in 200 for audit."""
    job = mailroom.job(directory=Directory({f"{code:05}": "A place" for code in range(40_000)}))
    numbers = sa.select(sa.literal(1, sa.Integer).label("n")).cte(recursive=True)
    n = numbers.union_all(sa.select(numbers.c.n + 1).where(numbers.c.n < rows)).c.n
    waits, code = n % 10 == 0, sa.cast(10_000 + n % 29_989, sa.Text)
    row = {
        "job_id": sa.literal(job.id),
        "source": "tray-" + sa.cast(n // 500, sa.Text) + "/scan-" + sa.cast(n, sa.Text) + ".png",
        "page": sa.literal(1),
        "digest": n,
        "status": sa.case((waits, "review"), else_="accepted"),
        "reason": sa.case((waits, "low_margin")),
        "code": sa.case((~waits, code)),
        "bin": sa.case((~waits, sa.func.substr(code, 1, 3))),
        "guess": code,
        "runner_up": sa.literal("12845"),
        "margin": sa.cast(n % 1009, sa.Double) / 500,
        "created_at": now(),
        "updated_at": now(),
    }
    held = (pieces.c.status == "review") | (pieces.c.digest % 200 == 1)
    kind = sa.case((pieces.c.status == "review", "review"), else_="audit")
    fills = {
        pieces: (row, sa.select(*row.values())),
        review_items: (
            ["piece_id", "job_id", "kind"],
            sa.select(pieces.c.id, pieces.c.job_id, kind).where(held),
        ),
        piece_images: (
            ["piece_id", "content"],
            sa.select(review_items.c.piece_id, sa.literal(field_png())),
        ),
    }
    with mailroom.database.write() as connection:
        for table, (columns, query) in fills.items():
            connection.execute(table.insert().from_select(list(columns), query))
    if not mailroom.database.file:
        mailroom.sql("ANALYZE")  # As autovacuum would have, during so long a job.
        mailroom.sql("CHECKPOINT")
    os.sync()  # Writing the fill out must not fall into the measurement.


@contextmanager
def full_desk(bench, database):
    with bench.postsort(database) as postsort, Mailroom(postsort.database_url) as mailroom:
        fill(mailroom, max(bench.scaled(ROWS), 20_000))
        yield serve(postsort).link


@contextmanager
def timing(delays, name):
    start = time.perf_counter()
    yield
    delays[name].append(1000 * (time.perf_counter() - start))


def key_pieces(keyer, count, delays):
    """Make the requests that the page makes, for `count` pieces."""
    pace = random.Random(keyer.name)
    hand = keyer.claim(3)
    for _ in range(count):
        time.sleep(pace.uniform(0, 2 * SECONDS_A_PIECE))
        piece = hand.pop(0)["id"]
        with timing(delays, "check a typed code"):
            keyer.get(f"/api/pieces/{piece}/check?code=12345")
        with timing(delays, "save an answer"):
            reply = keyer.answer(piece, "12345")
        if reply["outcome"] == "disagrees":
            keyer.answer(piece, "12345", compared=True)
        with timing(delays, "claim a piece, with its image"):
            hand += keyer.claim(1, holding=[held["id"] for held in hand])
        with timing(delays, "count the queue"):
            keyer.get("/api/queue")


@contextmanager
def open_dashboard(link, delays):
    viewer, closed = Keyer(link, "dashboard"), threading.Event()
    with timing(delays, "first dashboard, until all is counted"):
        while "counting" in viewer.get("/api/figures")["html"]:
            time.sleep(0.05)

    def poll():
        while not closed.wait(1):
            with timing(delays, "dashboard"):
                viewer.get("/api/figures")

    with ThreadPoolExecutor(1) as thread:
        polling = thread.submit(poll)
        try:
            yield
        finally:
            closed.set()
        polling.result()


def report(bench, label, delays, target=None):
    slow = sorted(delays)[int(0.95 * len(delays))]
    figure = f"median {statistics.median(delays):6.1f} ms, 95th percentile {slow:6.1f} ms"
    bench.report(label, figure, target and f"under {target} ms", not target or slow < target)


def server(bench):
    """Eight keyers at ten times a person's pace, with the dashboard open"""
    for database in ("sqlite", "postgres"):
        keying, watching = defaultdict(list), defaultdict(list)
        with full_desk(bench, database) as link, open_dashboard(link, watching):
            keyers = [Keyer(link, f"desk {number}") for number in range(8)]
            with ThreadPoolExecutor(len(keyers)) as threads:
                count = bench.options.pieces
                for work in [threads.submit(key_pieces, one, count, keying) for one in keyers]:
                    work.result()
        for name, delays in keying.items():
            report(bench, f"{database}: {name}", delays, SERVER_TARGET_MS)
        for name, delays in watching.items():
            report(bench, f"{database}: {name}", delays)


def page(bench):
    """From a key to the next piece on screen, in headless Chromium"""
    with full_desk(bench, "sqlite") as link:
        report(bench, "next piece shown", time_keys(bench, link), PAGE_TARGET_MS)


def envelopes(bench):
    """The same with whole envelopes, which are composed, sorted and all sent to review"""
    with bench.postsort() as postsort:
        (postsort.cwd / "mail").mkdir()
        for name, scan, _ in sample_envelopes(bench.options.pieces + 3):
            Image.fromarray(scan).save(postsort.cwd / "mail" / name, quality=85)
        postsort.run("submit", "mail", "--min-margin", 1000, "--audit", 1)
        delays = time_keys(bench, serve(postsort).link)
    report(bench, "next envelope shown", delays, PAGE_TARGET_MS)


def time_keys(bench, link):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path())
        desk = KeyingPage(browser.new_page()).sign_in(link)
        desk.page.wait_for_selector("#piece")
        desk.page.evaluate(TIME_EACH_KEY)
        for _ in range(bench.options.pieces):
            desk.page.wait_for_timeout(1000 * SECONDS_A_PIECE)
            sound = desk.page.inner_text("#guess") and not desk.page.locator("#answer .bad").count()
            desk.types("\n" if sound else "s")
        return desk.page.evaluate("delays")


def search(bench):
    """A supervisor's search, until its page has arrived"""
    for database in ("sqlite", "postgres"):
        delays = defaultdict(list)
        with full_desk(bench, database) as link:
            supervisor = Keyer(link)
            for name, query in [*SEARCHES.items()] * 21:
                with timing(delays, name):
                    assert supervisor.request("GET", f"/search?{query}").status == 200
        for name, taken in delays.items():
            report(bench, f"{database}: {name}", taken, SEARCH_TARGET_MS)


PARTS = {"server": server, "page": page, "envelopes": envelopes, "search": search}

if __name__ == "__main__":
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--pieces", type=int, default=100, help="pieces that each keyer answers")
    Bench(parser.parse_args()).run(PARTS)
