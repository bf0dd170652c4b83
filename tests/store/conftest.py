import pytest

from tests.support.desks import StoreDesk


@pytest.fixture
def one(mailroom):
    return StoreDesk(mailroom, "one")


@pytest.fixture
def two(mailroom):
    return StoreDesk(mailroom, "two")
