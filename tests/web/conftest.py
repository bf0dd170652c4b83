import pytest

from postsort.shared.postal.directory import Directory
from postsort.shared.postal.plan import Plan
from tests.web.client import serve
from tests.web.desks import StoreDesk
from tests.web.floor import Floor


@pytest.fixture
def floor(database_url):
    """On each database in turn; the `local` fixture's command uses the same one."""
    with Floor(database_url) as floor:
        yield floor


@pytest.fixture
def sqlite_floor(sqlite_url):
    """The database of the `postsort` fixture's command."""
    with Floor(sqlite_url) as floor:
        yield floor


@pytest.fixture
def server(postsort, sqlite_floor):
    return serve(postsort)


@pytest.fixture
def lists(tmp_path):
    """A job's plan and directory: 12345 and 12845 are in both, and 99950 has no bin."""
    plan = tmp_path / "plan.csv"
    plan.write_text("prefix,bin\n123,Schenectady\n128,Glens Falls\n555,Spare\n")
    places = {"12345": "Schenectady, NY", "12845": "Lake George, NY", "99950": "Ketchikan, AK"}
    return {"plan": Plan.load(plan), "directory": Directory(places)}


@pytest.fixture
def one(floor):
    return StoreDesk(floor, "one")


@pytest.fixture
def two(floor):
    return StoreDesk(floor, "two")
