"""`picklist`, and the feed order that it shares with `results` and the keyers."""

import csv
import io
import random
import re

import openpyxl
import pypdfium2
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from postsort.shared.statuses import Status
from postsort.shared.store.piece_writes import Row, insert_pieces
from postsort.shared.store.tables import jobs
from tests.exports.test_commands import as_json
from tests.support.desks import StoreDesk
from tests.support.mailroom import Mailroom

MARKUP = "<img src=x onerror=alert(1)>"


def sorted_to(bin_name, source, page=1, digest=1):
    return Row(source, page, digest, Status.ACCEPTED, code="00501", bin=bin_name)


LETTERS = [
    (".", 1, sorted_to("North", "a.png")),
    ("stack.tif", 1, sorted_to("South", "stack.tif")),
    ("stack.tif", 2, Row("stack.tif", 2, 1, Status.FAILED)),
    ("stack.tif", 3, sorted_to("North", "stack.tif", 10)),
    ("tray2", 1, Row("tray2/scan2.png", 1, 1, Status.REVIEW)),
    ("tray2", 2, Row("tray2/scan19.png", 1, 1, Status.REJECTED)),
    ("tray2", 3, sorted_to("North", "tray2/scan20.png")),
    ("tray2", 4, Row("tray2/scan190.png", 1, 1, Status.REVIEWED, code="99999")),
    ("tray10", 1, sorted_to("South", "tray10/scan1.png")),
    (".", 2, sorted_to("North", "z.png")),
]
"""Tray, position and row, in feed order."""


def add_job(mailroom, rows, name="monday"):
    job = mailroom.job(name)
    with mailroom.database.write() as connection:
        insert_pieces(connection, job.id, random.Random(0).sample(rows, len(rows)))


@pytest.fixture
def filled(local, mailroom):
    add_job(mailroom, [sorted_to("East", "other.png")], "earlier")
    add_job(mailroom, [row for _, _, row in LETTERS])
    return local


def test_each_letter_keeps_its_place_in_its_tray(filled):
    lines = as_json(filled, "picklist")
    assert [(n["tray"], n["position"], n["source"], n["page"], n["bin"]) for n in lines] == [
        (tray, position, row.source, row.page, row.bin) for tray, position, row in LETTERS
    ]
    notes = ["failed to scan", "waiting for review", "rejected as unreadable", "not in the plan"]
    assert [line["note"] for line in lines if not line["bin"]] == notes
    ids = [line["id"] for line in lines]
    assert [row["id"] for row in as_json(filled, "results")] == [1, *ids] != sorted([1, *ids])

    text = filled.run("picklist", "--format", "csv").stdout
    assert [int(line["id"]) for line in csv.DictReader(io.StringIO(text))] == ids
    assert [int(n.split()[2]) for n in filled.run("picklist").stdout.splitlines()[1:]] == ids
    filled.run("picklist", "monday", "--out", "list.xlsx")
    cells = list(openpyxl.load_workbook(filled.cwd / "list.xlsx").active.values)
    assert cells[1:] == [tuple(line.values()) for line in lines]


def test_what_to_pull_for_a_bin_has_its_position_in_the_full_tray(filled):
    shown = filled.run("picklist", "--bin", "North", "--format", "csv")
    places = [line.split(",")[:2] for line in shown.stdout.splitlines()[1:]]
    assert places == [[".", "1"], ["stack.tif", "3"], ["tray2", "3"], [".", "2"]]
    assert "wait for review, and may yet belong here: 1." in shown.stderr
    assert len(as_json(filled, "picklist", "--bin", "North", "--bin", "South")) == 6
    assert "`postsort bins 2` lists its bins" in filled.run("picklist", "--bin", "north").stderr


def test_the_list_warns_where_its_positions_may_be_wrong(local, mailroom):
    add_job(mailroom, [sorted_to("North", "scan.png", digest=digest) for digest in (1, 2)])
    mailroom.change(jobs, listed=False)
    shown = local.run("picklist", "--format", "html")
    for text in (shown.stdout, shown.stderr):
        assert text.count("The job is not finished") == text.count("of an earlier one: 1.") == 1


def test_keyers_get_a_submitted_job_in_feed_order(local, mailroom):
    names = ["t2/scan2.png", "t2/scan19.png", "t2/scan20.png", "t2/scan190.png", "t10/scan1.png"]
    # The later tray is read first, so the ids are not in feed order.
    for tray in (names[4:], names[:4]):
        for path in (local.cwd / "mail" / name for name in tray):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (300, 80), 255).save(path)
        local.run("submit", "mail")
    ids = {row["source"]: row["id"] for row in local.rows()}
    assert ids["t10/scan1.png"] == 1
    for desk, options in (("any", {}), ("one job", {"job_id": 1})):
        keyer = StoreDesk(mailroom, desk)
        assert [*keyer.claim(2, **options), *keyer.claim(3, **options)] == [ids[n] for n in names]
        keyer.sign_out()


def test_the_printed_list_fits_a4_and_letter_and_ends_with_labels(postsort, sqlite_url, chromium):
    bins = [*(f"Bin {number}" for number in range(1, 11)), MARKUP, "Wilkes-Barre " * 6 + "East"]
    rows = [row._replace(bin=row.bin and "Bin 1") for _, _, row in LETTERS]
    rows += [sorted_to(bins[n % 12], f"wide/{'long' * 9 * (n == 5)}{n}.png") for n in range(120)]
    with Mailroom(sqlite_url) as mailroom:
        add_job(mailroom, rows)
    postsort.run("picklist", "--out", "list.html")
    postsort.run("report", "--by", "tray", "--out", "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 688, "height": 900})  # A4 between its margins.
        for name in ("report.html", "list.html"):
            page.goto((postsort.cwd / name).as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= 688
        assert page.locator("img").count() == 0
        labels = [text.split("\n\n") for text in page.locator(".label").all_inner_texts()]
        printed = [page.pdf(format=paper) for paper in ("A4", "Letter")]

    assert [label[0] for label in labels] == [MARKUP, *bins[:10], bins[11]]
    assert [label[1] for label in labels[:3]] == ["10 pieces", "16 pieces", "10 pieces"]
    assert labels[0][2] == "Job 1 · monday" and re.fullmatch(r"\d{4}-\d\d-\d\d", labels[0][3])
    for document in printed:
        sheets = [
            sheet.get_textpage().get_text_range() for sheet in pypdfium2.PdfDocument(document)
        ]
        assert [sheet.count("monday") for sheet in sheets[-2:]] == [10, 2]
        assert all("Tray wide" in sheet and "Position" in sheet for sheet in sheets[1:4])
        assert sum(sheet.count("00501") for sheet in sheets) == 126
        assert sheets[0].count("Set aside") == 4 and "Tray wide" not in sheets[0]
