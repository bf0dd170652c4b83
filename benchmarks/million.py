"""Exports, pick lists and reports on a database of a million rows (at full size)."""

import random
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from benchmarks.bench import check_rows, parser_for
from benchmarks.commands import Stopwatch
from postsort.shared.store.bulk import insert_rows
from postsort.shared.store.piece_writes import Row, insert_pieces
from postsort.shared.store.tables import decisions, pieces, review_items
from tests.support.mailroom import Mailroom

ROWS = 1_000_000
LETTERS_A_TRAY = 400
ROWS_A_BATCH = 4000
EXPORT_SECONDS = 10
"""Twice what an export took before it had an order."""
REPORT_SECONDS = 2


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


def measure(bench, database):
    with bench.postsort(database) as postsort:
        with Mailroom(postsort.database_url) as mailroom:
            fill(mailroom, bench.scaled(ROWS))
        check_rows(postsort, bench.scaled(ROWS))
        targets = {
            **{f"results --out all.{to}": EXPORT_SECONDS for to in ("csv", "json", "xlsx")},
            **{f"picklist 1 --out list.{to}": None for to in ("csv", "html")},
            "picklist 1 --bin 100": None,
            **{f"report --by {by}": REPORT_SECONDS for by in ("job", "tray", "keyer", "day")},
            "report --by tray --since 1d": REPORT_SECONDS,
        }
        for words, seconds in targets.items():
            bench.command(words, postsort, *words.split(), under=seconds)


def sqlite(bench):
    """On SQLite"""
    measure(bench, "sqlite")


def postgres(bench):
    """On Postgres"""
    measure(bench, "postgres")


PARTS = {part.__name__: part for part in (sqlite, postgres)}

if __name__ == "__main__":
    Stopwatch(parser_for(__doc__, PARTS).parse_args()).run(PARTS)
