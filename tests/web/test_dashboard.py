"""The dashboard's figures, and every page on a small screen."""

from playwright.sync_api import expect

from postsort.shared.store.tables import pieces, review_items
from tests.web.browser import keyed
from tests.web.client import add_person

LONG_NAME = "Sectional centre facility of the northern district, carrier routes 10 to 48"


def test_the_missort_card_agrees_with_its_counts_and_names_the_job_above_target(
    desk, site, mailroom
):
    bulk, trial = mailroom.job("bulk", audit=0.001), mailroom.job("trial", audit=1.0)
    mailroom.accepted(bulk, 190, audit=True)
    wrong = mailroom.accepted(trial, 10, audit=True)[:4]
    mailroom.change(review_items, waiting=False)
    mailroom.change(pieces, pieces.c.id.in_(wrong), status="reviewed", code="99999")
    mailroom.accepted(bulk, 7, audit=True)
    desk.sign_in(site.link).page.get_by_role("link", name="Dashboard").click()
    expect(desk.page.locator("#missorts .figure")).to_have_text("2% Above target")
    desk.reads("#missorts", "4 wrong of 200 audited")
    expect(desk.page.locator("#missorts a")).to_have_text([f"job {trial.id} · trial"])
    column = desk.page.locator(".jobs th").all_inner_texts().index("To audit")
    expect(desk.page.locator(f".jobs td:nth-child({column + 1})")).to_have_text(["0", "7"])


def test_a_refresh_keeps_the_tables_scroll_and_bin_names_are_whole(new_desk, site, mailroom):
    job = [mailroom.job(f"tray {number}") for number in range(15)][-1]
    mailroom.accepted(job, bin=LONG_NAME)
    desk = new_desk(viewport={"width": 600, "height": 800}).sign_in(site.link)
    desk.page.get_by_role("link", name="Dashboard").click()
    table, name = desk.page.locator(".jobs"), desk.page.locator("#bins bdi")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    table.evaluate("table => table.scrollTo(120, 90)")
    mailroom.accepted(job, 4)
    desk.reads("#accepted", "5 of 5")
    assert table.evaluate("table => [table.scrollLeft, table.scrollTop]") == [120, 90]


def test_on_a_phone_no_page_overflows_and_an_audit_is_settled_by_a_tap(new_desk, site, mailroom):
    job = mailroom.job(LONG_NAME)
    taken, kept = mailroom.accepted(job, 2, "97531", audit=True, bin=LONG_NAME)
    [piece] = mailroom.waiting(job, source="scan" * 40, reason="no_address")
    desk = new_desk(viewport={"width": 340, "height": 700}, has_touch=True)
    desk.opens(add_person(mailroom, site, LONG_NAME[:59], "supervisor"))
    address = desk.page.url
    for audit, reading in ((taken, "#left"), (kept, "#right")):
        desk.sees(audit)
        desk.types("97581\n")
        desk.reads("#left", "97581")
        desk.sees(audit)
        desk.page.tap(reading)
    desk.shows(piece)
    desk.is_saved()
    assert mailroom.row(taken) == keyed("97581", keyer=LONG_NAME[:59])
    assert mailroom.row(kept)[:2] == ("accepted", "97531")
    for path, last in {
        "": "#source",
        "dashboard": "#bins",
        "search": "#found",
        f"pieces/{piece}": "#file",
        "people": "table",
    }.items():
        desk.opens(address + path).page.wait_for_selector(last)
        assert desk.page.evaluate("document.documentElement.scrollWidth") == 340, path
