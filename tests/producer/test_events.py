"""`postsort events`, followed through a mail room's work, through faults and through restores."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from postsort.shared.store.database import open_database
from postsort.shared.store.reports.events import UnknownSeq
from tests.faults.conftest import only_postgres
from tests.store.test_events import add
from tests.support.commands import SCRIPTS
from tests.support.desks import StoreDesk
from tests.support.followers import Follower, exported_rows
from tests.support.letters import back, front, write_sides
from tests.support.mailroom import Mailroom
from tests.support.programs import ROOT, postgres_path
from tests.support.scans import write_blanks, write_codes, write_digits
from tests.support.waiting import wait_until
from tests.upgrade.test_from_0_1_0 import released, site  # noqa: F401


def printed_rows(postsort):
    return {
        row["id"]: row for row in json.loads(postsort.run("results", "--format", "json").stdout)
    }


def test_every_kind_of_change_reaches_a_follower(local, mailroom):
    events = local.start("events", "--follow")
    seen = []

    def follows():
        rows = exported_rows(mailroom.database)
        assert rows not in seen[-1:]
        seen.append(rows)
        wait_until(lambda: Follower().apply_lines(events.stdout).rows == rows, "the follower")
        return rows.values()

    mail = local.cwd / "mail"
    late, *_ = write_codes(mail, ["12345", "20002", "30003"])
    write_blanks(mail, 1)
    whole = (mail / late).read_bytes()
    (mail / late).write_bytes(whole[:100])
    local.run("submit", mail, "--job", "tray", "--audit", 1, status=3)
    assert "failed" in {row["status"] for row in follows()}

    (mail / late).write_bytes(whole)
    local.run("submit", mail)
    assert "failed" not in {row["status"] for row in follows()}

    desk = StoreDesk(mailroom, "one")
    for piece in desk.claim(4):
        if desk.answer(piece, "12845", key=f"key-{piece}", insist=True).outcome == "disagrees":
            desk.answer(piece, "12845", key=f"again-{piece}", insist=True, compared=True)
        follows()
    desk.undo(desk.last_request())
    follows()

    (local.cwd / "bins.csv").write_text("prefix,bin\n128,North\n")
    local.run("redo", 1, "--plan", "bins.csv")
    assert "North" in {row["bin"] for row in follows()}
    local.run("redo", 1, "--model", "svd", "--min-margin", 99)
    follows()

    local.run("submit", mail.rename(local.cwd / "moved"), "--job", "tray")
    assert all("/moved/" in row["path"] for row in follows())

    write_codes(local.cwd / "inbox", ["40004"])
    local.start("watch", "inbox", "--move-to", "done", env={"POSTSORT_SETTLE_SECONDS": 0.1})
    wait_until(lambda: local.sql("SELECT id FROM results WHERE path LIKE '%/done/%'"), "the move")
    follows()

    local.run("delete", 1, "--yes")
    assert len(follows()) == 1
    assert Follower().apply_lines(local.run("events").stdout).rows == printed_rows(local)


def test_a_second_side_that_comes_later_reaches_a_follower(local, mailroom):
    follower = Follower()
    for start, page in enumerate([back(), front("12345")], 1):
        write_sides(local.cwd / "mail", [page], start)
        local.run("submit", "mail", "--duplex")
        assert follower.catch_up(mailroom.database).rows == exported_rows(mailroom.database)
    assert [row["code"] for row in follower.rows.values()] == ["12345"]


def test_the_feed_begins_with_the_rows_from_before_the_upgrade(released):  # noqa: F811
    released.run("migrate")
    follower = Follower().apply_lines(released.run("events").stdout)
    assert follower.rows == printed_rows(released) != {}
    released.run("delete", 1, "--yes")
    follower.apply_lines(released.run("events", "--after", follower.seq).stdout)
    assert follower.rows == printed_rows(released)


@only_postgres
def test_a_follower_that_is_killed_while_workers_and_keyers_write_misses_nothing(cluster, mailroom):
    for tray in range(3):
        write_digits(cluster.cwd / f"tray{tray}", 1500)
        write_blanks(cluster.cwd / f"tray{tray}", 40)
    cluster.start_worker(concurrency=3)
    producers = [cluster.start("submit", f"tray{tray}") for tray in range(3)]
    follower, kills = Follower(), 0

    def key(name):
        desk = StoreDesk(mailroom, name)
        while kills < 4 or any(producer.returncode is None for producer in producers):
            time.sleep(0.1)
            for piece in desk.claim(1):
                desk.answer(piece, "12345", key=f"{name}-{piece}")
                if kills < 4:
                    desk.undo(f"{name}-{piece}")

    with ThreadPoolExecutor() as threads:
        keyers = [threads.submit(key, name) for name in ("one", "two", "three")]
        try:
            for _ in range(4):
                events = cluster.start("events", "--follow", "--after", follower.seq)
                wait_until(lambda e=events: e.stdout.count("\n") > 2, "events")
                events.kill()
                follower.apply_lines(events.stdout[: len(events.stdout) * 2 // 3 + 1])
                kills += 1
        finally:
            kills = 4
    for keyer in keyers:
        keyer.result()

    follower.apply_lines(cluster.run("events", "--after", follower.seq).stdout)
    assert follower.rows == exported_rows(mailroom.database)
    assert len(follower.rows) == 3 * 1540


@only_postgres
def test_the_manuals_follower_survives_a_kill_and_an_outage(local, mailroom, postgres_server):
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/events.md").read_text(), re.S)
    assert len(script.splitlines()) == 10
    mailroom.sql("CREATE ROLE reader LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
    env = {
        "PATH": SCRIPTS,
        "POSTSORT_DATABASE_URL": local.database_url.replace("postsort@", "reader@"),
    }

    def has_caught_up():
        with closing(sqlite3.connect(local.cwd / "copy.db")) as copy:
            if not copy.execute("SELECT * FROM sqlite_master").fetchall():
                return False
            rows = [
                json.loads(r)
                for (r,) in copy.execute("SELECT row FROM piece WHERE kind = 'changed'")
            ]
        return {row["id"]: row for row in rows} == exported_rows(mailroom.database)

    first, second = mailroom.job("first"), mailroom.job("second")
    add(mailroom, first, 5)
    follower = local.start("-c", script, program=sys.executable, env=env)
    wait_until(has_caught_up, "the copy")
    follower.kill()

    add(mailroom, second, 5)
    follower = local.start("-c", script, program=sys.executable, env=env)
    wait_until(has_caught_up, "the copy")
    postgres_server.crash()
    follower.wait_for_output("Waiting for it")
    postgres_server.start()
    local.run("delete", "first", "--yes")
    wait_until(has_caught_up, "the copy")


def put_back(how, postsort):
    """Back up now, and return the function that restores."""
    live, backup = postsort.cwd / "postsort.db", postsort.cwd / "backup.db"
    if how == "pg_restore":
        url = postsort.database_url
        dump = subprocess.check_output([postgres_path("pg_dump"), "--format=custom", url])
        load = [postgres_path("pg_restore"), "--clean", "-d", url]
        return lambda: subprocess.run(load, input=dump, check=True)
    shutil.copyfile(live, backup)
    if how == "copy":
        return lambda: shutil.copyfile(backup, live)
    return lambda: postsort.run("restore", backup)


@pytest.mark.parametrize(
    ("database_url", "how"),
    [("sqlite", "restore"), ("sqlite", "copy"), ("postgres", "pg_restore")],
    indirect=["database_url"],
)
def test_a_seq_that_a_restore_took_back_is_refused_however_much_comes_later(local, how):
    def sort_and_follow(count):
        with Mailroom(local.database_url) as mailroom:
            add(mailroom, mailroom.job(), count)
            return Follower().catch_up(mailroom.database)

    before_the_backup = sort_and_follow(5)
    restore = put_back(how, local)
    lost = sort_and_follow(5)
    restore()

    with closing(open_database(local.database_url)) as database, pytest.raises(UnknownSeq):
        lost.catch_up(database)
    assert sort_and_follow(3000).seq > lost.seq
    refusal = local.run("events", "--follow", "--after", lost.seq, status=1)
    assert refusal.stdout == "" and "restored" in refusal.stderr

    with closing(open_database(local.database_url)) as database:
        rows = exported_rows(database)
        if how != "restore":
            assert before_the_backup.catch_up(database).rows == rows
            local.run("restore", "--finish")
        with pytest.raises(UnknownSeq):
            before_the_backup.catch_up(database)
        assert Follower().catch_up(database).rows == rows
