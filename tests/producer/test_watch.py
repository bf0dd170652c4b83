import io
import json
import shutil
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from postsort.producer.watch.moving import Mover
from postsort.shared.intake.folder import Folder
from postsort.shared.store.patient import PatientStore
from tests.producer.test_submit import pages_of, write_tiff
from tests.support.mailroom import Mailroom
from tests.support.scans import write_digits
from tests.support.waiting import wait_until

# A day and two hours apart, so that their dates always differ.
WEST, EAST = {"TZ": "<-12>12"}, {"TZ": "<+14>-14"}


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def start_watch(command, *words, env=None):
    watch = command.start("watch", *words, env={"POSTSORT_SETTLE_SECONDS": 0.2} | (env or {}))
    watch.wait_for_output("Watching")
    return watch


def stop(watch):
    watch.signal(signal.SIGTERM)
    watch.wait(status=130)
    assert watch.family() == []
    assert "Traceback" not in watch.output


def wait_for(command, expected):
    """Until the rows are exactly these: (source, page, whether it failed)."""

    def rows():
        return [(row["source"], row["page"], row["status"] == "failed") for row in command.rows()]

    wait_until(lambda: sorted(rows()) == sorted(expected), f"the rows {expected}")


def png_of(code):
    image = io.BytesIO()
    pages_of([code])[0].save(image, "PNG")
    return image.getvalue()


def test_a_file_that_arrives_in_parts_is_read_once_and_a_reused_name_again(local, inbox):
    watch = start_watch(local, inbox)
    whole = png_of("12345")
    with (inbox / "scan.png").open("wb", buffering=0) as file:
        wait_for(local, [("scan.png", 1, True)])
        file.write(whole[:500])
        wait_until(lambda: "cut short" in local.rows()[0]["detail"], "the half to be tried")
        file.write(whole[500:])
    wait_for(local, [("scan.png", 1, False)])

    (inbox / "scan.png").write_bytes(png_of("67890"))
    (inbox / "next.png.part").write_bytes(whole)
    wait_for(local, [("scan.png", 1, False)] * 2)
    (inbox / "next.png.part").rename(inbox / "next.png")
    wait_for(local, [("next.png", 1, False), *[("scan.png", 1, False)] * 2])
    stop(watch)


def test_files_that_read_before_their_last_bytes_came_end_with_one_row(local, inbox):
    for name in ("a.png", "b.pdf"):
        pages_of(["12345"])[0].save(inbox / name)
    wholes = {path: path.read_bytes() for path in inbox.iterdir()}
    for path, whole in wholes.items():
        path.write_bytes(whole[: -30 if path.suffix == ".pdf" else -3])
    watch = start_watch(local, inbox)
    wait_for(local, [("a.png", 1, False), ("b.pdf", 1, False), ("b.pdf", 2, True)])
    for path, whole in wholes.items():
        path.write_bytes(whole)
    done = "SELECT sum(pieces) AS pieces FROM batches WHERE state = 'done'"
    wait_until(lambda: local.sql(done)[0]["pieces"] >= 4, "the whole image to be read")
    wait_for(local, [("a.png", 1, False), ("b.pdf", 1, False)])
    stop(watch)


def test_the_next_day_has_its_own_job_and_model_and_repeats_nothing(local, inbox):
    write_digits(inbox, 1)
    write_tiff(inbox / "stack.tif", ["11111"])
    watch = start_watch(local, inbox, env=WEST)
    first_day = [("digit-000000.png", 1, False), ("stack.tif", 1, False)]
    wait_for(local, first_day)
    watch.kill()

    (inbox / "digit-000000.png").touch()
    write_tiff(inbox / "stack.tif", ["11111", "22222"])
    watch = start_watch(local, inbox, env=EAST)
    wait_for(local, [*first_day, ("stack.tif", 2, False)])
    stop(watch)

    write_digits(inbox, 1, start=1)
    watch = start_watch(local, inbox, "--model", "lsq", env=EAST)
    wait_for(local, [*first_day, ("stack.tif", 2, False), ("digit-000001.png", 1, False)])
    wait_until(lambda: not local.sql("SELECT 1 FROM jobs WHERE NOT listed"), "the job to be listed")
    stop(watch)

    rows = local.rows()
    assert [row["job"] for row in rows] == [1, 1, 2, 3]
    assert rows[0]["model"] == rows[2]["model"] != rows[3]["model"]
    jobs = json.loads(local.run("status", "--format", "json").stdout)["jobs"]
    assert [job["state"] for job in jobs] == ["finished"] * 3


def test_files_are_moved_only_once_their_rows_are_in_and_overwrite_nothing(cluster, inbox):
    done = inbox / "done"
    (inbox / "scan.png").write_bytes(png_of("12345"))
    (inbox / "broken.png").write_bytes(b"no image")
    watch = start_watch(cluster, inbox, "--move-to", done)
    sent = "SELECT sum(pieces) AS pieces FROM batches WHERE state = 'waiting'"
    wait_until(lambda: cluster.sql(sent)[0]["pieces"] == 2, "the files to be sent")
    (inbox / "later.png").write_bytes(png_of("55555"))
    wait_until(lambda: cluster.sql(sent)[0]["pieces"] == 3, "some more listings")
    assert list(done.iterdir()) == []

    cluster.start_worker()
    wait_until(lambda: len(list(done.iterdir())) == 2, "the files to be moved")
    (inbox / "scan.png").write_bytes(png_of("67890"))
    wait_until((done / "scan-2.png").exists, "the second scan.png to be moved")
    stop(watch)

    assert (done / "scan.png").read_bytes() == png_of("12345")
    assert sorted(path.name for path in inbox.iterdir()) == ["broken.png", "done"]
    sources = [row["source"] for row in cluster.rows()]
    assert sources == ["broken.png", "later.png", "scan.png", "scan.png"]


def test_a_page_written_into_a_file_that_was_already_moved_is_read(postsort, inbox, tmp_path):
    write_tiff(tmp_path / "longer.tif", ["11111", "22222"])
    write_tiff(inbox / "stack.tif", ["11111"])
    with (inbox / "stack.tif").open("r+b") as scanner:
        watch = start_watch(postsort, inbox, "--move-to", "done")
        wait_until((tmp_path / "done/stack.tif").exists, "the file to be moved")
        scanner.write((tmp_path / "longer.tif").read_bytes())
    wait_for(postsort, [("stack.tif", 1, False), ("stack.tif", 2, False)])
    stop(watch)


def test_an_open_file_is_not_copied_away_to_another_file_system(postsort, inbox, tmp_path):
    write_tiff(tmp_path / "longer.tif", ["11111", "22222"])
    write_tiff(inbox / "open.tif", ["11111"])
    write_tiff(inbox / "shut.tif", ["33333"])
    longer = (tmp_path / "longer.tif").read_bytes()
    with TemporaryDirectory(dir="/dev/shm") as done:
        with (inbox / "open.tif").open("r+b") as scanner:
            watch = start_watch(postsort, inbox, "--move-to", done)
            wait_until(lambda: not (inbox / "shut.tif").exists(), "the closed file to be moved")
            scanner.write(longer)
        wait_until(lambda: not any(inbox.iterdir()), "both files to be moved")
        stop(watch)
        assert Path(done, "open.tif").read_bytes() == longer
    wait_for(postsort, [("open.tif", 1, False), ("open.tif", 2, False), ("shut.tif", 1, False)])


def test_resuming_any_job_of_a_watched_folder_repeats_nothing(local, inbox):
    write_digits(inbox, 1)
    local.run("submit", inbox)
    write_digits(inbox, 1, start=1)
    watch = start_watch(local, inbox, "--move-to", inbox / "done")
    wait_until(lambda: not any(inbox.glob("*.png")), "the files to be moved")
    stop(watch)
    write_digits(inbox, 1, start=2)
    for job in (2, 1):
        local.run("submit", inbox, "--job", job)
    assert [row["job"] for row in local.rows()] == [1, 2, 2]


def test_a_file_whose_share_was_away_just_as_its_turn_came_is_still_read(postsort, inbox, tmp_path):
    write_digits(inbox, 1)
    watch = start_watch(postsort, inbox, env={"POSTSORT_SETTLE_SECONDS": 1})
    released = "SELECT 1 FROM jobs WHERE listed AND producer IS NULL"
    wait_until(lambda: postsort.sql(released), "the first file")
    postsort.sql("UPDATE jobs SET producer = 'elsewhere/1/a', leased_until = '2999-01-01'")
    write_digits(inbox, 1, start=1)
    watch.wait_for_output("Another process")
    away = inbox.rename(tmp_path / "away")
    inbox.mkdir()
    postsort.sql("UPDATE jobs SET producer = NULL, leased_until = NULL, listed = false")
    wait_until(lambda: postsort.sql("SELECT 1 FROM jobs WHERE listed"), "the listing to end")
    away.rename(inbox)
    wait_for(postsort, [("digit-000000.png", 1, False), ("digit-000001.png", 1, False)])
    stop(watch)


def test_a_folder_that_goes_away_is_waited_for(postsort, inbox, tmp_path):
    write_digits(inbox, 1)
    watch = start_watch(postsort, inbox)
    wait_for(postsort, [("digit-000000.png", 1, False)])
    away = inbox.rename(tmp_path / "away")
    watch.wait_for_output("Waiting for it")
    write_digits(away, 1, start=1)
    away.rename(inbox)
    wait_for(postsort, [("digit-000000.png", 1, False), ("digit-000001.png", 1, False)])
    stop(watch)


def test_two_watches_of_one_folder_read_and_move_each_file_once(postsort, inbox, tmp_path):
    postsort.run("migrate")
    watches = [start_watch(postsort, inbox, "--move-to", "done") for _ in range(2)]
    labels = write_digits(inbox, 40)
    wait_until(lambda: not any(inbox.iterdir()), "the files to be moved")
    for watch in watches:
        stop(watch)
    wait_for(postsort, [(name, 1, False) for name in labels])
    assert sorted(path.name for path in (tmp_path / "done").iterdir()) == sorted(labels)


def test_a_running_watch_stops_when_the_schema_changes(postsort, inbox):
    watch = start_watch(postsort, inbox)
    postsort.sql("UPDATE alembic_version SET version_num = '9999'")
    write_digits(inbox, 1)
    assert "Upgrade postsort" in watch.wait(status=1).stderr
    assert postsort.rows() == []


@pytest.mark.parametrize("replaced", [False, True])
def test_a_watch_stops_and_moves_nothing_once_its_sqlite_file_is_gone(postsort, inbox, replaced):
    watch = start_watch(postsort, inbox, "--move-to", "done")
    watch.signal(signal.SIGSTOP)
    for path in postsort.cwd.glob("postsort.db*"):
        path.unlink()
    if replaced:
        postsort.run("migrate")
    labels = write_digits(inbox, 1)
    watch.signal(signal.SIGCONT)
    assert "deleted or replaced" in watch.wait(status=1).stderr
    assert [path.name for path in inbox.iterdir()] == list(labels)
    assert (postsort.cwd / "postsort.db").exists() == replaced


def test_a_letter_that_takes_a_failed_files_name_is_moved_and_the_failure_stays(postsort, inbox):
    (inbox / "scan.png").write_bytes(png_of("12345")[:900])
    watch = start_watch(postsort, inbox, "--move-to", "done")
    wait_for(postsort, [("scan.png", 1, True)])
    (inbox / "scan.png").write_bytes(png_of("67890"))
    wait_until(lambda: not any(inbox.iterdir()), "the file to be moved")
    stop(watch)
    wait_for(postsort, [("scan.png", 1, True), ("scan.png", 1, False)])


def test_the_files_of_a_linked_folder_are_read_and_not_moved(postsort, inbox, tmp_path):
    write_digits(tmp_path / "archive/old", 1)
    (inbox / "link").symlink_to(tmp_path / "archive")
    [own] = write_digits(inbox, 1, start=1)
    watch = start_watch(postsort, inbox, "--move-to", "done")
    wait_until(lambda: not (inbox / own).exists(), "the folder's own file to be moved")
    stop(watch)
    wait_for(postsort, [(own, 1, False), ("link/old/digit-000000.png", 1, False)])
    assert (tmp_path / "archive/old/digit-000000.png").exists()
    assert [path.name for path in (tmp_path / "done").iterdir()] == [own]


@pytest.fixture
def store(sqlite_url):
    with Mailroom(sqlite_url) as mailroom:
        yield PatientStore(mailroom.database, 0)


def test_a_watch_that_is_overtaken_while_it_copies_overwrites_nothing(tmp_path, store, monkeypatch):
    copy = shutil.copyfileobj

    def move(name):
        with Folder(tmp_path / name) as folder:
            finished = {"scan.png": folder.fingerprint("scan.png")}
            Mover(tmp_path / name, Path(done)).move(store, folder, finished)

    def let_the_other_pass(original, file):
        monkeypatch.undo()
        move("fast")
        copy(original, file)

    for name in ("slow", "fast"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "scan.png").write_text(name)
    monkeypatch.setattr(shutil, "copyfileobj", let_the_other_pass)
    with TemporaryDirectory(dir="/dev/shm") as done:
        move("slow")
        moved = {path.name: path.read_text() for path in Path(done).iterdir()}
    assert moved == {"scan.png": "fast", "scan-2.png": "slow"}
    assert list(tmp_path.glob("*/scan.png")) == []


def test_ctrl_c_in_the_middle_of_a_move_leaves_the_scan_in_one_place(inbox, store, monkeypatch):
    replace = Path.replace

    def replace_and_interrupt(path, target):
        replace(path, target)
        signal.raise_signal(signal.SIGINT)
        return target

    (inbox / "scan.png").write_text("scan")
    monkeypatch.setattr(Path, "replace", replace_and_interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with TemporaryDirectory(dir="/dev/shm") as done, Folder(inbox) as folder:
        with pytest.raises(KeyboardInterrupt):
            finished = {"scan.png": folder.fingerprint("scan.png")}
            Mover(inbox, Path(done)).move(store, folder, finished)
        signal.signal(signal.SIGINT, handler)
        assert [*inbox.iterdir(), *Path(done).iterdir()] == [Path(done, "scan.png")]
