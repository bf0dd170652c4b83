"""What a keyer sees of a piece with two sides, and of one that `redo` has put in review."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.support.letters import CODES, back, front, write_document, write_sides
from tests.web.browser import keyed

A, B, *_ = CODES


def size_of(desk, frame):
    return desk.page.locator(f"{frame} img").evaluate("(i) => [i.naturalWidth, i.naturalHeight]")


def test_a_keyer_sees_both_sides_and_brings_either_to_the_front(
    desk, postsort, server, sqlite_mailroom, tmp_path
):
    narrow = np.ascontiguousarray(front(B)[:, :1860])
    write_sides(tmp_path / "mail", [front(A), narrow, front("")])
    postsort.run("submit", "mail", "--duplex")
    desk.sign_in(server.link).sees(1)
    desk.reads("#detail", f"One side has {A}, and the other {B}.")
    assert (size_of(desk, "#scan"), size_of(desk, "#other-side")) == ([1900, 900], [1860, 900])
    for part in ("#scan img", "#box", "#close-up img", "#other-side img"):
        expect(desk.page.locator(part)).to_be_visible()

    desk.types("fr")
    assert (size_of(desk, "#scan"), size_of(desk, "#other-side")) == ([1860, 900], [1900, 900])
    expect(desk.page.locator("#box:visible, #close-up:visible")).to_have_count(0)
    desk.page.get_by_role("button", name="Other side").click()
    assert size_of(desk, "#scan") == [1900, 900]
    expect(desk.page.locator("#box")).to_be_visible()
    desk.types(f"f{B}\n")

    desk.sees(2)
    assert size_of(desk, "#scan") == [1900, 900]
    expect(desk.page.locator("#other-side")).to_be_hidden()
    desk.types("f")
    desk.reads("#notice", "only one side")
    desk.is_saved()
    assert sqlite_mailroom.row(1) == keyed(B)
    assert sqlite_mailroom.sql("SELECT turned FROM decisions") == [(0,)]

    assert "The other side:" in postsort.run("review", "show", 1, "--save", "both.png").stdout
    assert Image.open(io.BytesIO((tmp_path / "both.png").read_bytes())).size == (1900, 1800)


def test_a_piece_that_a_new_plan_lacks_is_shown_from_its_file_unless_that_has_changed(
    desk, postsort, server, sqlite_mailroom, tmp_path
):
    write_document(tmp_path / "mail/a.tif", [front(A), back("stock")])
    write_sides(tmp_path / "mail", [front(B), back()])
    (tmp_path / "plan.csv").write_text("prefix,bin\n999,North\n")
    postsort.run("submit", "mail", "--duplex", "--audit", 0)
    assert "no image     2" in postsort.run("redo", 1, "--plan", "plan.csv").stdout
    write_sides(tmp_path / "mail", [front(A)])
    first, second = (row["id"] for row in postsort.rows())

    desk.sign_in(server.link).sees(first)
    assert size_of(desk, "#scan") == size_of(desk, "#other-side") == [1900, 900]
    desk.types("i")
    desk.sees(second)
    desk.reads("#detail", "Its file is out of reach")
    desk.is_saved()
    assert sqlite_mailroom.row(first) == ("reviewed", A, None, "desk one")
    desk.types("u")
    desk.sees(first)
    assert sqlite_mailroom.row(first) == ("review", None, None, None)
