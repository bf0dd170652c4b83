"""An upload that was acknowledged gets its row, whatever dies."""

import io

import pytest
from PIL import Image

from tests.faults.conftest import open_gate, readers_held
from tests.faults.test_chaos import figures_of
from tests.support.faults import POISON, count_rows, payloads_in, write_poison
from tests.support.scans import file_of_codes, write_digits
from tests.support.stations import Site
from tests.support.waiting import wait_until

LETTER = file_of_codes("PNG", ["12345"])
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def poisoned(folder, effect):
    path = folder / f"{effect.decode()}.bmp"
    Image.open(io.BytesIO(LETTER)).save(path)
    write_poison(path, effect)
    return path


def stored_batches(postsort):
    return postsort.sql("SELECT count(payload) AS stored FROM batch_files")[0]["stored"]


def test_workers_sort_an_upload_after_the_server_and_redis_have_died(cluster, redis_server):
    site = Site(cluster)
    redis_server.crash()
    station = site.station()
    answer = station.send("night", {"a.png": LETTER}, wait=0.1)
    assert (answer.status, answer.getheader("Location")) == (202, answer.json["location"])
    assert station.request("GET", answer.json["location"]).status == 202
    assert station.get("jobs/night")["state"] == "queued"
    site.server.kill()
    redis_server.start()
    redis_server.client.flushall()
    cluster.start_worker()
    wait_until(lambda: count_rows(cluster), "the row")
    assert stored_batches(cluster) == 0 and not payloads_in(redis_server)
    site.start()
    station = site.station()
    assert station.request("GET", answer.json["location"]).json["results"][0]["code"] == "12345"
    assert station.rows("night", {"b.png": LETTER})[0]["code"] == "12345"


@only_sqlite
def test_a_backup_holds_what_waits_and_a_server_without_a_broker_sorts_it(cluster):
    site = Site(cluster)
    assert site.station().send("night", {"a.png": LETTER}, wait=0).status == 202
    cluster.run("backup", "copy.db")
    site.server.kill()
    cluster.run("restore", "copy.db")
    cluster.start("review", "serve", "--port", 0, env={"POSTSORT_BROKER_URL": None})
    assert wait_until(cluster.rows, "the row")[0]["code"] == "12345"


def test_cancel_holds_a_job_until_it_is_resumed_and_delete_drops_its_bytes(cluster):
    station = Site(cluster).station()
    location = station.send("held", {"a.png": LETTER}, wait=0).json["location"]
    gone = station.send("gone", {"a.png": LETTER}, wait=0).json["location"]
    assert "/api/v1/jobs/held/resume" in cluster.run("cancel", "held").stdout
    assert "and 1 unread uploaded piece." in cluster.run("delete", "gone", "--yes").stdout
    assert stored_batches(cluster) == 1 and station.request("GET", gone).status == 404
    cluster.start_worker()
    assert station.rows("gone", {"a.png": LETTER})[0]["code"] == "12345"
    for answer in station.send("held", {"b.png": LETTER}), station.request("GET", location):
        assert (answer.status, answer.json["cause"]) == (409, "job_cancelled")
    assert station.get("jobs/held")["state"] == "cancelled" and count_rows(cluster) == 1
    assert station.request("POST", "/api/v1/jobs/held/resume").status == 200
    assert station.request("GET", f"{location}?wait=120").json["results"][0]["code"] == "12345"
    cluster.run("cancel", "held")
    assert station.send("held", {"b.png": LETTER}).status == 409


@only_sqlite
def test_redo_leaves_an_unread_upload_to_be_read_with_the_new_plan(cluster):
    station = Site(cluster).station()
    location = station.send("day", {"a.png": LETTER}, wait=0).json["location"]
    (cluster.cwd / "bins.csv").write_text("prefix,bin\n123,Albany\n")
    cluster.run("redo", "day", "--plan", "bins.csv", "--min-margin", 0)
    cluster.start_worker()
    assert station.request("GET", f"{location}?wait=120").json["results"][0]["bin"] == "Albany"


def test_a_file_that_crashes_or_hangs_the_reader_fails_alone(postsort):
    site = Site(postsort, env={"PYTHONPATH": POISON, "POSTSORT_HANG_SECONDS": 2})
    paths = [poisoned(postsort.cwd, effect) for effect in (b"SEGV", b"HANG")]
    rows = site.station().rows("bad", {p.name: p.read_bytes() for p in paths} | {"a.png": LETTER})
    assert [row["reason"] for row in rows] == ["crashed", "crashed", None]
    assert site.server.returncode is None


def test_an_upload_is_refused_while_the_database_is_away(postgres_server, postgres_url, postsort):
    postsort.env["POSTSORT_DATABASE_URL"] = postgres_url
    station = Site(postsort).station()
    station.rows("day", {"a.png": LETTER})
    postgres_server.crash()
    # The key of a large upload is checked before its body is read.
    for content in (LETTER, LETTER + bytes(1_000_000)):
        answer = station.send("day", {"b.png": content})
        assert (answer.status, answer.json["cause"]) == (503, "unavailable")
        assert answer.getheader("Retry-After") and "postgres" not in answer.json["error"]
    postgres_server.start()
    assert station.rows("day", {"b.png": LETTER})[0]["code"] == "12345"


@only_sqlite
def test_a_worker_breaks_off_a_bulk_batch_for_a_letter(cluster):
    station = Site(cluster).station()
    cluster.start_worker(env={"PYTHONPATH": POISON, "POSTSORT_HANG_SECONDS": 300})
    station.rows("machine", {"a.png": LETTER})
    (folder := cluster.cwd / "bulk").mkdir()
    write_digits(folder, 39)
    poisoned(folder, b"WAIT")
    (cluster.cwd / "poison.gate").touch()
    producer = cluster.start("submit", folder, "--priority", "high")
    wait_until(lambda: readers_held(cluster), "the bulk batch to begin")
    assert station.send("machine", {"b.png": LETTER}, wait=0).status == 202
    open_gate(cluster)
    producer.wait()
    by_id = [row["source"] for row in sorted(cluster.rows(), key=lambda row: row["id"])]
    assert by_id.index("b.png") < by_id.index("WAIT.bmp") and len(by_id) == 42


@pytest.mark.parametrize("part", ["cluster", "local"])
def test_uploads_through_kills_give_one_row_each(postsort, part):
    figures, _ = figures_of(postsort, part, "--scale", 0.02, "--kills", 3, module="uploads")
    assert figures["uploads"] == figures["rows"] == 200 and figures["requests sent again"]
    assert [figures[name] for name in ("lost", "doubled", "failed", "still stored")] == [0] * 4
