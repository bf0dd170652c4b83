"""No answer is lost while the server, its database or the network is away."""

import signal
import time
from urllib.parse import urlsplit

from postsort.shared.store.clock import now
from postsort.shared.store.tables import review_items
from tests.support.commands import Postsort
from tests.support.mailroom import Mailroom
from tests.support.waiting import wait_until
from tests.web.browser import WAITING, keyed
from tests.web.client import Keyer, serve


def answer_unsaved(desk, pieces):
    for piece in pieces:
        desk.sees(piece)
        desk.types("\n")
    desk.reads("#unsaved", f"{len(pieces)} answers unsaved")


def test_two_keyers_answers_are_all_saved_after_the_server_was_down_for_longer_than_a_claim(
    new_desk, local, site, mailroom
):
    ids = mailroom.waiting(mailroom.job(), 6)
    one, two = new_desk(), new_desk()
    one.sign_in(site.link).shows(ids[0])
    two.sign_in(site.link, "desk two").shows(ids[3])
    site.kill()
    answer_unsaved(one, ids[:3])
    answer_unsaved(two, ids[3:])
    mailroom.change(review_items, claimed_until=now(-600))
    release = two.holds_back("/api/*")
    newcomer = Keyer(serve(local, port=urlsplit(site.link).port).link, "desk three")
    assert newcomer.claim(6) == []
    one.is_clear()
    release()
    two.is_clear()
    assert [mailroom.row(n)[3] for n in ids] == ["desk one"] * 3 + ["desk two"] * 3


def test_claims_outlast_an_outage_that_only_the_pages_saw(new_desk, site, mailroom):
    ids = mailroom.waiting(mailroom.job(), 6)
    one, two = new_desk(), new_desk()
    one.sign_in(site.link).shows(ids[0])
    two.sign_in(site.link, "desk two").shows(ids[3])
    for desk, own in ((one, ids[:3]), (two, ids[3:])):
        desk.page.context.set_offline(True)
        answer_unsaved(desk, own)
    mailroom.expire_claims()
    for desk in (one, two):
        desk.page.context.set_offline(False)
        desk.is_clear()
    assert [mailroom.row(n)[3] for n in ids] == ["desk one"] * 3 + ["desk two"] * 3


def outlasts(mailroom, server, stop, start, seconds):
    mailroom.waiting(mailroom.job())
    one, two = Keyer(server.link), Keyer(server.link, "desk two")
    assert one.claim()
    stop()
    time.sleep(seconds)  # The outage has to last, or there is nothing to make up for.
    start()
    assert two.claim() == []


def test_claims_outlast_a_frozen_server(server, sqlite_mailroom):
    def thaw():
        sqlite_mailroom.expire_claims()
        server.signal(signal.SIGCONT)

    outlasts(sqlite_mailroom, server, lambda: server.signal(signal.SIGSTOP), thaw, 2.5)


def test_claims_outlast_a_database_that_was_away(postgres_server, postgres_url, tmp_path):
    with Mailroom(postgres_url) as mailroom, Postsort(tmp_path, postgres_url) as postsort:
        server = serve(postsort)

        def stop():
            mailroom.change(review_items, claimed_until=now(4))
            postgres_server.stop()

        outlasts(mailroom, server, stop, postgres_server.start, 4.5)


def test_with_the_server_away_an_insisted_code_is_kept_and_a_doubted_one_comes_back(
    desk, site, mailroom, lists
):
    insisted, doubted = mailroom.waiting(mailroom.job(**lists), 2)
    desk.sign_in(site.link).sees(insisted)
    desk.page.context.set_offline(True)
    desk.types("55555i")
    desk.sees(doubted)
    desk.types("99950\n")
    desk.reads("#unsaved", "2 answers unsaved")
    later, address = desk.new_tab(), desk.page.url
    desk.page.close()
    later.page.context.set_offline(False)
    later.opens(address).sees(doubted)
    later.reads("#answer", "The plan has no bin for 99950")
    assert (mailroom.row(insisted), mailroom.row(doubted)) == (keyed("55555", "Spare"), WAITING)
    later.types("i")
    wait_until(lambda: mailroom.row(doubted)[1] == "99950", "the insisted code")


def test_an_answer_can_be_undone_and_given_again_while_the_server_is_away(desk, site, mailroom):
    first, second = mailroom.waiting(mailroom.job(), 2)
    desk.sign_in(site.link).sees(first)
    desk.page.context.set_offline(True)
    desk.types("\n")
    desk.shows(second)
    desk.types("u")
    desk.sees(first)
    desk.types("a")
    desk.shows(second)
    desk.page.context.set_offline(False)
    desk.is_saved()
    desk.shows(second)
    assert (mailroom.row(first), mailroom.row(second)) == (keyed("12845"), WAITING)
