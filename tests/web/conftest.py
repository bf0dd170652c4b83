import pytest

from tests.support.mailroom import Mailroom
from tests.web.client import serve


@pytest.fixture
def sqlite_mailroom(sqlite_url):
    """The database of the `postsort` fixture's command."""
    with Mailroom(sqlite_url) as mailroom:
        yield mailroom


@pytest.fixture
def server(postsort, sqlite_mailroom):
    return serve(postsort)
