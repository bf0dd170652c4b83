import pytest
from playwright.sync_api import sync_playwright

from tests.support.mailroom import Mailroom
from tests.web.browser import KeyingPage
from tests.web.client import serve


@pytest.fixture
def sqlite_mailroom(sqlite_url):
    """The database of the `postsort` fixture's command."""
    with Mailroom(sqlite_url) as mailroom:
        yield mailroom


@pytest.fixture
def server(postsort, sqlite_mailroom):
    return serve(postsort)


@pytest.fixture
def site(local, mailroom):
    """The server, on each database in turn."""
    return serve(local)


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright, chromium):
    return playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def new_desk(browser):
    """Opens a browser with no cookies, and checks at the end that no script failed in it."""
    desks = []

    def new_desk(**options):
        desks.append(KeyingPage(browser.new_context(**options).new_page()))
        return desks[-1]

    yield new_desk
    for desk in desks:
        desk.page.context.close()
    assert [error for desk in desks for error in desk.errors] == []


@pytest.fixture
def desk(new_desk):
    return new_desk()
