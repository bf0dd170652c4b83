"""`results` and `bins` on both databases, over rows that are put there directly."""

import csv
import io
import json
import os
from contextlib import closing
from datetime import UTC, datetime

import openpyxl
import pytest

from postsort.shared.reading.rules import Rules
from postsort.shared.store.database import open_database
from postsort.shared.store.jobs.records import Recipe, create_job
from postsort.shared.store.tables import batches, pieces

RECIPE = Recipe(Rules(), "abc", "combined", None, None, 0, 0.1, 0.1, 0.001, 0.005)
ROWS = [
    ("100%.png", "rejected", None, None, None),
    ("=1+1.png", "review", None, None, 0.05),
    ("A_B/3.png", "reviewed", "100011234", "100", 0.1),
    ("a_b/1.png", "accepted", "00501", "005", 0.9),
    ("axb/2.png", "accepted", "00544", "005", 0.8),
    ("broken.png", "failed", None, None, None),
    ("insisted.png", "reviewed", "99999", None, 0.2),
]


@pytest.fixture
def filled(local, database_url):
    """Job 1 has 60 accepted pieces; job 2, `tray`, has ROWS and four pieces not read yet."""
    bulk = [(f"bulk/{number}.png", "accepted", "20002", "200", 0.7) for number in range(60)]
    with closing(open_database(database_url, create=True)) as database, database.write() as db:
        for name, rows, day in ((None, bulk, 1), ("tray", ROWS, 2)):
            job = create_job(db, f"/mail/{day}", RECIPE, {}, name=name)
            moment = datetime(2025, 1, day, 9, 30, tzinfo=UTC)
            shared = {"job_id": job.id, "page": 1, "digest": 1}
            shared |= {"created_at": moment, "updated_at": moment}
            names = ("source", "status", "code", "bin", "margin")
            db.execute(pieces.insert(), [dict(zip(names, r, strict=True)) | shared for r in rows])
        db.execute(batches.insert().values(job_id=2, key="k", state="waiting", pieces=4, bytes=9))
    return local


def as_json(postsort, *arguments):
    return json.loads(postsort.run(*arguments, "--format", "json").stdout)


def test_every_export_has_all_rows_with_the_columns_of_the_view(filled):
    columns = list(filled.rows()[0])
    rows = as_json(filled, "results")
    assert ([list(row) for row in rows], rows[63]["code"]) == ([columns] * 67, "00501")
    assert rows[60]["updated_at"] == "2025-01-02T09:30:00.000000Z"

    lines = list(csv.reader(io.StringIO(filled.run("results", "--format", "csv").stdout)))
    assert (lines[0], len(lines), lines[62][2]) == (columns, 68, "'=1+1.png")

    filled.run("results", "--out", "all.xlsx")
    cells = list(openpyxl.load_workbook(filled.cwd / "all.xlsx").active.values)
    assert (list(cells[0]), len(cells), cells[62][2]) == (columns, 68, "=1+1.png")
    assert cells[64][columns.index("code")] == "00501"


def test_the_table_shows_the_latest_rows_and_says_that_there_are_more(filled):
    shown = filled.run("results")
    assert len(shown.stdout.splitlines()) == 51
    assert "insisted.png" in shown.stdout
    assert "The latest 50 of 67 rows" in shown.stderr


def test_each_filter_gives_the_rows_that_match(filled):
    for arguments, expected in {
        ("--job", "tray", "--status", "accepted"): [3, 4],
        ("--status", "failed", "--status", "rejected"): [0, 5],
        ("--code", "10001-1234"): [2],
        ("--bin", "005"): [3, 4],
        ("--source", "a_b"): [3],
        ("--source", "100%"): [0],
        ("--source", "%"): [],
        ("--max-margin", "0.1"): [1, 2],
        ("--since", "2025-01-02T10:30+01:00"): range(7),
        ("--since", "2025-01-02 09:31"): [],
        ("--code", "00501", "--code", "99999"): [3, 6],
        ("--bin", "100", "--bin", "005"): [2, 3, 4],
        ("--source", "b", "--source", "ax", "--job", "2"): [4, 5],
        ("--job", "2", "--until", "2025-01-02T09:30"): [],
        ("--since", "2025-01-02", "--until", "2025-01-02"): range(7),
    }.items():
        sources = [row["source"] for row in as_json(filled, "results", *arguments)]
        assert sources == [ROWS[index][0] for index in expected], arguments


def test_results_takes_every_job_that_is_named(filled):
    rows = as_json(filled, "results", "--job", "tray", "--job", "1")
    assert [row["job"] for row in rows] == [1] * 60 + [2] * 7


def test_the_manifest_adds_up_to_the_pieces_submitted(filled):
    lines = [tuple(line.values()) for line in as_json(filled, "bins")]
    assert lines == [
        ("005", "bin", 2),
        ("100", "bin", 1),
        ("(waiting for review)", "waiting", 1),
        ("(rejected)", "rejected", 1),
        ("(failed)", "failed", 1),
        ("(not in the plan)", "not_in_plan", 1),
        ("(not read yet)", "unread", 4),
    ]
    assert as_json(filled, "bins", "1")[0] == {"bin": "200", "kind": "bin", "count": 60}


def test_the_manifest_under_another_plan_changes_no_row(filled):
    (filled.cwd / "plan.csv").write_text("00501,bin 10\n10001,bin 2\n9*,bin 2\n")
    before = filled.rows()
    counts = {line["bin"]: line["count"] for line in as_json(filled, "bins", "--plan", "plan.csv")}
    assert list(counts.items())[:2] == [("bin 2", 2), ("bin 10", 1)]
    assert (counts["(not in the plan)"], sum(counts.values())) == (1, 11)
    assert filled.rows() == before


def test_another_plan_also_bins_the_pieces_that_the_jobs_own_plan_lacked(local, mailroom):
    job = mailroom.job()
    mailroom.waiting(job, 3, reason="not_in_plan", guess="99950")
    mailroom.waiting(job, 2, reason="not_in_plan", guess="55555")
    mailroom.waiting(job, 1, guess="99950")
    mailroom.waiting(job, 1, reason="not_in_plan", guess="99950", status="rejected")
    (local.cwd / "plan.csv").write_text("999,Alaska\n")
    counts = {line["bin"]: line["count"] for line in as_json(local, "bins", "--plan", "plan.csv")}
    assert counts == {"Alaska": 3, "(waiting for review)": 3, "(rejected)": 1, "(failed)": 0}
    assert as_json(local, "bins")[0]["count"] == 6


@pytest.mark.parametrize("format_name", ["json", "xlsx"])
def test_an_export_ends_quietly_when_its_reader_has_left(filled, format_name):
    def leave():
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, 1)

    assert filled.run("results", "--format", format_name, status=1, preexec_fn=leave).stderr == ""


def test_an_export_never_replaces_the_database(postsort, sqlite_url):
    open_database(sqlite_url, create=True).close()
    assert "would overwrite" in postsort.run("results", "--out", "postsort.db", status=2).stderr
    assert postsort.rows() == []


@pytest.mark.parametrize("command", ["results", "bins", "picklist", "report"])
def test_asking_where_there_is_no_database_creates_nothing(postsort, command):
    assert "no postsort database" in postsort.run(command, "--out", "a.csv", status=1).stderr
    assert list(postsort.cwd.iterdir()) == []


@pytest.mark.parametrize(
    ("option", "rule"),
    [("--since", "takes a date"), ("--until", "takes a date"), ("--code", "digits")],
)
def test_a_filter_that_makes_no_sense_is_refused(postsort, option, rule):
    assert rule in postsort.run("results", option, "soon", status=2).stderr
