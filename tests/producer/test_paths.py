"""The column `path`: where each piece's file was last known to be."""

import json
from pathlib import Path

from postsort.producer.watch.move_log import MoveLog
from postsort.shared.store.patient import PatientStore
from tests.producer.test_submit import write_tiff
from tests.producer.test_watch import start_watch, stop
from tests.support.mailroom import field_png
from tests.support.waiting import wait_until


def paths(postsort):
    return [
        row["path"] and str(Path(row["path"]).relative_to(postsort.cwd)) for row in postsort.rows()
    ]


def test_each_row_follows_its_own_file_when_watch_moves_it(local, tmp_path):
    tray = tmp_path / "inbox/tray"
    tray.mkdir(parents=True)
    (tray / "broken.png").write_bytes(b"no image")
    (tray / "scan.png").write_bytes(field_png("12345"))
    write_tiff(tray / "stack.tif", ["11111", "22222"])
    watch = start_watch(local, "inbox", "--move-to", "done")
    expected = ["inbox/tray/broken.png", "done/tray/scan.png", *["done/tray/stack.tif"] * 2]
    wait_until(lambda: paths(local) == expected, "the first moves")
    (tray / "scan.png").write_bytes(field_png("67890"))
    expected.insert(2, "done/tray/scan-2.png")
    wait_until(lambda: paths(local) == expected, "the second scan.png to be moved")
    stop(watch)

    assert (tmp_path / expected[2]).read_bytes() == field_png("67890")
    events = map(json.loads, local.run("events").stdout.splitlines())
    assert {e["id"]: e["path"] for e in events} == {row["id"]: row["path"] for row in local.rows()}


def test_a_move_that_a_kill_kept_out_of_the_rows_is_found_by_the_next_watch(
    local, mailroom, tmp_path
):
    inbox, done = tmp_path / "inbox", tmp_path / "done"
    inbox.mkdir()
    done.mkdir()
    planned = []
    for name in ("claimed.png", "moved.png", "untouched.png"):
        (inbox / name).write_bytes(field_png())
        status = (inbox / name).stat()
        planned.append((name, inbox / name, done / name, (status.st_size, status.st_mtime_ns)))
    local.run("submit", inbox)
    MoveLog(PatientStore(mailroom.database, 0), inbox).note(planned)
    (inbox / "moved.png").rename(done / "moved.png")
    (done / "claimed.png").touch()

    watch = start_watch(local, inbox)
    wait_until(lambda: not local.sql("SELECT 1 FROM pending_moves"), "the notes to be settled")
    stop(watch)
    assert paths(local) == ["inbox/claimed.png", "done/moved.png", "inbox/untouched.png"]


def test_paths_follow_a_renamed_folder_and_stay_when_a_job_gets_another(postsort, tmp_path):
    for name, code in {"first/a.png": "12345", "second/b.png": "67890"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(field_png(code))
    postsort.run("submit", "first", "--job", "day")
    (tmp_path / "first").rename(tmp_path / "renamed")
    postsort.run("submit", "renamed", "--job", "day")
    assert paths(postsort) == ["renamed/a.png"]
    postsort.run("submit", "second", "--job", "day")
    postsort.run("submit", "second/b.png", "--again")
    assert paths(postsort) == ["renamed/a.png", "second/b.png", "second/b.png"]
