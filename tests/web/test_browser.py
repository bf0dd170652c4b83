"""Keying in headless Chromium."""

import base64
import io
import json
from typing import get_args

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from postsort.shared.reading.readings import Reason
from postsort.shared.sample import compose_code
from postsort.shared.store.tables import review_items
from tests.support.desks import digest_of
from tests.support.mailroom import as_png
from tests.support.waiting import wait_until
from tests.web.browser import MARKUP, WAITING, KeyingPage, keyed
from tests.web.client import Keyer, serve
from tests.web.firefox import Firefox
from tests.web.proxy import HttpsProxy


def test_a_keyer_signs_in_and_clears_a_queue_by_keyboard_alone(desk, site, mailroom, lists):
    clear_a_queue(desk, site.link, mailroom, lists)
    origin = site.link.partition("/login")[0]
    assert all(url.startswith((origin, "data:")) for url in desk.requests)


def test_a_keyer_clears_a_queue_in_firefox(server, sqlite_mailroom, lists):
    with Firefox() as firefox:
        clear_a_queue(firefox, server.link, sqlite_mailroom, lists)


def test_a_keyer_clears_a_queue_behind_the_manuals_https_proxy(
    new_desk, postsort, sqlite_mailroom, lists
):
    with HttpsProxy() as proxy:
        link = serve(postsort, "--url", proxy.url, port=proxy.upstream_port).link
        desk = new_desk(ignore_https_errors=True)
        clear_a_queue(desk, link, sqlite_mailroom, lists)
        assert [cookie["secure"] for cookie in desk.page.context.cookies()] == [True]
        desk.page.get_by_role("button", name="Sign out").click()
        expect(desk.page).to_have_url(f"{proxy.url}/login")


def clear_a_queue(desk, link, mailroom, lists):
    job = mailroom.job(**lists)
    confirmed, retyped, second, skipped, unreadable, unlisted = mailroom.waiting(job, 6)
    blanks = mailroom.blank(job, 5)
    desk.sign_in(link).sees(confirmed)
    desk.reads("#piece", "Close call")
    desk.reads("#answer", "Schenectady, NY")
    desk.reads("#right", "12845")
    desk.reads("#guess mark", "3")
    desk.reads("#doubt:visible", "")
    desk.types("\n")
    desk.sees(retyped)
    desk.types("\n")
    desk.sees(second)
    desk.types("u")
    desk.sees(retyped)
    desk.types("rr12845-0001\n")
    desk.sees(second)
    desk.types("a")
    desk.sees(skipped)
    desk.types("s")
    desk.sees(unreadable)
    desk.types("x")
    desk.sees(unlisted)
    desk.types("55555\n")
    desk.reads("#notice", "press I to insist")
    desk.reads("#answer", "55555 is not in the directory")
    desk.types("\n")
    assert mailroom.row(unlisted) == WAITING
    desk.types("i")
    desk.sees(blanks[0])
    desk.types("b")
    desk.reads("dialog[open]", "Reject 5 blank pages")
    desk.looks()
    desk.types("\n")
    desk.reads("#empty:visible", "You skipped 1 piece")
    desk.types("\n")
    desk.sees(skipped)
    desk.types("12345\n")
    desk.is_clear()

    assert mailroom.row(confirmed) == mailroom.row(skipped) == keyed("12345", "Schenectady")
    assert mailroom.row(retyped) == keyed("128450001", "Glens Falls")
    assert mailroom.row(second) == keyed("12845", "Glens Falls")
    assert mailroom.row(unlisted) == keyed("55555", "Spare")
    assert {mailroom.row(n)[0] for n in [unreadable, *blanks]} == {"rejected"}
    assert mailroom.sql(
        "SELECT turned, undone_at IS NULL FROM decisions WHERE piece_id = :n ORDER BY id", n=retyped
    ) == [(0, False), (180, True)]
    desk.reads("#keyed", "6")


def test_enter_held_or_pressed_before_a_piece_shows_does_not_confirm_it(desk, site, mailroom):
    held, doubled, unseen = mailroom.waiting(mailroom.job(), 3)
    desk.sign_in(site.link).sees(held)
    for _ in range(3):
        desk.page.keyboard.down("Enter")
    desk.page.keyboard.up("Enter")
    desk.sees(doubled)
    # Three presses that wait their turn, as they do on a busy machine.
    desk.page.evaluate(
        "[1, 2, 3].map(() => new KeyboardEvent('keydown', {key: 'Enter', bubbles: true}))"
        ".forEach((press) => document.activeElement.dispatchEvent(press))"
    )
    desk.sees(unseen)
    desk.reads("#notice", "too soon after this piece showed")
    desk.is_saved()
    assert [mailroom.row(n) for n in (held, doubled, unseen)] == [keyed("12345")] * 2 + [WAITING]


def test_each_answer_of_a_fast_keyer_lands_on_its_own_piece(desk, site, mailroom):
    ids = mailroom.waiting(mailroom.job(), 15)
    typed = {piece: str(70000 + piece) for piece in ids[::3]}
    desk.sign_in(site.link)
    for piece in ids:
        # A typed code is taken at once, and Enter alone as soon as the piece can have been seen.
        (desk.shows if piece in typed else desk.sees)(piece)
        desk.types(typed.get(piece, "") + "\n")
    desk.is_clear()
    assert [mailroom.row(n) for n in ids] == [keyed(typed.get(n, "12345")) for n in ids]


def test_a_code_typed_again_while_the_server_is_slow_does_not_reach_the_next_piece(
    desk, site, mailroom
):
    job = mailroom.job()
    *answered, unseen = mailroom.waiting(job, 4)
    desk.sign_in(site.link).sees(answered[0])
    release = desk.holds_back("/api/claim")
    for piece in answered:
        desk.sees(piece)
        desk.types("\n")
    desk.types("12345\n")
    release()
    desk.sees(unseen)
    desk.reads("#notice", "You typed 12345 before a new piece showed")
    desk.is_saved()
    assert mailroom.row(unseen) == WAITING


def test_a_doubted_answer_that_comes_back_late_waits_behind_the_piece_on_screen(
    desk, site, mailroom, lists
):
    doubted, current = mailroom.waiting(mailroom.job(**lists), 2)
    desk.sign_in(site.link).sees(doubted)
    desk.holds_back("/check?*")
    release = desk.holds_back("/api/answer")
    desk.types("55555\n")
    desk.sees(current)
    desk.types("128")
    release()
    desk.is_saved()
    desk.types("45\n")
    desk.sees(doubted)
    desk.reads("#detail", "Not saved yet. 55555 is not in the directory.")
    desk.is_saved()
    assert [mailroom.row(doubted), mailroom.row(current)] == [
        WAITING,
        keyed("12845", "Glens Falls"),
    ]
    desk.types("i")
    desk.is_clear()
    assert mailroom.row(doubted) == keyed("55555", "Spare")


def test_an_audit_is_blind_until_it_disagrees_and_then_needs_a_choice(desk, site, mailroom):
    agreed, missorted, mistyped = mailroom.accepted(mailroom.job(), 3, "97531", audit=True)
    replies = []
    desk.page.on("response", lambda reply: "/api/" in reply.url and replies.append(reply))
    desk.sign_in(site.link).sees(agreed)
    assert "97531" not in desk.page.inner_text("body") + json.dumps([r.json() for r in replies])
    desk.types("\n")
    desk.reads("#notice", "Type the code")
    desk.types("97531\n")
    desk.sees(missorted)
    desk.types("97581\n")
    desk.reads("#right", "97531")
    desk.reads("#left", "97581")
    desk.sees(missorted)
    desk.types("\n")
    desk.reads("#notice", "Press K or M")
    assert mailroom.row(missorted)[0] == "accepted"
    desk.types("k")
    desk.sees(mistyped)
    desk.types("11111\n")
    desk.reads("#left", "11111")
    desk.sees(mistyped)
    desk.types("m")
    desk.is_clear()
    assert mailroom.row(missorted) == keyed("97581")
    assert mailroom.row(agreed) == mailroom.row(mistyped) == ("accepted", "97531", "975", None)


def test_an_unsaved_answer_says_so_and_outlives_the_page_and_the_server(
    desk, local, site, mailroom
):
    [piece] = mailroom.waiting(mailroom.job())
    desk.sign_in(site.link).sees(piece)
    address = desk.page.url
    site.kill()
    desk.types("\n")
    desk.reads("#unsaved", "1 answer unsaved")
    desk.reads("#recent", "Unsaved")
    later = KeyingPage(desk.page.context.new_page())
    desk.page.close()
    serve(local, port=address.rstrip("/").rpartition(":")[2])
    later.page.goto(address)
    later.reads("#recent", "Saved")
    assert mailroom.row(piece) == keyed("12345")


def test_a_keyer_who_was_away_is_told_that_their_answer_came_too_late(desk, site, mailroom):
    [piece] = mailroom.waiting(mailroom.job())
    desk.sign_in(site.link).sees(piece)
    mailroom.expire_claims()
    Keyer(site.link, "desk two").answer(piece, "54321", digest_of(mailroom, piece))
    desk.types("\n")
    desk.reads("#recent", "desk two has already answered it")
    desk.reads("#recent", "Not saved")
    assert mailroom.row(piece) == ("reviewed", "54321", "543", "desk two")


def test_a_keyer_keeps_to_one_job_and_leaving_frees_their_pieces(desk, site, mailroom):
    [urgent] = mailroom.waiting(mailroom.job("express", urgent=True))
    [ordinary] = mailroom.waiting(mailroom.job("bulk"))
    desk.sign_in(site.link).sees(urgent)
    desk.reads("#job", "bulk")
    desk.types("j")
    desk.page.keyboard.press("End")
    desk.types("\n")
    desk.sees(ordinary)
    held = "SELECT piece_id FROM review_items WHERE claimed_by IS NOT NULL"
    wait_until(lambda: mailroom.sql(held) == [(ordinary,)], "the other job's piece to be let go")
    desk.page.goto("about:blank")
    wait_until(lambda: mailroom.sql(held) == [], "the last piece to be let go")


def test_names_are_text_and_the_dashboard_follows_the_work(desk, site, mailroom):
    job = mailroom.job(MARKUP)
    [piece] = mailroom.waiting(job, source=f"{MARKUP}.png", detail=MARKUP)
    mailroom.accepted(job, 3, bin=MARKUP)
    desk.sign_in(site.link, MARKUP).sees(piece)
    for place in ("#source", "#detail", "#keyer", "#job"):
        desk.reads(place, MARKUP)
    desk.page.get_by_role("link", name="Dashboard").click()
    desk.reads("#accepted", "75%")
    desk.reads("#backlog", f"#{piece}")
    desk.reads("#reasons", "Close call")
    desk.reads(".margins", "threshold 0.5")
    mailroom.accepted(job, 4, "7")
    desk.reads("#accepted", "87.5%")
    desk.reads(".margins:has-text('4 single digits')", "threshold 0.2")
    desk.reads(".jobs", MARKUP)
    desk.reads("#bins", MARKUP)
    assert desk.page.locator("img").count() == 0


def test_a_small_code_on_a_large_page_is_shown_large(desk, site, mailroom):
    page, code = (
        np.full((1600, 1130), 255, np.uint8),
        compose_code("12345", np.random.default_rng(0)),
    )
    page[1200 : 1200 + code.shape[0], 700 : 700 + code.shape[1]] = code
    [piece] = mailroom.waiting(mailroom.job(), png=as_png(page))
    desk.sign_in(site.link).sees(piece)
    sheet, frame = (desk.page.locator(part).bounding_box() for part in ("#sheet", "#scan"))
    scale = sheet["height"] / 1600
    assert scale > 1.5
    rows, columns = np.nonzero(page < 128)
    for ink, start, size in ((columns, "x", "width"), (rows, "y", "height")):
        on_screen = sheet[start] + scale * ink
        assert frame[start] < on_screen.min() < on_screen.max() < frame[start] + frame[size]
    desk.types("z")
    assert desk.page.locator("#sheet").bounding_box() == desk.page.locator("#scan").bounding_box()


def test_an_envelope_is_shown_whole_and_upright_with_its_code_enlarged_beside_it(
    desk, site, mailroom
):
    job, sideways = mailroom.job(), as_png(np.full((1800, 800), 230, np.uint8))
    box = (0.6, 0.7, 0.72, 0.75)
    [piece] = mailroom.waiting(job, png=sideways, turn=90, item={"box": box}, reason="no_code")
    [audit] = mailroom.accepted(job, audit=True)
    mailroom.change(review_items, review_items.c.piece_id == audit, box=box)
    desk.sign_in(site.link).sees(piece)
    desk.reads("#detail", "Key the destination's code")
    whole, sheet, boxed, frame, enlarged = (
        desk.page.locator(part).bounding_box()
        for part in ("#scan", "#sheet", "#box", "#close-up .frame", "#close-up .sheet")
    )
    assert whole == sheet and whole["width"] == pytest.approx(2.25 * whole["height"], abs=2)
    assert boxed["x"] == pytest.approx(whole["x"] + 0.6 * whole["width"], abs=1)
    assert enlarged["width"] > 2 * whole["width"] and frame["x"] > whole["x"] + whole["width"]
    for start, size, shares in (("x", "width", box[::2]), ("y", "height", box[1::2])):
        for share in shares:
            assert 0 < enlarged[start] + share * enlarged[size] - frame[start] < frame[size]
    desk.types("x")
    desk.sees(audit)
    expect(desk.page.locator("#box:visible, #close-up:visible")).to_have_count(0)


def test_blank_pages_that_were_on_their_way_when_all_were_rejected_are_not_shown(
    desk, site, mailroom
):
    job = mailroom.job()
    [piece], blanks = mailroom.waiting(job), mailroom.blank(job, 4)
    desk.sign_in(site.link).sees(piece)
    release = desk.holds_back("/api/claim")
    with desk.page.expect_request("**/api/claim"):
        desk.types("\n")
    desk.types("b")
    desk.reads("dialog[open]", "Reject 4 blank pages")
    desk.looks()
    desk.types("\n")
    desk.reads("#recent", "Blank pages")
    release()
    desk.is_clear()
    assert {mailroom.row(n)[0] for n in blanks} == {"rejected"}


def test_an_enter_meant_for_the_blanks_dialog_never_confirms_the_piece_behind_it(
    desk, site, mailroom
):
    job = mailroom.job()
    [piece], [blank] = mailroom.waiting(job), mailroom.blank(job)
    desk.sign_in(site.link).sees(piece)
    release = desk.holds_back("/api/blanks/list")
    desk.types("b\n")
    release()
    desk.reads("dialog[open]", "Reject 1 blank page")
    desk.looks()
    desk.types("\n")
    desk.reads("#recent", "1 rejected")
    assert (mailroom.row(piece), mailroom.row(blank)[0]) == (WAITING, "rejected")
    desk.types("u")
    wait_until(lambda: mailroom.row(blank) == WAITING, "the blank page to come back")


def test_the_second_of_two_quick_keys_or_clicks_answers_nothing(desk, site, mailroom):
    first, second, third, fourth, unseen = mailroom.waiting(mailroom.job(), 5)
    desk.sign_in(site.link)
    for piece, keys in {first: "Enter Enter", second: "a Enter", third: "Enter x"}.items():
        desk.sees(piece)
        desk.presses(*keys.split(), gap_ms=200)
    desk.sees(fourth)
    desk.page.get_by_role("button", name="Confirm").dblclick(delay=200)
    desk.sees(unseen)
    desk.is_saved()
    codes = [mailroom.row(piece)[1] for piece in (first, second, third, fourth, unseen)]
    assert codes == ["12345", "12845", "12345", "12345", None]


def test_b_shows_faint_writing_first_and_rejects_only_what_it_showed(desk, site, mailroom):
    job, card = mailroom.job(), np.full((600, 900), 240, np.uint8)
    card[300:303, 100:800] = 222
    blanks = mailroom.blank(job, 3)
    [faint] = mailroom.waiting(job, png=as_png(card), reason="blank")
    desk.sign_in(site.link).sees(blanks[0])
    desk.types("b")
    desk.reads("dialog[open]", "Reject 4 blank pages")
    first = desk.page.locator("dialog img").first
    expect(first).to_have_attribute("alt", f"Piece {faint}")
    thumbnail = Image.open(io.BytesIO(base64.b64decode(first.get_attribute("src").split(",")[1])))
    assert thumbnail.getextrema()[0] < 100 and thumbnail.getpixel((5, 5)) == 255
    [later] = mailroom.blank(job)
    desk.page.keyboard.press("ArrowRight")
    desk.types(" ")
    desk.reads("dialog[open]", "Reject 3 blank pages")
    desk.looks()
    desk.types("\n")
    desk.reads("#recent", "3 rejected")
    assert [mailroom.row(n)[0] for n in (*blanks, faint, later)] == ["rejected"] * 3 + [
        "review"
    ] * 2


def test_b_goes_through_many_blank_pages_a_sheet_at_a_time(desk, site, mailroom):
    blanks = mailroom.blank(mailroom.job(), 50)
    desk.sign_in(site.link).sees(blanks[0])
    desk.types("b")
    for question in ("Reject 48 blank pages in all jobs? 2 more follow.", "Reject 2 blank pages"):
        desk.reads("dialog[open]", question)
        desk.looks()
        desk.types("\n")
    desk.is_clear()
    assert mailroom.sql("SELECT DISTINCT status FROM results") == [("rejected",)]


def test_a_large_scan_is_zoomed_and_moved_until_its_pixels_are_large(desk, site, mailroom):
    [piece] = mailroom.waiting(mailroom.job(), png=as_png(np.full((1500, 2000), 230, np.uint8)))
    desk.sign_in(site.link).shows(piece)
    sheet = desk.page.locator("#sheet").bounding_box
    widths = [sheet()["width"]]
    for key in ("z", "z", "Shift+Z", "z", "z"):
        desk.page.keyboard.press(key)
        widths.append(sheet()["width"])
    whole, first, second, back, _, closest = widths
    assert whole < first < second < closest and back == pytest.approx(first, abs=1)
    assert closest > 3 * 2000

    before = sheet()
    desk.page.keyboard.press("ArrowRight")
    assert sheet()["x"] < before["x"] - 100
    desk.types("r")
    desk.page.locator("#scan").hover()
    frame, before = desk.page.locator("#scan").bounding_box(), sheet()
    desk.page.mouse.down()
    desk.page.mouse.move(
        frame["x"] + frame["width"] / 2 + 40, frame["y"] + frame["height"] / 2 + 30
    )
    desk.page.mouse.up()
    assert (sheet()["x"] - before["x"], sheet()["y"] - before["y"]) == pytest.approx(
        (40, 30), abs=3
    )
    desk.page.mouse.wheel(0, 5000)
    expect(desk.page.locator("#zoomed")).to_be_hidden()


def test_advice_for_the_operator_is_kept_from_the_keyer(server, sqlite_mailroom):
    for reason in get_args(Reason):
        detail = "This is odd. Use --region to say where the code is."
        sqlite_mailroom.waiting(sqlite_mailroom.job(), reason=reason, detail=detail)
    keyer, shown = Keyer(server.link), []
    while pieces := keyer.claim(5, holding=[piece["id"] for piece in shown]):
        shown += pieces
    assert len(shown) == len(get_args(Reason))
    assert all(piece["detail"] and "region" not in piece["detail"] for piece in shown)
