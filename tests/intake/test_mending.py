"""A failed row gives way to its own letter, and to no other."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postsort.shared.traces import is_same_letter, trace_of
from tests.support.scans import file_of_codes
from tests.support.waiting import wait_until


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.integers(), st.integers(100, 3000), st.data())
def test_a_trace_knows_its_file_completed_or_mended_and_no_other(seed, size, data):
    generator = random.Random(seed)
    whole, other = generator.randbytes(size), generator.randbytes(size)
    at = data.draw(st.integers(8, size - 1))
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for broken in (whole[:at], whole[:at].ljust(size, b"\0"), flipped):
        assert is_same_letter(trace_of(broken), whole)
        assert not is_same_letter(trace_of(broken), other)


def outline(postsort):
    return [(row["source"], row["page"], row["status"] == "failed") for row in postsort.rows()]


def test_a_failed_row_stays_when_another_letter_takes_its_name(local):
    (mail := local.cwd / "mail").mkdir()
    shapes = {"a.png": ("PNG", 1, 0.5), "b.tif": ("TIFF", 2, 0.8), "c.pdf": ("PDF", 1, 0.3)}

    def submit(code, whole):
        for name, (form, pages, share) in shapes.items():
            content = file_of_codes(form, [code] * pages)
            (mail / name).write_bytes(content if whole else content[: int(share * len(content))])
        local.run("submit", mail, status=3)
        return sorted(outline(local))

    read = [("a.png", 1, False), ("b.tif", 2, False), ("c.pdf", 1, False)]
    failed, first_page = [(name, page, True) for name, page, _ in read], [("b.tif", 1, False)]
    assert submit("11111", whole=False) == sorted(failed + first_page)
    assert submit("22222", whole=False) == sorted(2 * (failed + first_page))
    assert submit("22222", whole=True) == sorted(failed + read + 2 * first_page)
    before = local.rows()
    assert all("taken its name" in row["detail"] for row in before if row["status"] == "failed")
    assert "none new" in local.run("submit", mail, status=3).stdout
    assert local.rows() == before


@pytest.mark.parametrize(("later", "failed"), [("11111", []), ("22222", [True])])
def test_it_is_the_same_when_both_files_wait_in_redis(postsort, broker_url, later, failed):
    postsort.env["POSTSORT_BROKER_URL"] = broker_url
    for content in (file_of_codes("PNG", ["11111"])[:900], file_of_codes("PNG", [later])):
        (postsort.cwd / "a.png").write_bytes(content)
        postsort.run("submit", "a.png", "--no-wait")
    postsort.start_worker()
    wait_until(lambda: ("a.png", 1, False) in outline(postsort), "the whole file")
    assert [row[2] for row in outline(postsort)] == [*failed, False]
