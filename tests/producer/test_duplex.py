"""Two images as one piece, through `submit`."""

import pytest

from tests.support.letters import CODES, back, front, write_document, write_sides
from tests.support.scans import write_page

A, B, C, D, E, F = CODES
LETTERS = [
    ((front(A), back()), ("accepted", None, A)),
    ((back(), front(B)), ("accepted", None, B)),
    ((back("sender"), front(C)), ("accepted", None, C)),
    ((back("stock"), front(D)[::-1, ::-1]), ("accepted", None, D)),
    ((front(E), front(F)), ("review", "conflict", None)),
    ((back("sender"), front("")), ("review", "no_code", None)),
    ((back(), back()), ("review", "blank", None)),
]
SIDES = [side for sides, _ in LETTERS for side in sides]
VERDICTS = [verdict for _, verdict in LETTERS]


def verdicts(command):
    return {
        (row["source"], row["page"]): (row["status"], row["reason"], row["code"])
        for row in command.rows()
    }


def sort_trays(command):
    write_sides(command.cwd / "mail/a", [*SIDES, front(A)])
    write_document(command.cwd / "mail/a/scan4b.tif", SIDES[:6])
    write_document(command.cwd / "mail/b.pdf", [*SIDES[2:6], back("sender")])
    summary = command.run("submit", "mail", "--duplex").stdout
    expected = {(f"a/scan{1 + 2 * n}.png", 1): one for n, one in enumerate(VERDICTS)}
    expected |= {("a/scan4b.tif", 1 + 2 * n): one for n, one in enumerate(VERDICTS[:3])}
    expected |= {("b.pdf", 1): VERDICTS[1], ("b.pdf", 3): VERDICTS[2]}
    expected |= {("a/scan15.png", 1): VERDICTS[0], ("b.pdf", 5): ("review", "no_address", None)}
    assert verdicts(command) == expected
    assert len(command.rows()) == len(expected)
    assert "2 sides without a partner: a/scan15.png, b.pdf page 5" in summary
    assert "none new" in command.run("submit", "mail").stdout


def test_the_destination_is_found_on_either_side_and_the_back_is_never_the_answer(postsort):
    sort_trays(postsort)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_celery_workers_sort_both_sides(cluster):
    cluster.start_worker()
    sort_trays(cluster)


def test_a_second_side_that_is_submitted_later_joins_its_row(local, tmp_path):
    write_sides(tmp_path / "mail", [front(A), back(), back("sender")])
    local.run("submit", "mail", "--duplex")
    before = local.rows()
    assert [row["code"] for row in before] == [A, None]

    write_sides(tmp_path / "mail", [front(B), back(), front(C)], start=4)
    assert "partner" not in local.run("submit", "mail").stdout
    rows = local.rows()
    assert [row["id"] for row in rows[:2]] == [row["id"] for row in before]
    assert [(row["source"], row["code"]) for row in rows] == [
        ("scan1.png", A),
        ("scan3.png", B),
        ("scan5.png", C),
    ]
    assert local.sql("SELECT * FROM review_items WHERE kind = 'review'") == []


def test_an_answer_for_one_side_is_asked_again_if_the_other_has_another_code(postsort, tmp_path):
    write_sides(tmp_path / "mail", [back("sender")])
    postsort.run("submit", "mail", "--duplex")
    postsort.run("review", "set", 1, "73301")
    write_sides(tmp_path / "mail", [front(A)], start=2)
    postsort.run("submit", "mail")
    assert verdicts(postsort) == {("scan1.png", 1): ("review", "conflict", None)}


def test_a_broken_side_or_a_stray_file_shifts_no_pair_and_a_mended_side_counts(local, tmp_path):
    pages = [front(A), back(), front(B), back(), back(), front(C), front(D), back()]
    files = write_sides(tmp_path / "mail", pages)
    broken = {n: files[n] for n in (1, 2, 5)}
    for file in broken.values():
        file.write_bytes(file.read_bytes()[:300])
    (tmp_path / "mail/batch.dat").write_bytes(b"the scanner's own")
    local.run("submit", "mail", "--duplex", status=3)
    failed = ("failed", "undecodable", None)
    assert verdicts(local) == {
        ("batch.dat", 1): failed,
        ("scan1.png", 1): ("review", "side_unreadable", None),
        ("scan3.png", 1): failed,
        ("scan5.png", 1): failed,
        ("scan7.png", 1): ("accepted", None, D),
    }
    assert "scan6.png" in local.rows()[3]["detail"]

    for n, file in broken.items():
        write_page(file, pages[n])
    local.run("submit", "mail", status=3)
    assert [row["code"] for row in local.rows()] == [None, A, B, C, D]


def test_a_job_keeps_its_pairing(postsort, tmp_path):
    write_sides(tmp_path / "mail", [front(A), back()])
    postsort.run("submit", "mail")
    assert "--again" in postsort.run("submit", "mail", "--duplex", status=2).stderr
    assert "--again" in postsort.run("redo", 1, "--duplex", status=2).stderr
    again = postsort.run("submit", "mail", "--again", env={"POSTSORT_DUPLEX": "true"})
    assert "postsort redo 1" in again.stderr
    assert [row["job"] for row in postsort.rows()] == [1, 1, 2]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_batches_that_redis_has_lost_are_paired_as_before(cluster, redis_server, tmp_path):
    write_sides(tmp_path / "mail", SIDES[:7])
    write_document(tmp_path / "mail/tray.tif", SIDES[:4])
    cluster.run("submit", "mail", "--duplex", "--no-wait")
    redis_server.client.flushall()
    write_sides(tmp_path / "mail", SIDES[7:10], start=8)
    cluster.start_worker()
    cluster.run("submit", "mail")
    assert [(row["source"], row["code"]) for row in cluster.rows()] == [
        *zip((f"scan{n}.png" for n in (1, 3, 5, 7, 9)), (A, B, C, D, None), strict=True),
        ("tray.tif", A),
        ("tray.tif", B),
    ]
