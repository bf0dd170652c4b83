"""`review list`, `show`, `set`, `reject` and `purge`."""

import re

import numpy as np
import pytest

from postsort.shared.store.clock import now
from postsort.shared.store.review.retention import Retention
from postsort.shared.store.tables import pieces, review_items
from postsort.web.picture import draw_picture
from tests.support.mailroom import as_png, field_png
from tests.support.scans import write_blanks, write_codes
from tests.support.waiting import wait_until
from tests.web.client import Keyer, serve


def test_a_submitted_folder_is_worked_from_the_terminal(local, tmp_path):
    write_codes(tmp_path / "mail", ["12345"])
    write_blanks(tmp_path / "mail", 1)
    local.run("submit", "mail", "--min-margin", 1000)
    blank, code = (row["id"] for row in local.rows())
    listed = local.run("review", "list").stdout.splitlines()[1:]
    assert sorted(int(line.split()[0]) for line in listed) == sorted([blank, code])
    assert "█" in local.run("review", "show", code).stdout

    local.run("review", "set", code, "00501-1234", "--keyer", "desk one")
    local.run("review", "reject", blank)
    local.run("submit", "mail", "--min-margin", 1000)
    assert [(row["status"], row["code"], row["bin"]) for row in local.rows()] == [
        ("rejected", None, None),
        ("reviewed", "005011234", "005"),
    ]
    assert local.run("review", "list").stdout == ""
    assert "keyed 005011234 by desk one" in local.run("review", "show", code).stdout

    assert "Deleted 0 " in local.run("purge", "--older-than", 1).stderr
    assert "Deleted 2 " in local.run("purge", "--older-than", 0).stderr
    assert "purged" in local.run("review", "show", code).stdout
    assert len(local.rows()) == 2


def test_set_checks_the_code_and_corrects_an_accepted_piece(postsort, sqlite_mailroom, lists):
    [piece] = sqlite_mailroom.accepted(sqlite_mailroom.job(**lists))
    refused = postsort.run("review", "set", piece, "55555", status=2)
    assert "not in the directory" in refused.stderr and "--insist" in refused.stderr
    postsort.run("review", "set", piece, "5555x", "--insist", status=2)
    postsort.run("review", "set", piece + 1, "12845", status=2)
    assert sqlite_mailroom.row(piece)[0] == "accepted"
    done = postsort.run("review", "set", piece, "55555", "--insist", "--keyer", "desk one")
    assert "It was accepted as 12345" in done.stderr
    assert sqlite_mailroom.row(piece) == ("reviewed", "55555", "Spare", "desk one")


def test_an_audit_is_blind_in_the_terminal_too(postsort, sqlite_mailroom, tmp_path):
    [piece] = sqlite_mailroom.accepted(
        sqlite_mailroom.job(), 1, "97531", audit=True, source="97531.png"
    )
    listed = postsort.run("review", "list", "--audit").stdout
    shown = postsort.run("review", "show", piece, "--save", "piece.png").stdout
    assert "audit" in listed and "█" in shown and "97531" not in listed + shown
    assert (tmp_path / "piece.png").read_bytes() == field_png()


def test_a_file_name_cannot_command_the_terminal(postsort, sqlite_mailroom):
    [piece] = sqlite_mailroom.waiting(sqlite_mailroom.job(), source="\x1b[2J\n.png")
    for arguments in (["list"], ["show", piece]):
        assert r"\x1b[2J\n.png" in postsort.run("review", *arguments).stdout


@pytest.mark.parametrize("command", ["review list", "review serve", "purge --older-than 1"])
def test_no_database_is_made_where_there_is_none(postsort, tmp_path, command):
    assert "no postsort database" in postsort.run(*command.split(), status=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_purged_images_are_gone_from_the_database_file(postsort, sqlite_mailroom, tmp_path):
    [piece] = sqlite_mailroom.waiting(sqlite_mailroom.job())
    postsort.run("review", "reject", piece)
    postsort.run("purge", "--older-than", 0)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("postsort.db*"))
    assert field_png()[-200:] not in stored


@pytest.mark.parametrize("paper", [0, 255])
def test_the_picture_shows_the_ink_of_a_large_page_and_points_at_the_doubt(paper):
    page = np.full((400, 600), paper, np.uint8)
    page[201:205, 300:302] = page[203:205, 300:306] = 255 - paper
    doubt = (302 / 600, 0, 306 / 600, 1)
    lines = draw_picture(as_png(page), doubt, 80, shades=False).splitlines()
    assert [line.rstrip() for line in lines] == [
        "",
        "   ▄▄",
        "   ██▄▄▄▄",
        "   ▀▀▀▀▀▀",
        "",
        "     ^^^^",
    ]
    shaded = draw_picture(as_png(page), None, 80, shades=True)
    assert set(re.findall(r"8;5;(\d+)", shaded)) == {"232", "255"}


def test_one_pieces_image_is_erased_at_once_even_if_it_waits(local, mailroom, tmp_path):
    job = mailroom.job()
    [erased], [kept] = mailroom.waiting(job, png=field_png("777")), mailroom.waiting(job)
    [audit] = mailroom.accepted(job, audit=True)
    for piece in (erased, audit):
        assert "Erased" in local.run("purge", "--piece", piece).stderr
    assert "no stored image" in local.run("purge", "--piece", erased).stderr
    for words in (["--piece", 99], [], ["--piece", kept, "--older-than", 0]):
        local.run("purge", *words, status=2)
    assert mailroom.sql("SELECT piece_id FROM piece_images") == [(kept,)]
    shown = Keyer(serve(local).link).claim(3)
    assert [(piece["id"], bool(piece["guess"])) for piece in shown] == [
        (erased, False),
        (kept, True),
    ]
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("postsort.db*"))
    assert field_png("777")[-200:] not in stored


@pytest.mark.parametrize("command", ["review serve --port 0", "watch inbox", "worker"])
def test_old_images_are_purged_unasked_only_if_the_setting_says_so(
    postsort, sqlite_mailroom, broker_url, tmp_path, command
):
    mailroom, stored = sqlite_mailroom, "SELECT piece_id FROM piece_images ORDER BY 1"
    old, waiting, young = mailroom.waiting(mailroom.job(), 3)
    mailroom.change(review_items, review_items.c.piece_id != waiting, waiting=False)
    mailroom.change(pieces, pieces.c.id != young, created_at=now(-31 * 86_400))
    Retention(mailroom.database).purge_if_due()
    assert mailroom.sql(stored) == [(old,), (waiting,), (young,)]
    (tmp_path / "inbox").mkdir()
    env = {"POSTSORT_BROKER_URL": broker_url, "POSTSORT_IMAGE_DAYS": "a month"}
    assert "POSTSORT_IMAGE_DAYS" in postsort.run(*command.split(), env=env, status=2).stderr
    postsort.start(*command.split(), env=env | {"POSTSORT_IMAGE_DAYS": 30})
    wait_until(lambda: mailroom.sql(stored) == [(waiting,), (young,)], "the old image to go")
