"""Changing a job in place."""

import json
import signal

import pytest

from tests.producer.test_watch import start_watch, stop
from tests.reading.pages import typeset
from tests.support.letters import write_document
from tests.support.scans import write_blanks, write_page
from tests.support.waiting import wait_until

CODES = ["12345", "12399", "60614", "97205", "33101"]
WRONG, RIGHT = "123,East\n606,East\n331,South\n", "123,East\n606,Middle\n972,West\n"


@pytest.fixture
def mail(tmp_path):
    """Five printed codes and two blank pages, with a wrong plan and the right one."""
    for number, code in enumerate(CODES):
        write_page(tmp_path / f"mail/a{number}.png", typeset(code))
    write_blanks(tmp_path / "mail", 2)
    for name, lines in {"wrong": WRONG, "right": RIGHT}.items():
        (tmp_path / f"{name}.csv").write_text(f"prefix,bin\n{lines}")
    return tmp_path / "mail"


def standing(command):
    return [(row["status"], row["bin"]) for row in command.rows()]


def queue(command):
    """The sources that wait for review, each with whether its image is stored."""
    rows = command.sql(
        "SELECT source, content FROM review_items JOIN pieces ON id = review_items.piece_id "
        "LEFT JOIN piece_images ON piece_images.piece_id = id WHERE waiting AND kind = 'review'"
    )
    return {row["source"]: row["content"] is not None for row in rows}


def events(command, after=0):
    return list(map(json.loads, command.run("events", "--after", after).stdout.splitlines()))


def test_a_new_plan_opens_no_file_and_bins_answers_too(local, mail):
    summary = local.run("submit", mail, "--plan", "wrong.csv", "--audit", 0).stdout
    assert all(words in summary for words in ("wrong.csv", "directory    none", "threshold"))
    before = local.rows()
    local.run("review", "set", before[5]["id"], "60601", "--keyer", "desk one")
    last = events(local)[-1]["seq"]
    mail.rename(mail.with_name("away"))

    summary = local.run("redo", 1, "--plan", "right.csv").stdout
    assert "4 pieces changed bin, of 7" in summary
    assert "right.csv" in summary and "gone" not in summary
    assert standing(local) == [
        *[("accepted", name) for name in ("East", "East", "Middle", "West")],
        *[("review", None), ("reviewed", "Middle"), ("review", None)],
    ]
    rows = local.rows()
    assert [row["id"] for row in rows] == [row["id"] for row in before]
    assert (rows[4]["reason"], rows[5]["reviewed_by"]) == ("not_in_plan", "desk one")
    assert queue(local) == {"a4.png": False, "blank-000001.png": True}
    changed = {event["id"]: event["bin"] for event in events(local, last)}
    assert changed == {row["id"]: row["bin"] for row in rows[2:6]}

    mail.with_name("away").rename(mail)
    assert "0 pieces changed bin" in local.run("redo", 1).stdout
    assert queue(local) == {"a4.png": True, "blank-000001.png": True}
    assert "none new" in local.run("submit", mail, "--plan", "right.csv").stdout


def read_again(command, mail):
    write_document(mail / "tray.tif", map(typeset, CODES[:2]))
    command.run("submit", mail, "--min-margin", 99, "--audit", 0)
    ids = [row["id"] for row in command.rows()]
    command.run("review", "set", ids[0], "55555")
    command.run("review", "reject", ids[5])
    (mail / "a1.png").unlink()
    write_page(mail / "a2.png", typeset("80202"))

    summary = command.run("redo", mail, "--reset", "min-margin").stdout
    facts = ["4 pieces changed", "read again   5", "answers kept 2", "gone    1", "changed 1"]
    assert [fact for fact in facts if fact not in summary] == []
    rows = command.rows()
    assert [row["id"] for row in rows] == ids
    assert [row["bin"] for row in rows] == [
        "555",
        None,
        None,
        "972",
        "331",
        None,
        None,
        *["123"] * 2,
    ]
    assert [row["guess"] for row in rows[1:3]] == CODES[1:3]
    assert set(queue(command)) == {"a1.png", "a2.png", "blank-000001.png"}

    command.run("redo", 1, "--country", "CH")
    assert [row["reason"] for row in command.rows()[3:5]] == ["wrong_length"] * 2
    assert queue(command)["a3.png"]


def test_the_rest_is_read_again_unless_its_file_is_gone_or_changed(postsort, mail):
    read_again(postsort, mail)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_celery_workers_read_again(cluster, mail):
    cluster.start_worker()
    read_again(cluster, mail)


def test_files_are_read_from_where_they_were_moved_to(postsort, mail):
    watch = start_watch(postsort, mail, "--move-to", "done", "--min-margin", 99)
    wait_until(lambda: not any(mail.iterdir()), "the files to be moved")
    stop(watch)
    summary = postsort.run("redo", 1, "--reset", "min-margin").stdout
    assert "read again   7" in summary and "restart `postsort watch`" in summary
    assert [row["code"] for row in postsort.rows()] == [*CODES, None, None]


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_redo_outlives_a_kill_and_the_loss_of_its_batches(cluster, mail, redis_server):
    # The worker must count as alive for as long as it is stopped.
    worker = cluster.start_worker(env={"POSTSORT_LEASE_SECONDS": 40})
    cluster.run("submit", mail, "--min-margin", 99)

    def start_redo(*words):
        newest = "SELECT max(id) AS id FROM batches"
        sent = "SELECT 1 FROM batches WHERE redo AND state = 'waiting' AND id > :id"
        [before] = cluster.sql(newest)
        redo = cluster.start("redo", 1, *words)
        wait_until(lambda: cluster.sql(sent, **before), "a batch in Redis")
        return redo

    worker.signal_group(signal.SIGSTOP)
    start_redo("--reset", "min-margin", "--plan", "right.csv").kill()
    assert "postsort redo 1" in cluster.run("status").stdout
    redo = start_redo()
    redis_server.client.flushall()
    worker.signal_group(signal.SIGCONT)
    assert "4 pieces changed bin, of 7" in redo.wait().stdout
    assert [row["bin"] for row in cluster.rows()] == ["East", "East", "Middle", "West", *[None] * 3]
    assert "finished" in cluster.run("status").stdout


def test_a_redo_that_is_refused_changes_nothing(postsort, mail, tmp_path):
    postsort.run("submit", mail)
    before = postsort.sql("SELECT * FROM jobs"), postsort.rows()
    (tmp_path / "bad.csv").write_text("prefix,bin\n123,East\n123,West\n")
    postsort.run("redo", 1, "--plan", "bad.csv", status=2)
    postsort.run("redo", 1, "--reset", "plan", env={"POSTSORT_PLAN": "right.csv"}, status=2)
    assert "There is no job" in postsort.run("redo", 9, status=2).stderr
    assert (postsort.sql("SELECT * FROM jobs"), postsort.rows()) == before
