"""The worker as Celery's users know it."""

import json

import numpy as np

from tests.project.manual import lines_under, paste
from tests.support.faults import redis_at_its_limit
from tests.support.scans import write_digits, write_page
from tests.support.waiting import wait_until

CELERY = ("-A", "postsort.worker.app")
SPAWNING = """
import billiard, sys
if "--billiard-fork" not in sys.argv:
    billiard.set_start_method("spawn")
"""
BUGGY_ENCODER = """
import cv2
def imencode_with_bug(ending, page, *options, encode=cv2.imencode):
    if page.shape == (33, 77):
        raise ZeroDivisionError("a bug in a library")
    return encode(ending, page, *options)
cv2.imencode = imencode_with_bug
"""


def at_start_up(postsort, source):
    """Have every Python process of the command run `source` first."""
    (postsort.cwd / "site").mkdir()
    (postsort.cwd / "site/sitecustomize.py").write_text(source)
    postsort.env["PYTHONPATH"] = str(postsort.cwd / "site")


def test_celery_inspects_a_worker_even_one_that_started_on_a_full_redis(postsort, redis_server):
    postsort.env["POSTSORT_BROKER_URL"] = redis_server.url
    with redis_at_its_limit(redis_server):
        postsort.start_worker(concurrency=2)
    ping = (*CELERY, "inspect", "ping")
    wait_until(
        lambda: "pong" in postsort.run(*ping, program="celery", status=None).stdout, "a pong"
    )
    [worker] = postsort.sql("SELECT name FROM workers")
    shown = paste(postsort, lines_under("docs/cluster.md", "Celery's tools")).stdout
    assert f"postsort@{worker['name']}: OK" in shown and '"max-concurrency": 2' in shown


def test_a_worker_that_celery_starts_sorts_and_signs_off(postsort, broker_url):
    postsort.env["POSTSORT_BROKER_URL"] = broker_url
    postsort.run("migrate")
    worker = postsort.start(*CELERY, "worker", "--concurrency", 1, program="celery")
    worker.wait_for_output('"ready"')
    write_digits(postsort.cwd / "mail", 3)
    postsort.run("submit", "mail")
    assert len(postsort.rows()) == 3
    postsort.run(*CELERY, "control", "shutdown", program="celery", status=None)
    worker.wait()
    assert postsort.sql("SELECT name FROM workers") == []


def test_a_worker_sorts_where_processes_are_spawned_as_on_macos(postsort, broker_url):
    at_start_up(postsort, SPAWNING)
    postsort.env["POSTSORT_BROKER_URL"] = broker_url
    worker = postsort.start_worker()
    assert any("spawn_main" in " ".join(process.cmdline()) for process in worker.family())
    labels = write_digits(postsort.cwd / "mail", 5)
    postsort.run("submit", "mail")
    assert {row["source"]: row["guess"] for row in postsort.rows()} == labels
    worker.wait_for_output('"batch done"')
    worker.process.terminate()
    worker.wait()
    wait_until(lambda: not worker.family(), "its processes to end")


def test_a_bug_in_a_batch_is_logged_with_its_traceback_and_fails_one_piece(postsort, broker_url):
    at_start_up(postsort, BUGGY_ENCODER)
    write_digits(postsort.cwd / "mail", 1)
    write_page(postsort.cwd / "mail/blank.bmp", np.full((33, 77), 255, np.uint8))
    assert "in imencode_with_bug" in postsort.start("submit", "mail").wait(3).stderr

    postsort.env["POSTSORT_BROKER_URL"] = broker_url
    worker = postsort.start_worker()
    postsort.run("submit", "mail", "--again", status=3)
    [logged] = [line for line in map(json.loads, worker.stderr.splitlines()) if "traceback" in line]
    assert "in imencode_with_bug" in logged["traceback"]
    assert [row["reason"] == "crashed" for row in postsort.rows()] == [True, False] * 2
