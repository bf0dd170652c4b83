"""One tray of mail, and the rows that it gives when nothing goes wrong."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image

from postsort.shared.intake.batching import BATCH_BYTES
from tests.support.commands import Postsort
from tests.support.faults import POISON, count_rows, outcomes, write_poison
from tests.support.scans import write_blanks, write_scans
from tests.support.waiting import wait_until

QUICK_RECOVERY = {"POSTSORT_LEASE_SECONDS": "3"}
GATED = {"PYTHONPATH": str(POISON), "POSTSORT_HANG_SECONDS": "300"}

only_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@dataclass(frozen=True)
class Mail:
    folder: Path
    expected: list

    def start_sorting(self, postsort, *args, **options):
        """Submit the tray, and return the producer once a process is held in the middle of it."""
        (postsort.cwd / "poison.gate").touch()
        producer = postsort.start("submit", self.folder, *args, **options)
        wait_until(lambda: readers_held(postsort) or producer.returncode, "the gate")
        assert not producer.returncode, producer
        wait_until(lambda: count_rows(postsort), "the first rows")
        return producer

    def finish_sorting(self, postsort, producer):
        open_gate(postsort)
        producer.wait()
        self.assert_sorted(postsort)

    def assert_sorted(self, postsort):
        assert outcomes(postsort) == self.expected
        queue = "SELECT count(*) AS n FROM review_items JOIN piece_images USING (piece_id)"
        waiting = postsort.sql(f"{queue} WHERE kind = 'review'")[0]["n"]
        assert waiting == sum(status == "review" for _, _, status, _, _ in self.expected)

    def wait_until_sorted(self, postsort, timeout=90):
        wait_until(lambda: count_rows(postsort) >= len(self.expected), "all rows", timeout)
        self.assert_sorted(postsort)


def readers_held(postsort):
    """The id of each process that has met a poisoned file, once for each time."""
    log = postsort.cwd / "poison.log"
    return list(map(int, log.read_text().split())) if log.exists() else []


def open_gate(postsort):
    (postsort.cwd / "poison.gate").unlink(missing_ok=True)


def sort_undisturbed(folder, cwd):
    with Postsort(cwd) as postsort:
        postsort.run("submit", folder)
        return Mail(folder, outcomes(postsort))


@pytest.fixture(scope="session")
def mail(tmp_path_factory):
    """Several batches. One can be held up, so that a fault is sure to strike midway."""
    folder = tmp_path_factory.mktemp("mail")
    names = list(write_scans(folder, 1000))
    write_blanks(folder / "backs", 10)
    gate = folder / "composed-code-00960.bmp"
    ahead = sum(path.stat().st_size for path in folder.glob("*.png") if path.name < gate.name)
    assert ahead > BATCH_BYTES, "the first batch must get through"
    Image.open(folder / names[0]).save(gate)
    write_poison(gate, b"WAIT")
    first, *rest = (Image.open(folder / name) for name in names[:20])
    first.save(folder / "tray.tif", save_all=True, append_images=rest)
    tray = sort_undisturbed(folder, tmp_path_factory.mktemp("undisturbed"))
    assert len(tray.expected) == 1031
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
    local.env |= QUICK_RECOVERY | GATED
    local.run("migrate")
    return local


@pytest.fixture
def cluster(cluster):
    cluster.env |= QUICK_RECOVERY | GATED
    cluster.run("migrate")
    return cluster


@pytest.fixture(params=["local", "cluster"])
def sorter(request, database_url):
    """Each way of dispatch, ready to sort, on each database."""
    postsort = request.getfixturevalue(request.param)
    if request.param == "cluster":
        postsort.start_worker(concurrency=2)
    return postsort
