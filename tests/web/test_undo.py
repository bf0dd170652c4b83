"""U takes back what the keyer last did, wherever they did it."""

import random

from playwright.sync_api import expect

from tests.support.waiting import wait_until
from tests.web.browser import WAITING, keyed


def test_u_goes_back_through_answers_from_before_a_reload_and_from_another_tab(
    desk, site, mailroom
):
    first, second = mailroom.waiting(mailroom.job(), 2)
    desk.sign_in(site.link).sees(first)
    desk.types("\n")
    desk.sees(second)
    desk.types("a")
    desk.is_clear()
    desk.page.reload()
    desk.is_clear()
    desk.types("uu")
    desk.sees(first)
    assert (mailroom.row(first), mailroom.row(second)) == (WAITING, WAITING)
    desk.types("u")
    desk.reads("#notice", "nothing to undo")

    tab = desk.new_tab().opens(desk.page.url)
    tab.is_clear()
    desk.types("x")
    desk.sees(second)
    desk.is_saved()
    tab.types("u")
    tab.shows(first)
    assert mailroom.row(first) == WAITING


def test_u_on_a_reopened_piece_goes_to_the_one_before_and_on_its_new_answer_to_itself(
    desk, site, mailroom
):
    first, second, third = mailroom.waiting(mailroom.job(), 3)
    desk.sign_in(site.link)
    for piece, key in [(first, "\n"), (second, "\n"), (third, "u"), (second, "a"), (third, "u")]:
        desk.sees(piece)
        desk.types(key)
    desk.shows(second)
    wait_until(lambda: mailroom.row(second) == WAITING, "the second answer to be undone")
    assert mailroom.row(first) == keyed("12345")
    desk.types("u")
    desk.shows(first)
    wait_until(lambda: mailroom.row(first) == WAITING, "the first answer to be undone")


def test_u_on_an_audits_disagreement_takes_back_the_blind_answer(desk, site, mailroom):
    job = mailroom.job()
    [before], [audit] = mailroom.waiting(job), mailroom.accepted(job, 1, "97531", audit=True)
    desk.sign_in(site.link).sees(before)
    desk.types("\n")
    for reloads in (False, True):
        desk.sees(audit)
        desk.types("97581\n")
        desk.reads("#left", "97581")
        desk.sees(audit)
        desk.types("k")
        desk.is_clear()
        if reloads:
            desk.page.reload()
            desk.is_clear()
        desk.types("u")
        desk.shows(audit)
        desk.reads("#left", "97581")
        desk.types("u")
        expect(desk.page.locator("#left")).to_be_hidden()
        desk.shows(audit)
        assert "97531" not in desk.page.inner_text("#piece")
    desk.types("97531\n")
    desk.is_clear()
    assert mailroom.row(before) == keyed("12345")
    standing = "SELECT action FROM decisions WHERE undone_at IS NULL AND piece_id = :id"
    assert mailroom.sql(standing, id=audit) == [("agreed",)]


def test_u_after_a_code_that_was_not_saved_leaves_the_earlier_answer_alone(
    desk, site, mailroom, lists
):
    first, second = mailroom.waiting(mailroom.job(**lists), 2)
    desk.sign_in(site.link).sees(first)
    desk.types("\n")
    desk.sees(second)
    desk.types("55555\n")
    desk.reads("#notice", "press I to insist")
    desk.types("u")
    expect(desk.page.locator("#code")).to_have_value("")
    desk.shows(second)
    desk.is_saved()
    assert mailroom.row(first) == keyed("12345", "Schenectady")


def test_u_says_when_it_is_too_late_and_then_goes_on(desk, local, site, mailroom):
    first, corrected = mailroom.waiting(mailroom.job(), 2)
    desk.sign_in(site.link)
    for piece in (first, corrected):
        desk.sees(piece)
        desk.types("\n")
    desk.is_clear()
    local.run("review", "set", corrected, "54321", "--keyer", "desk two")
    desk.types("u")
    desk.reads("#notice", "Too late to undo")
    desk.types("u")
    desk.shows(first)
    wait_until(lambda: mailroom.row(first) == WAITING, "the first answer to be undone")
    assert mailroom.row(corrected) == keyed("54321", keyer="desk two")


def test_any_run_of_answers_undos_reloads_and_outages_ends_as_the_keyer_meant(desk, site, mailroom):
    ids, rng = mailroom.waiting(mailroom.job(), 40), random.Random(1963)
    rows = {"\n": keyed("12345"), "a": keyed("12845"), "x": ("rejected", None, None, "desk one")}
    rows["54321\n"] = keyed("54321")
    shown = desk.sign_in(site.link).page.locator("#piece:not(.checking)")
    answered = []

    def answer():
        expect(shown).to_be_visible()
        piece, keys = shown.get_attribute("data-id"), rng.choice(list(rows))
        desk.looks()
        desk.types(keys)
        expect(shown).not_to_have_attribute("data-id", piece)
        answered.append((int(piece), rows[keys]))

    def undo():
        desk.types("u")
        desk.shows(answered.pop()[0])

    def reload():
        expect(desk.page.locator("#unsaved")).to_be_hidden()
        desk.page.reload()
        expect(shown).to_be_visible()

    def outage():
        expect(shown).to_be_visible()
        desk.page.context.set_offline(True)
        answer()
        if rng.random() < 0.5:
            undo()
        desk.page.context.set_offline(False)

    for step in rng.choices([answer, undo, reload, outage], [4, 3, 1, 1], k=24):
        (step if answered else answer)()
    meant = dict.fromkeys(ids, WAITING) | dict(answered)
    wait_until(lambda: {n: mailroom.row(n) for n in ids} == meant, "the rows that were meant")
