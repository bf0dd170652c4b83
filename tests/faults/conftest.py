"""One tray of mail, and the rows that it gives when nothing goes wrong."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image

from tests.support.commands import Postsort
from tests.support.faults import count_rows, outcomes
from tests.support.scans import write_blanks, write_scans
from tests.support.waiting import wait_until

QUICK_RECOVERY = {"POSTSORT_LEASE_SECONDS": "3"}

only_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@dataclass(frozen=True)
class Mail:
    folder: Path
    expected: list

    def start_sorting(self, postsort, **options):
        """Submit the tray, and return the producer once some of the rows are in, but not all."""
        producer = postsort.start("submit", self.folder, **options)
        wait_until(lambda: count_rows(postsort) or producer.returncode, "rows", interval=0.01)
        assert 0 < count_rows(postsort) < len(self.expected), f"No time for a fault: {producer}"
        return producer

    def assert_sorted(self, postsort):
        assert outcomes(postsort) == self.expected
        queue = "SELECT count(*) AS n FROM review_items JOIN piece_images USING (piece_id)"
        waiting = postsort.sql(f"{queue} WHERE kind = 'review'")[0]["n"]
        assert waiting == sum(status == "review" for _, _, status, _, _ in self.expected)

    def wait_until_sorted(self, postsort, timeout=90):
        wait_until(lambda: count_rows(postsort) >= len(self.expected), "all rows", timeout)
        self.assert_sorted(postsort)


def sort_undisturbed(folder, cwd):
    with Postsort(cwd) as postsort:
        postsort.run("submit", folder)
        return Mail(folder, outcomes(postsort))


@pytest.fixture(scope="session")
def mail(tmp_path_factory):
    """Enough batches that a fault can strike between the first and the last."""
    folder = tmp_path_factory.mktemp("mail")
    names = list(write_scans(folder, 2000))
    write_blanks(folder / "backs", 10)
    first, *rest = (Image.open(folder / name) for name in names[:20])
    first.save(folder / "tray.tif", save_all=True, append_images=rest)
    tray = sort_undisturbed(folder, tmp_path_factory.mktemp("undisturbed"))
    assert len(tray.expected) == 2030
    return tray


@pytest.fixture(scope="session")
def few(tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    write_scans(folder, 20)
    write_blanks(folder, 2)
    tray = sort_undisturbed(folder, tmp_path_factory.mktemp("undisturbed"))
    assert len(tray.expected) == 22
    return tray


@pytest.fixture
def local(local):
    local.env |= QUICK_RECOVERY
    local.run("migrate")
    return local


@pytest.fixture
def cluster(cluster):
    cluster.env |= QUICK_RECOVERY
    cluster.run("migrate")
    return cluster


@pytest.fixture(params=["local", "cluster"])
def floor(request, database_url):
    """Each way of dispatch, ready to sort, on each database."""
    postsort = request.getfixturevalue(request.param)
    if request.param == "cluster":
        postsort.start_worker(concurrency=2)
    return postsort
