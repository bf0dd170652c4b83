"""Jobs on a cluster: status, priority, cancel, delete, and what submit says when it cannot work."""

import json
import os
import shlex
import signal
import subprocess

import numpy as np
import pytest
import redis

from tests.support.commands import SCRIPTS, Postsort
from tests.support.scans import write_blanks, write_digits, write_page
from tests.support.waiting import wait_until


def status_of(command, *job):
    return json.loads(command.run("status", *job, "--format", "json").stdout)


def payloads(broker_url):
    with redis.Redis.from_url(broker_url) as client:
        return client.keys("postsort:*:batch:*")


@pytest.fixture
def mail(tmp_path):
    write_digits(tmp_path / "mail", 20)
    return tmp_path / "mail"


def test_reading_commands_start_no_database(postsort):
    for words in (["status"], ["cancel", "1"], ["delete", "1"]):
        assert "no postsort database" in postsort.run(*words, status=1).stderr
    assert not (postsort.cwd / "postsort.db").exists()


def test_an_urgent_job_goes_past_one_that_was_queued_first(cluster, mail, tmp_path, broker_url):
    write_digits(tmp_path / "urgent", 8)
    assert "No worker" in cluster.run("submit", mail, "--no-wait").stderr
    cluster.run("submit", tmp_path / "urgent", "--no-wait", "--priority", "high")
    queued = [(job["state"], job["unread"]) for job in status_of(cluster)["jobs"]]
    assert queued == [("queued", 20), ("queued", 8)]

    worker = cluster.start_worker()
    wait_until(lambda: not payloads(broker_url), "Redis to be emptied")

    in_order = cluster.sql("SELECT job FROM results ORDER BY id")
    assert [row["job"] for row in in_order] == [2] * 8 + [1] * 20
    status = status_of(cluster)
    assert [job["state"] for job in status["jobs"]] == ["finished"] * 2
    assert len(status["workers"]) == 1
    lines = [json.loads(line) for line in worker.stderr.splitlines()]
    assert sum(line["pieces"] for line in lines if line["event"] == "batch done") == 28

    worker.signal(signal.SIGINT)
    worker.wait(status=130)
    assert status_of(cluster)["workers"] == []


def test_a_cancelled_job_leaves_redis_and_resumes_by_the_command_that_status_names(
    cluster, mail, broker_url
):
    cluster.run("submit", mail, "--no-wait", "--job", "it's mine")
    cluster.run("cancel", "it's mine")
    assert payloads(broker_url) == []
    (job,) = status_of(cluster, mail)["jobs"]
    assert job["state"] == "cancelled"
    assert job["resume"] in cluster.run("status").stdout

    (mail / "digit-000003.png").unlink()
    cluster.run(*shlex.split(job["resume"])[1:], env={"POSTSORT_BROKER_URL": None}, status=3)

    rows = cluster.rows()
    assert [row["job"] for row in rows] == [1] * 20
    assert [row["source"] for row in rows if row["status"] == "failed"] == ["digit-000003.png"]


def test_the_command_that_resumes_works_in_a_shell_whatever_the_names_and_lengths(
    postsort, broker_url, tmp_path
):
    folder = tmp_path / os.fsdecode(b"caf\xe9's \\n \\x \xc2\xa0")
    write_digits(folder, 2)
    (tmp_path / "plan.csv").write_text("code,bin\n1234,a\n")
    postsort.env |= {"POSTSORT_PLAN": "plan.csv", "PATH": f"{SCRIPTS}:{os.defpath}"}
    queue = ("submit", folder, "--job", 2, "--digits", 4, "--no-wait")
    for more in ((), ("--again",)):
        postsort.run(*queue, *more, env={"POSTSORT_BROKER_URL": broker_url})
    resume = status_of(postsort, 1)["jobs"][0]["resume"]
    subprocess.run(["bash", "-c", resume], cwd=tmp_path, env=postsort.env, check=True)
    assert [row["job"] for row in postsort.rows()] == [1, 1]


def test_cancel_also_stops_a_submit_that_waits_for_its_turn(postsort, mail):
    postsort.run("submit", mail)
    held = "producer = 'elsewhere/1/a', leased_until = '2999-01-01', listed = false"
    postsort.sql(f"UPDATE jobs SET {held}")
    waiting = postsort.start("submit", mail)
    waiting.wait_for_output("Another process")
    postsort.run("cancel", 1)
    assert "was cancelled" in waiting.wait(status=1).stderr


def test_a_redis_with_little_room_is_enough_and_a_full_one_is_emptied(
    postsort, broker_url, mail, tmp_path
):
    postsort.env["POSTSORT_BROKER_URL"] = broker_url
    postsort.run("submit", mail, "--no-wait")
    with redis.Redis.from_url(broker_url) as client:
        client.config_set("maxmemory", 1)
        postsort.start_worker()
        wait_until(lambda: len(postsort.rows()) == 20, "a new worker to empty the full Redis")

        client.config_set("maxmemory", client.info("memory")["used_memory"] + 700_000)
    for number in range(100):
        write_page(tmp_path / f"bulky/{number}.bmp", np.full((100, 400), 255, np.uint8))
    postsort.run("submit", "bulky")
    assert len(postsort.rows()) == 120


def test_status_tells_that_redis_was_emptied_though_no_worker_runs(postsort, redis_server, mail):
    postsort.env["POSTSORT_BROKER_URL"] = redis_server.url
    postsort.run("submit", mail, "--no-wait")
    assert status_of(postsort)["jobs"][0]["state"] == "queued"
    redis_server.client.flushall()
    assert status_of(postsort)["jobs"][0]["state"] == "unfinished"


def test_an_unfinished_job_takes_no_other_folder(postsort, broker_url, mail, tmp_path):
    postsort.run("submit", mail, "--job", "a", "--no-wait", env={"POSTSORT_BROKER_URL": broker_url})
    write_digits(tmp_path / "other", 1)
    assert str(mail) in postsort.run("submit", "other", "--job", "a", status=2).stderr
    assert postsort.rows() == []


def test_delete_asks_removes_only_its_job_and_frees_no_id(local, tmp_path):
    for name in ("kept", "gone"):
        write_blanks(tmp_path / name, 2)
        local.run("submit", name)
    local.run("delete", 2, input="n\n", status=1)
    assert len(local.rows()) == 4

    local.run("delete", "gone", input="y\n")
    assert [row["job"] for row in local.rows()] == [1, 1]
    assert len(local.sql("SELECT 1 FROM piece_images JOIN review_items USING (piece_id)")) == 2
    assert "no job" in local.run("status", 2, status=2).stderr

    local.run("submit", "gone")
    assert [(row["job"], row["id"] > 4) for row in local.rows()[2:]] == [(3, True)] * 2
    local.run("delete", 1, "--yes")
    local.run("delete", 3, "--yes")
    assert local.sql("SELECT hash FROM blobs") == []


def test_submit_says_when_no_worker_listens_or_they_use_another_database(
    tmp_path, broker_url, mail
):
    other = f"sqlite:///{tmp_path / 'other.db'}"
    with (
        Postsort(tmp_path, None, broker_url) as ours,
        Postsort(tmp_path, other, broker_url) as theirs,
    ):
        theirs.start_worker()
        wrong_database = ours.start("submit", mail)
        elsewhere = {"POSTSORT_BROKER_URL": f"{broker_url.rpartition('/')[0]}/5"}
        assert "No worker is listening" in ours.run("submit", mail, env=elsewhere, status=1).stderr
        assert "another database" in wrong_database.wait(status=1).stderr

        ours.run("submit", mail, "--no-wait")
        theirs.run("submit", mail)
        assert (len(ours.rows()), len(theirs.rows())) == (0, 20)
        ours.start_worker()
        wait_until(lambda: len(ours.rows()) == 20, "our own worker to sort our job")


def test_submit_does_not_wait_for_ever_on_workers_that_listen_and_write_nothing(
    postgres_url, broker_url, mail, tmp_path
):
    # Not on SQLite, where a worker that is stopped in a transaction locks the producer out too.
    with Postsort(tmp_path, postgres_url, broker_url) as command:
        command.env["POSTSORT_LEASE_SECONDS"] = "2"
        command.start_worker().signal_group(signal.SIGSTOP)
        stopped = command.run("submit", mail, env={"POSTSORT_PATIENCE_SECONDS": 1}, status=1)
    assert "are not writing to" in stopped.stderr


def test_a_submit_that_starts_while_postgres_restarts_waits_for_it(
    postgres_url, postgres_server, mail, tmp_path
):
    with Postsort(tmp_path, postgres_url) as command:
        postgres_server.stop()
        submit = command.start("submit", mail)
        submit.wait_for_output("Waiting for it")
        postgres_server.start()
        submit.wait()
        assert len(command.rows()) == 20


def test_a_server_that_is_away_is_an_error_that_shows_no_password(
    postsort, mail, redis_server, postgres_server
):
    database = f"postgresql://someone:s3cret%40word@127.0.0.1:{postgres_server.port}/missing"
    broker = f"redis://:s3cret%40word@127.0.0.1:{redis_server.port}/0"
    redis_server.stop()
    for words, setting, url, status in [
        (["submit", mail], "POSTSORT_BROKER_URL", broker, 1),
        (["worker"], "POSTSORT_BROKER_URL", broker, 1),
        (["submit", mail], "POSTSORT_BROKER_URL", broker.replace("%40", "/"), 2),
        (["submit", mail], "POSTSORT_BROKER_URL", f"{broker}?password=s3cret", 2),
        (["worker"], "POSTSORT_BROKER_URL", f"{broker}x", 2),
        (["status"], "POSTSORT_DATABASE_URL", "sqlite:///postsort.db?timeout=long", 2),
        (["submit", mail], "POSTSORT_DATABASE_URL", database, 1),
        (["status"], "POSTSORT_DATABASE_URL", database.replace("%40", "@"), 2),
    ]:
        said = postsort.run(*words, env={setting: url}, status=status).output
        assert "Error" in said and "s3cret" not in said and "word@" not in said
    assert not (postsort.cwd / "postsort.db").exists()
