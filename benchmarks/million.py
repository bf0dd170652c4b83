"""Reports, exports, pick lists and events on a database of a million rows (at full size).

`python -m benchmarks.review_latency search` times the review page's search at that size.
"""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from benchmarks.bench import check_rows, parser_for, timed
from benchmarks.commands import Stopwatch
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.piece_writes import Row, insert_pieces
from postsort.shared.store.tables import REVISION, decisions, pieces, review_items
from tests.support.mailroom import Mailroom

ROWS = 1_000_000
LETTERS_A_TRAY = 400
ROWS_A_BATCH = 4000
REPORT_SECONDS = 2
FLAT_MEGABYTES = 100
"""The command starts at about half of this, and the rows alone would take ten times as much."""


def rows_of(names, chance):
    """Of a hundred pieces, five wait and five were keyed."""
    for source, page in names:
        code = f"{chance.randrange(100_000):05}"
        reading = {"guess": code, "runner_up": code[::-1], "found_by": "field"}
        reading |= {"residual": chance.random(), "margin": chance.random()}
        status = chance.choices(["accepted", "review", "reviewed"], cum_weights=[90, 95, 100])[0]
        if status != "review":
            reading |= {"code": code, "bin": code[:3]}
        if status != "accepted":
            reading |= {"reason": "low_margin", "detail": f"it may be {code[::-1]}"}
        yield Row(source, page, chance.getrandbits(62), status, **reading)


def fill(mailroom, count):
    """Job 1 has four fifths of the rows in subfolders, and job 2 the rest as pages of TIFFs."""
    chance = random.Random(0)
    trays = [divmod(number, LETTERS_A_TRAY) for number in range(count)]
    split = count * 4 // 5
    jobs = {
        "folders": sorted((f"tray{tray}/scan{at + 1}.png", 1) for tray, at in trays[:split]),
        "documents": sorted((f"tray{tray}.tif", at + 1) for tray, at in trays[split:]),
    }
    for name, names in jobs.items():
        job = mailroom.job(name)
        with mailroom.database.write() as connection:
            for start in range(0, len(names), ROWS_A_BATCH):
                batch = list(rows_of(names[start : start + ROWS_A_BATCH], chance))
                insert_pieces(connection, job.id, batch)
    with mailroom.database.write() as connection:
        add_keying(connection)
    if not mailroom.database.file:
        mailroom.sql("ANALYZE")  # As autovacuum does within a minute.


def add_keying(connection):
    """The queue, with one accepted piece in 200 audited, and eight keyers' answers."""
    query = sa.select(*pieces.c["id", "job_id", "status", "code"])
    queued = connection.execute(
        query.where((pieces.c.status != "accepted") | (pieces.c.id % 200 == 0))
    )
    items, answers = [], []
    for piece, job, status, code in queued.all():
        kind, action = ("audit", "agreed") if status == "accepted" else ("review", "keyed")
        items.append((piece, job, kind, status == "review"))
        if status != "review":
            answer = {"piece_id": piece, "request": str(piece), "action": action, "code": code}
            answer |= {"keyer": f"keyer {len(answers) % 8}", "before_status": status}
            answers.append(answer | {"was_waiting": True})
    insert_rows(connection, review_items, ("piece_id", "job_id", "kind", "waiting"), items, {})
    now = datetime.now(UTC)
    for age, answer in enumerate(reversed(answers)):
        answer["decided_at"] = now - timedelta(seconds=age / 2)
    connection.execute(decisions.insert(), answers)


def release_seconds(bench, postsort, words):
    """Release 0.1.0 reads the same view, and needs only to find its own number for the schema."""
    postsort.sql("UPDATE alembic_version SET version_num = '0001'")
    seconds = timed(postsort, *words.split(), program=bench.options.release.absolute())
    postsort.sql("UPDATE alembic_version SET version_num = :number", number=REVISION)
    bench.seconds(f"release 0.1.0: {words}", seconds)
    return seconds


def measure(bench, database):
    with bench.postsort(database) as postsort:
        with Mailroom(postsort.database_url) as mailroom:
            fill(mailroom, bench.scaled(ROWS))
        check_rows(postsort, bench.scaled(ROWS))

        def run(words, under=None):
            bench.command(words, postsort, *words.split(), under=under, megabytes=FLAT_MEGABYTES)

        for by in ("job", "tray", "keyer", "day", "tray --job 1 --since 1d"):
            run(f"report --by {by}", under=REPORT_SECONDS)
        for words in (f"results --out all.{to}" for to in ("csv", "json", "xlsx")):
            before = bench.options.release and release_seconds(bench, postsort, words)
            run(words, under=before and round(2 * before, 1))
        for options in ("--out list.csv", "--out list.html", "--bin 100"):
            run(f"picklist 1 {options}")
        run("events")


def sqlite(bench):
    """On SQLite"""
    measure(bench, "sqlite")


def postgres(bench):
    """On Postgres"""
    measure(bench, "postgres")


PARTS = {part.__name__: part for part in (sqlite, postgres)}

if __name__ == "__main__":
    parser = parser_for(__doc__, PARTS)
    parser.add_argument(
        "--release",
        type=Path,
        metavar="PROGRAM",
        help="the `postsort` of release 0.1.0; an export may then take twice as long as its own",
    )
    Stopwatch(parser.parse_args()).run(PARTS)
