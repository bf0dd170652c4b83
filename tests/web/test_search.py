"""Finding a piece, and what a supervisor sees and does on its page."""

import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from postsort.shared.intake.whereabouts import check_file
from postsort.shared.store.clock import now
from postsort.shared.store.tables import pieces
from tests.support.desks import StoreDesk
from tests.support.scans import write_blanks
from tests.support.waiting import wait_until
from tests.web.browser import MARKUP, WAITING, keyed
from tests.web.client import Keyer, serve


def found(supervisor, **fields):
    response = supervisor.request("GET", f"/search?{urlencode(fields)}")
    assert response.status == 200, response.text
    return [int(number) for number in re.findall(r'href="/pieces/(\d+)"', response.text)]


def test_each_field_finds_its_pieces_and_text_stays_text(site, mailroom):
    job, other = mailroom.job(), mailroom.job("express")
    [plain] = mailroom.accepted(job, code="00501", source="Tray_1/50%.png")
    [long] = mailroom.accepted(other, code="005011234", source="tray-1/a\\b.png", bin="It's West")
    waiting, answered = mailroom.waiting(job, 2)
    StoreDesk(mailroom, "one").answer(answered, "77777")
    old = now(-3 * 86_400)
    mailroom.change(pieces, pieces.c.id == plain, created_at=old, updated_at=old)
    mailroom.change(pieces, pieces.c.id == answered, created_at=old)
    [(today,)] = mailroom.sql("SELECT updated_at FROM pieces WHERE id = :id", id=waiting)
    supervisor = Keyer(site.link)
    for fields, expected in [
        ({}, [answered, waiting, long, plain]),
        ({"code": "00501"}, [long, plain]),
        ({"code": "00501-1234"}, [long]),
        ({"code": "12345"}, [waiting]),
        ({"bin": "It's West"}, [long]),
        ({"file": "TRAY"}, [long, plain]),
        ({"file": "y_1"}, [plain]),
        ({"file": "%"}, [plain]),
        ({"file": "\\"}, [long]),
        ({"job": "express"}, [long]),
        ({"job": job.id, "status": "accepted"}, [plain]),
        ({"keyer": "one"}, [answered]),
        ({"since": "1d"}, [answered, waiting, long]),
        ({"until": "1d"}, [answered, plain]),
        ({"since": "2d", "until": "1d"}, []),
        ({"code": "123", "until": str(today)[:10]}, [waiting]),
    ]:
        assert found(supervisor, **fields) == expected, fields
    for fault in ("code=x", "job=none", "status=x", "since=x", "bin=%00", "before=-1", "until=9"):
        assert supervisor.request("GET", f"/search?{fault}").status == 400, fault
    assert supervisor.request("GET", f"/pieces/{2**70}").status == 404


def test_pages_of_results_reach_every_match_however_far_back(site, mailroom):
    job = mailroom.job()
    ids = mailroom.accepted(job, 70)
    ids += [n for start in range(40) for n in mailroom.accepted(job, id=50_000 + start)]
    supervisor, seen = Keyer(site.link), []
    while page := found(supervisor, code="12345", **({"before": seen[-1]} if seen else {})):
        seen += page
    assert seen == ids[::-1]
    assert f"before={seen[49]}" in supervisor.request("GET", "/search").text


def test_a_supervisor_finds_corrects_and_erases_a_piece(desk, site, mailroom, lists):
    job = mailroom.job(MARKUP, **lists)
    [piece] = mailroom.waiting(job, source=f"{MARKUP}.png", detail=MARKUP)
    StoreDesk(mailroom, "one").answer(piece, "12845")
    page = desk.sign_in(site.link).page
    page.on("dialog", lambda question: question.accept())
    page.get_by_role("link", name="Search").click()
    expect(page.get_by_label("Code")).to_be_focused()
    desk.types("12845\n")
    page.wait_for_url("**code=12845**")
    desk.reads("#found", MARKUP)
    page.get_by_role("link", name=f"#{piece}").click()
    desk.reads("#reading", "12345 · Schenectady, NY")
    desk.reads("#decisions", "one")
    desk.reads("#file", "cannot see that folder")
    expect(page.locator("img")).to_have_count(1)

    page.get_by_label("Correct the code").fill("55555")
    desk.types("\n")
    desk.reads("[role=alert]", "not in the directory")
    assert mailroom.row(piece)[1] == "12845"
    page.get_by_role("button", name="Insist").click()
    desk.reads("#standing", "Spare")
    assert mailroom.row(piece) == keyed("55555", "Spare")
    page.get_by_role("button", name="Erase the image").click()
    desk.reads("#image", "erased")
    page.get_by_role("button", name="Unreadable").click()
    desk.reads("#standing", "rejected")
    assert mailroom.sql("SELECT * FROM piece_images") == []


def test_a_page_from_before_a_restore_changes_no_other_letter(server, sqlite_mailroom):
    [piece] = sqlite_mailroom.blank(sqlite_mailroom.job())
    supervisor = Keyer(server.link)
    for action in ("correct", "erase"):
        form = {"digest": "999", "code": "12345"}
        assert supervisor.submit_form(f"/pieces/{piece}/{action}", **form).status == 409
    supervisor.post("/api/blanks", {"desk": "d", "request": "r", "pieces": {piece: "999"}})
    assert sqlite_mailroom.row(piece) == WAITING
    assert sqlite_mailroom.sql("SELECT piece_id FROM piece_images") == [(piece,)]


def test_a_file_is_found_after_a_move_gave_it_another_name(postsort, tmp_path):
    [name] = write_blanks(tmp_path / "inbox", 1)
    (tmp_path / "sorted").mkdir()
    for taken in (name, name.replace(".", "-3.")):
        (tmp_path / "sorted" / taken).write_bytes(b"another letter")
    postsort.start("watch", "inbox", "--move-to", "sorted", env={"POSTSORT_SETTLE_SECONDS": 0.2})
    wait_until(lambda: not (tmp_path / "inbox" / name).exists(), "the file to be moved")
    wait_until(lambda: "sorted" in postsort.rows()[0]["path"], "the move to be recorded")
    [row] = postsort.rows()
    page = Keyer(serve(postsort).link).request("GET", f"/pieces/{row['id']}").text
    moved = tmp_path / "sorted" / name.replace(".", "-2.")
    assert re.findall(r"<p><bdi>(.*?)</bdi>", page) == [str(moved)] and "Now at" in page


def test_a_page_of_a_document_is_found_by_its_name_and_said_to_be(tmp_path):
    (tmp_path / "tray.pdf").write_bytes(b"%PDF")
    for name, state in {"tray.pdf": "named", "other.pdf": "gone", "away/a.pdf": "unseen"}.items():
        assert check_file(str(tmp_path / name), digest=-5).state == state
