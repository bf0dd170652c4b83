"""Files may vanish, change or do harm in the middle of a job."""

import shutil

import pytest
from PIL import Image

from tests.faults.conftest import readers_held
from tests.support.faults import count_batches, outcomes, write_poison
from tests.support.waiting import wait_until

MOST_TRIES = 5


def test_two_submits_of_one_folder_at_once_make_one_job(sorter, mail):
    (sorter.cwd / "poison.gate").touch()
    first = sorter.start("submit", mail.folder)
    second = mail.start_sorting(sorter)
    wait_until(lambda: "Another process" in first.output + second.output, "one to wait")
    mail.finish_sorting(sorter, first)
    second.wait()
    mail.assert_sorted(sorter)
    assert {row["job"] for row in sorter.rows()} == {1}


def test_a_symlink_loop_reads_each_file_once(postsort, few, tmp_path):
    folder = shutil.copytree(few.folder, tmp_path / "scans")
    (folder / "inner").mkdir()
    (folder / "inner/up").symlink_to(folder)
    (folder / "inner/ping").symlink_to("pong")
    (folder / "inner/pong").symlink_to("ping")
    postsort.run("submit", folder)
    few.assert_sorted(postsort)


@pytest.mark.parametrize("moment", ["before its first reading", "after Redis lost it"])
def test_files_that_vanish_change_or_cannot_be_read_midway_harm_no_other(
    cluster, few, redis_server, tmp_path, moment
):
    folder = shutil.copytree(few.folder, tmp_path / "scans")
    gone, changed, unreadable = sorted(folder.iterdir())[-3:]
    if moment == "before its first reading":
        # With room for one batch, the producer has listed the folder and waits for a worker.
        tiny = {"POSTSORT_BROKER_MEGABYTES": 0.001}
        producer = cluster.start("submit", folder, "--no-wait", env=tiny)
        wait_until(lambda: count_batches(cluster, "waiting"), "the first batch")
    else:
        producer = cluster.run("submit", folder, "--no-wait")
        redis_server.client.flushall()

    gone.unlink()
    shutil.copy(folder / "blank-000000.png", changed)
    unreadable.unlink()
    unreadable.symlink_to("missing.png")  # Unlike a file's mode, this stops root too.
    cluster.start_worker()
    producer.wait(None)
    cluster.run("submit", folder, status=3)

    touched = {gone.name: "failed", changed.name: "review", unreadable.name: "failed"}
    assert outcomes(cluster) == [
        (name, 1, touched[name], "", "") if name in touched else (name, *rest)
        for name, *rest in few.expected
    ]
    failures = {row["reason"] for row in cluster.rows() if row["status"] == "failed"}
    assert failures == {"unreadable_file"}

    unreadable.unlink()
    for path in (gone, unreadable):
        shutil.copy(few.folder / path.name, path)
    cluster.run("submit", folder)
    assert {row[0] for row in set(outcomes(cluster)) ^ set(few.expected)} <= {changed.name}
    assert len(cluster.rows()) == len(few.expected)


@pytest.mark.parametrize(
    ("dispatch", "database_url"),
    [("local", "sqlite"), ("cluster", "postgres")],
    indirect=["database_url"],
)
@pytest.mark.parametrize("effect", [b"SEGV", b"HANG"])
def test_an_image_that_crashes_or_hangs_its_process_fails_alone(
    request, dispatch, database_url, few, tmp_path, effect
):
    folder = shutil.copytree(few.folder, tmp_path / "scans")
    poison = folder / "digit-00009.bmp"
    Image.open(folder / "digit-00008.png").save(poison)
    write_poison(poison, effect)
    postsort = request.getfixturevalue(dispatch)
    postsort.env["POSTSORT_HANG_SECONDS"] = "3"
    if dispatch == "cluster":
        postsort.start_worker(concurrency=2)

    postsort.run("submit", folder, status=3)

    assert outcomes(postsort) == sorted([*few.expected, (poison.name, 1, "failed", "", "")])
    assert [row["reason"] for row in postsort.rows() if row["status"] == "failed"] == ["crashed"]
    assert 1 < len(readers_held(postsort)) <= MOST_TRIES
