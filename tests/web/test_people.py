"""People's own links, their roles, and how their sign-ins end."""

import pytest
from playwright.sync_api import expect

from postsort.shared.roles import Role
from tests.web.browser import MARKUP, WAITING, keyed
from tests.web.client import Keyer, Visitor, add_person, serve


def signs_in(link):
    visitor = Visitor(link)
    return visitor.request("GET", f"/login?{visitor.link.query}").status == 303


def test_a_person_keys_under_their_own_name_and_ends_the_shared_link(local, site, mailroom):
    [piece] = mailroom.waiting(mailroom.job())
    shared = Keyer(site.link)
    shared.claim()
    key = local.run("users", "add", "gate", "--role", "system").stdout.split()[-1]
    assert signs_in(site.link) and not signs_in(f"{site.link.partition('=')[0]}={key}")

    link = local.run("users", "add", "day shift", "--role", "keyer").stdout.split()[-1]
    assert not signs_in(site.link) and shared.request("GET", "/api/queue").status == 401
    assert "users renew" in local.run("review", "link", status=2).stderr
    keyer = Keyer(link)
    assert keyer.submit_form("/login", name="someone else").status == 401
    keyer.claim()
    keyer.answer(piece, "12345", keyer="someone else")
    assert mailroom.row(piece) == keyed("12345", keyer="day shift")

    stored = str([mailroom.sql(f"SELECT * FROM {t}") for t in ("users", "sign_ins", "secrets")])
    listed = local.run("users", "list").stdout
    assert [line.split()[-3] for line in listed.splitlines()] == ["role", "keyer", "system"]
    assert not any(secret in stored + listed for secret in (key, link.partition("=")[2]))


def test_a_link_ends_when_it_is_renewed_removed_or_revoked(postsort, server, sqlite_mailroom):
    links = [add_person(sqlite_mailroom, server, name) for name in ("one", "two", "three")]
    keyers = list(map(Keyer, links))
    renewed = postsort.run("users", "renew", "ONE").stdout.strip()
    postsort.run("users", "remove", "two")
    assert list(map(signs_in, [*links, renewed])) == [False, False, True, True]
    assert [keyer.request("GET", "/api/queue").status for keyer in keyers] == [401, 401, 200]
    assert serve(postsort).link.endswith("/login")

    postsort.run("users", "revoke-all")
    assert not signs_in(links[2]) and keyers[2].request("GET", "/api/queue").status == 401
    for name in ("one", "three"):
        postsort.run("users", "remove", name)
    assert not signs_in(server.link)
    assert signs_in(postsort.run("review", "link", "--url", server.link.split("/login")[0]).stdout)


def test_a_restore_brings_back_no_link_or_sign_in(postsort, server, sqlite_mailroom):
    link = add_person(sqlite_mailroom, server, "one")
    keyer = Keyer(link)
    postsort.run("backup", "backup.db")
    postsort.run("users", "remove", "one")
    server.kill()
    keyer.close()
    postsort.run("restore", "backup.db")
    serve(postsort, port=keyer.link.port)
    assert not signs_in(link) and keyer.request("GET", "/api/queue").status == 401
    assert signs_in(postsort.run("users", "renew", "one").stdout.strip())


@pytest.mark.parametrize("words", ["add Ｏne", "add \x1b[2J", "add \u200c", "remove two"])
def test_a_name_that_is_taken_unprintable_or_unknown_is_refused(postsort, words):
    postsort.run("users", "add", "one")
    postsort.run("users", *words.split(), status=2)
    assert postsort.sql("SELECT name FROM users") == [{"name": "one"}]


def test_a_supervisor_adds_and_removes_people_on_the_page(new_desk, site, mailroom):
    [piece] = mailroom.waiting(mailroom.job())
    supervisor, keyer = new_desk().sign_in(site.link), new_desk()
    page = supervisor.page
    page.on("dialog", lambda question: question.accept())

    def add(name):
        page.get_by_role("link", name="People", exact=True).click()
        page.get_by_label("Name").fill(name)
        page.get_by_role("button", name="Add person").click()
        return page.locator("#link").input_value()

    supervisor.opens(add("lead")).shows(piece)
    keyer.opens(add(MARKUP)).shows(piece)
    page.get_by_role("link", name="Back to the people").click()
    supervisor.reads("table", MARKUP)
    page.get_by_role("button", name="Remove").click()
    keyer.reads("main", "You are signed out")
    assert keyer.page.locator("img").count() == 0
    page.get_by_role("link", name="Keying").click()
    supervisor.shows(piece)


def test_a_supervisor_cannot_lock_everyone_out(server, sqlite_mailroom):
    assert Keyer(server.link).submit_form("/people/add", name="one", role="keyer").status == 400
    lead = Keyer(add_person(sqlite_mailroom, server, "lead", Role.SUPERVISOR))
    assert lead.submit_form("/people/remove", name="lead").status == 400
    assert lead.submit_form("/people/add", name="gate", role="system").status == 400
    assert sqlite_mailroom.sql("SELECT name FROM users") == [("lead",)]


def test_signing_out_ends_every_tab_and_leaves_no_name_behind(desk, site, mailroom):
    ids = mailroom.waiting(mailroom.job(), 4)
    desk.sign_in(site.link).shows(ids[0])
    address = desk.page.url
    keying, dashboard = desk.new_tab().opens(address), desk.new_tab().opens(f"{address}dashboard")
    keying.shows(ids[3])
    desk.page.get_by_role("button", name="Sign out").click()
    for tab in (keying, dashboard):
        tab.reads("main", "You are signed out")
        tab.reads("main", "open your link again")
    assert mailroom.sql("SELECT piece_id FROM review_items WHERE claimed_by IS NOT NULL") == []
    dashboard.page.get_by_role("link", name="Sign in again").click()
    expect(dashboard.page.get_by_label("Your link")).to_be_focused()
    expect(desk.opens(site.link).page.get_by_label("Your name")).to_have_value("")
    assert keying.errors == dashboard.errors == []


def test_an_unsaved_answer_keeps_its_author_when_another_signs_in(desk, local, site, mailroom):
    [piece] = mailroom.waiting(mailroom.job())
    desk.sign_in(site.link).sees(piece)
    release = desk.holds_back("/api/*")
    desk.types("a")
    desk.reads("#unsaved", "1 answer unsaved")
    link = local.run("review", "link", "--new-token").stdout.strip()
    tab = desk.new_tab().sign_in(link, "desk two")
    tab.shows(piece)
    release()
    desk.reads("main", "keeps 1 unsaved answer, to be saved when desk one next signs in")
    assert mailroom.row(piece) == WAITING
    tab.sign_in(link, "desk one").reads("#recent", "Saved")
    assert mailroom.row(piece) == keyed("12845")
