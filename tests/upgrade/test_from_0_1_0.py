"""What release 0.1.0 wrote and documented still works. write_fixture.py made the archive."""

import inspect
import json
import re
import shlex
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest
import sqlalchemy as sa

from postsort import api
from postsort.shared.feed_order import feed_key, queue_key
from postsort.shared.store.database import open_database
from scripts import write_reference
from tests.support.programs import postgres_path
from tests.support.scans import write_digits
from tests.support.waiting import wait_until
from tests.upgrade.write_fixture import CODES, move_site
from tests.web.client import Keyer, serve

RENAMED = {"png": "content", "stamps": "fingerprints"}


@pytest.fixture
def site(tmp_path):
    with tarfile.open(Path(__file__).with_name("release-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def released(local, site):
    """The command, on each database as the release left it."""
    if local.database_url.startswith("sqlite"):
        (site / "released.db").rename(site / "postsort.db")
        with closing(sqlite3.connect(site / "postsort.db")) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    else:
        load = [postgres_path("psql"), "--set=ON_ERROR_STOP=1", local.database_url]
        # Only the newest releases of psql know these two commands.
        dump = re.sub(rb"(?m)^\\(un)?restrict .*", b"", (site / "released.sql").read_bytes())
        subprocess.run(load, input=dump, check=True, stdout=subprocess.DEVNULL)
    move_site(local, "/site", site)
    return local


def everything(postsort):
    """The rows of each table and of `results`, in the order of their first column."""
    with postsort.connect() as connection:
        names = {*sa.inspect(connection).get_table_names(), "results"} - {"alembic_version"}
    return {name: postsort.sql(f"SELECT * FROM {name} ORDER BY 1") for name in names}


def as_dict(rules):
    return json.loads(rules) if isinstance(rules, str) else rules


def test_migrating_keeps_every_row_decision_and_image(released):
    before = everything(released)
    statuses = {"accepted", "review", "reviewed", "rejected", "failed"}
    assert {row["status"] for row in before["results"]} == statuses
    assert {row["action"] for row in before["decisions"]} >= {"keyed", "agreed", "disagreed"}
    assert any(row["undone_at"] for row in before["decisions"])
    assert "postsort migrate" in released.run("status", status=1).stderr

    released.run("migrate")

    after = everything(released)
    for old, new, turn in zip(before["jobs"], after["jobs"], (None, 90, None, None), strict=True):
        assert as_dict(new.pop("rules")) == as_dict(old.pop("rules")) | {"rotate": turn}
    for name, rows in before.items():
        if name == "secrets":
            assert all(row in after[name] for row in rows)
            continue
        for old, new in zip(rows, after[name], strict=True):
            assert old == {column: new[RENAMED.get(column, column)] for column in old}, name
    assert list(after["results"][0])[: len(before["results"][0])] == list(before["results"][0])
    assert all(row["found_by"] == (row["guess"] and "field") for row in after["results"])
    exported = json.loads(released.run("results", "--format", "json").stdout)
    assert sorted(row["id"] for row in exported) == [row["id"] for row in before["results"]]
    for image in (before["piece_images"][0], before["piece_images"][-1]):
        released.run("review", "show", image["piece_id"], "--save", "shown.png")
        assert (released.cwd / "shown.png").read_bytes() == image["png"]


def test_migrated_rows_have_their_paths_and_feed_order(released, site):
    released.run("migrate")
    rows = json.loads(released.run("results", "--format", "json").stdout)
    assert all(Path(row["path"]).is_file() for row in rows)
    moved = {Path(row["path"]) for row in rows if row["path"].startswith(f"{site}/sorted/")}
    assert moved == set((site / "sorted").iterdir())
    keys = released.sql("SELECT source, feed_key FROM pieces")
    assert all(row["feed_key"] == feed_key(row["source"]) for row in keys)
    queue = released.sql("SELECT * FROM pieces JOIN review_items ON id = piece_id")
    assert queue and all(row["queue_key"] == queue_key(row["source"], row["page"]) for row in queue)


def test_the_database_keeps_the_identity_under_which_its_batches_wait_in_redis(released, site):
    [origin] = released.sql("SELECT value FROM secrets WHERE name = 'identity'")
    if released.database_url.startswith("sqlite"):
        copy = (site / "postsort.db").stat().st_ino
    else:
        oid = "SELECT oid FROM pg_database WHERE datname = current_database()"
        copy = released.sql(oid)[0]["oid"]
    released.run("migrate")
    with closing(open_database(released.database_url)) as database:
        assert database.identity() == sha256(f"{origin['value']} {copy}".encode()).hexdigest()[:12]


def test_work_goes_on_where_the_release_left_it(released, site):
    [token] = released.sql("SELECT value FROM secrets WHERE name = 'review_token'")
    released.run("migrate")
    before = released.rows()

    options = ("--model", "adapted.model", "--plan", "plan.csv", "--directory", "directory.txt")
    released.run("submit", "tray", *options, status=3)
    released.run("submit", "doubtful")
    assert released.rows() == before

    [resume] = re.findall(r"postsort (submit .+)", released.run("status").stdout)
    released.run(*shlex.split(resume))
    resumed = released.rows()[len(before) :]
    assert {row["model"] for row in resumed} == {api.load_model(site / "adapted.model").hash}
    assert sum(row["guess"] == code for row, code in zip(resumed, CODES, strict=True)) >= 6

    write_digits(site / "inbox", 2, start=10)  # The first of the two has been read before.
    released.start("watch", "inbox", "--move-to", "sorted", env={"POSTSORT_SETTLE_SECONDS": 0.2})
    wait_until(lambda: not any((site / "inbox").iterdir()), "the files to be moved")
    added = released.rows()[len(before) + len(CODES) :]
    assert [row["source"] for row in added] == ["digit-000011.png"]

    server = serve(released)
    assert server.link.endswith(token["value"])
    keyer = Keyer(server.link)
    digit = keyer.claim(job=2)[0]
    assert digit["image"].startswith("data:image/png;base64,iVBOR")
    assert keyer.answer(digit["id"], "7")["outcome"] == "saved"
    blank = [row["id"] for row in before if row["reason"] == "blank"][-1]
    [content] = released.sql("SELECT digest FROM pieces WHERE id = :id", id=blank)
    assert keyer.answer(blank, "7", **content)["outcome"] == "doubted"
    assert keyer.answer(blank, "60606", **content)["message"] == "bin West"


@pytest.mark.parametrize("name", ["trained.model", "adapted.model"])
def test_the_releases_models_load_and_read(site, name):
    reader = api.Reader(api.load_model(site / name))
    digits = write_digits(site / "digits", 20, start=400)
    readings = reader.read_all([site / "digits" / file for file in digits])
    assert sum(r.guess == label for r, label in zip(readings, digits.values(), strict=True)) >= 17
    readings = reader.read_all(sorted((site / "unfinished").iterdir()))
    assert sum(r.guess == code for r, code in zip(readings, CODES, strict=True)) >= 5


def names_in(reference):
    """Each setting, each command, and each command's options with the choices that they take."""
    names = set(re.findall(r"^\| `(POSTSORT_\w+)`", reference, re.M))
    for command, text in re.findall(r"^### (.+)\n\n```text\n([^\0]*?)^```", reference, re.M):
        names.add(command)
        for flags, choices in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)(?: \[(.+?)\])?", text, re.M):
            names |= {(command, f, c) for f in flags.split(", ") for c in choices.split("|")}
    return names


def test_every_command_option_and_setting_of_the_release_is_still_there(site):
    promised = names_in((site / "reference.md").read_text())
    assert {"POSTSORT_PLAN", ("postsort results", "--format", "xlsx")} <= promised
    assert promised - names_in(write_reference.render()) == set()


def test_every_name_of_the_releases_python_api_is_still_there(site):
    keywords = {"model", "digits", "min_margin", "directory", "region", "rotate"}
    assert keywords <= set(inspect.signature(api.Reader).parameters)
    model = api.load_model(site / "trained.model")
    assert isinstance(model, api.Model) and model.method == "svd"
    assert model.hash and model.trained_on and model.digit_threshold and model.code_threshold
    reading = api.Reader("combined", digits=5).read(site / "unfinished/code-000000.png")
    fields = ("guess", "runner_up", "residual", "margin", "reason", "detail", "doubt")
    assert api.Reading._fields[: len(fields)] == fields
    assert (reading.guess, reading.accepted) == (CODES[0], reading.reason is None)
    with pytest.raises(api.ScanError):
        api.Reader(model).read(site / "tray/broken.png")
    with pytest.raises(api.PostsortError):
        api.load_model(site / "missing.model")


def test_redo_keeps_the_ids_and_answers_of_the_release(released, site):
    def standing():
        rows = [row for row in released.rows() if row["job"] == 1]
        return {row["id"]: row["reviewed_by"] and (row["code"], row["reviewed_by"]) for row in rows}

    released.run("migrate")
    before = standing()
    assert any(before.values())
    summary = released.run("redo", 1, "--plan", "plan.csv", status=3).stdout
    assert "0 pieces changed bin" in summary and "read again" not in summary
    summary = released.run("redo", 1, "--model", "combined", status=3).stdout
    assert "read again" in summary and "keep their readings" not in summary
    assert standing() == before
