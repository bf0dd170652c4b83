"""`report` on both databases."""

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest

from postsort.shared.store.jobs.records import load_job
from postsort.shared.store.reports import piece_counts
from postsort.shared.store.reports.keyer_report import report_by_keyer
from postsort.shared.store.reports.periods import Period
from postsort.shared.store.reports.picklist import Picklist
from postsort.shared.store.reports.report import report_by_tray
from postsort.shared.store.tables import batches, decisions, pieces
from tests.exports.test_commands import as_json
from tests.support.desks import StoreDesk

NINE = datetime(2025, 3, 8, 9, tzinfo=UTC)
COUNTS = ("pieces", "accepted", "keyed", "rejected", "failed", "waiting", "audited", "missorted")


def counts(lines, *headings):
    return [tuple(line[column] for column in (*headings, *COUNTS)) for line in lines]


@pytest.fixture
def shift(mailroom):
    """Job 1 has a piece of each status and four audits, of which one waits. Job 2 is untouched."""
    job, desk = mailroom.job("acme"), StoreDesk(mailroom, "desk")
    right, longer, wrong, _ = mailroom.accepted(job, 4, audit=True)
    keyed, rejected, _ = mailroom.waiting(job, 3)
    mailroom.failed(job)
    for piece, code in {right: "12345", keyed: "12845", rejected: None}.items():
        desk.answer(piece, code)
    desk.correct(longer, "123456789")
    desk.correct(wrong, "99950")
    mailroom.accepted(mailroom.job("other"), 2)


def test_the_totals_agree_with_results_and_bins(local, mailroom, shift):
    by_job = as_json(local, "report")
    assert counts(by_job, "job", "name") == [
        (1, "acme", 8, 2, 3, 1, 1, 1, 3, 1),
        (2, "other", 2, 2, 0, 0, 0, 0, 0, 0),
    ]
    rates = [(line["accepted_percent"], line["missorted_percent"]) for line in by_job]
    assert rates == [(25, 33.33), (100, None)]
    assert sum(line["pieces"] for line in by_job) == len(local.rows())
    assert sum(line["count"] for line in as_json(local, "bins", "acme")) == 8
    assert counts(as_json(local, "report", "--by", "tray")) == counts(by_job)
    assert counts(as_json(local, "report", "--by", "day", "--job", "1")) == counts(by_job)[:1]

    with mailroom.database.write() as connection:
        unread = {"job_id": 2, "key": "k", "state": "waiting", "pieces": 4, "bytes": 9}
        connection.execute(batches.insert(), [unread | {"redo": redo} for redo in (False, True)])
    shown = local.run("report", "--job", "other", "--job", "1", "--job", "acme")
    assert " ".join(shown.stdout.splitlines()[-1].split()) == "total 10 4 3 1 1 1 3 1 40.00 33.33"
    assert "not read yet, and so not counted: 4." in shown.stderr


def test_days_are_local_and_a_piece_stays_on_the_day_when_it_was_read(local, mailroom):
    """New York's clocks went forward on 9 March 2025, so that day had 23 hours."""
    job = mailroom.job()
    for time in ("03-09T04:59:59.9", "03-09T05:00", "03-10T03:59", "03-10T04:00"):
        [piece] = mailroom.accepted(job)
        read_at = datetime.fromisoformat(f"2025-{time}Z")
        mailroom.change(pieces, pieces.c.id == piece, created_at=read_at)

    def days(zone, *options):
        shown = local.run("report", "--by", "day", "--format", "json", *options, env={"TZ": zone})
        return {line["day"]: line["pieces"] for line in json.loads(shown.stdout)}

    new_york = "EST5EDT,M3.2.0,M11.1.0"
    assert days(new_york) == {"2025-03-08": 1, "2025-03-09": 2, "2025-03-10": 1}
    assert days(new_york, "--since", "2025-03-09", "--until", "2025-03-09") == {"2025-03-09": 2}
    assert days("<+0545>-5:45", "--until", "2025-03-10T09:45") == {"2025-03-09": 2, "2025-03-10": 1}


def test_the_trays_are_those_of_the_pick_list(mailroom, monkeypatch):
    monkeypatch.setattr(piece_counts, "_IDS_A_QUERY", 17)
    chance, jobs = random.Random(0), [mailroom.job("one"), mailroom.job("two")]
    for number in range(150):
        folders = chance.choices(["a", "a b", "t2", "t10", r"\x5cx;"], k=chance.randrange(3))
        source = "/".join([*folders, chance.choice(["a.tif", "b.tif", f"{number}.png"])])
        page = chance.randint(1, 3) if source.endswith("tif") else 1
        add = chance.choice([mailroom.accepted, mailroom.waiting])
        add(chance.choice(jobs), source=source, page=page)
    mailroom.change(pieces, pieces.c.id <= 60, created_at=NINE)

    with mailroom.database.read() as connection:
        listed = [
            (job.id, *line)
            for job in jobs
            for line in Picklist(connection, load_job(connection, job.id))
        ]
        for job_ids, period, ids in (
            ([], Period(), range(1, 151)),
            ([2], Period(until=NINE + timedelta(days=1)), range(1, 61)),
        ):
            expected = Counter(
                (job, tray, "waiting" if status == "review" else status)
                for job, tray, _, piece, status, *_ in listed
                if piece in ids and job in (job_ids or [1, 2])
            )
            lines = report_by_tray(connection, job_ids, period).lines
            found = {(*tray, c): line[c] for tray, line in lines for c in ("accepted", "waiting")}
            assert +Counter(found) == expected
            assert all(line["pieces"] for _, line in lines)


def test_a_keyers_pieces_pace_and_changed_answers(local, mailroom):
    job, quick, boss = mailroom.job(), StoreDesk(mailroom, "quick"), StoreDesk(mailroom, "Boss")
    ids = mailroom.waiting(job, 8)
    for piece in ids[:6]:
        quick.answer(piece, "12345")
    quick.answer(ids[6], None)
    quick.answer(mailroom.accepted(job, audit=True)[0], "12345")
    # The answers are four seconds apart, but for a break before the sixth.
    for number in range(1, 9):
        moment = NINE + timedelta(seconds=4 * number + 600 * (number >= 6))
        mailroom.change(decisions, decisions.c.id == number, decided_at=moment)
    quick.answer(ids[7], "12845", key="slip")
    quick.undo("slip")
    boss.correct(ids[0], "99950")
    boss.correct(ids[1], "123456789")
    boss.correct(ids[6], "12345")
    mailroom.blank(mailroom.job("blanks"), 3)
    boss.reject_blanks("all")

    lines = as_json(local, "report", "--by", "keyer")
    assert list(lines[0]) == [
        *("keyer", "pieces", "keyed", "rejected", "agreed"),
        *("changed", "per_hour", "changed_percent"),
    ]
    assert [tuple(line.values()) for line in lines] == [
        ("Boss", 6, 3, 3, 0, 0, None, 0),
        ("quick", 8, 6, 1, 1, 2, 900, 25),
    ]
    with mailroom.database.read() as connection:
        assert report_by_keyer(connection, [2], Period()).total["pieces"] == 3
        early = Period(NINE, NINE + timedelta(minutes=5))
        assert report_by_keyer(connection, [], early).total["pieces"] == 5


def test_only_the_formats_for_people_have_a_total(local, mailroom):
    assert local.run("report", "--format", "json").stdout == "[]\n"
    mailroom.accepted(mailroom.job("=<b>"), 3)
    assert local.run("report", "--format", "csv").stdout.splitlines()[1:] == [
        "1,'=<b>,3,3,0,0,0,0,0,0,100.0,"
    ]
    for name in ("bill.xlsx", "bill.html"):
        local.run("report", "--out", name)
    _, line = openpyxl.load_workbook(local.cwd / "bill.xlsx").active.values
    assert line[:4] == (1, "=<b>", 3, 3)
    page = (local.cwd / "bill.html").read_text()
    assert ("=&lt;b&gt;" in page, "<b>" in page, "total" in page) == (True, False, True)


def test_a_period_that_ends_before_it_begins_is_refused(postsort):
    refusal = postsort.run("report", "--since", "1h", "--until", "2h", status=2)
    assert "--until 2h is earlier than --since 1h" in refusal.stderr
