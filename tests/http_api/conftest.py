import pytest

from tests.support.commands import Postsort
from tests.support.stations import Site


@pytest.fixture(scope="module")
def sqlite_site(tmp_path_factory):
    """One server for a module's tests, each of which sends to a job of its own."""
    with Postsort(tmp_path_factory.mktemp("site")) as postsort:
        yield Site(postsort)


@pytest.fixture(scope="module")
def postgres_site(tmp_path_factory, postgres_server):
    postgres_server.start()
    url = postgres_server.new_database()
    with Postsort(tmp_path_factory.mktemp("site"), url) as postsort:
        yield Site(postsort)
    postgres_server.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def site(request):
    return request.getfixturevalue(f"{request.param}_site")


@pytest.fixture
def station(site):
    return site.station()
