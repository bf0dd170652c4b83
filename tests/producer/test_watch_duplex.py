"""A hot folder whose scanner saves both sides."""

import io

import pytest
from PIL import Image

from postsort.producer.watch.partners import PartnerWaits
from tests.producer.test_watch import start_watch, stop
from tests.support.letters import CODES, back, front, write_sides
from tests.support.waiting import wait_until

A, B, C, *_ = CODES


def wait_for_codes(command, *expected):
    def codes():
        return [(row["source"], row["code"]) for row in command.rows()]

    wait_until(lambda: codes() == list(expected), f"the rows {expected}")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def watch_both_sides_arrive(command):
    inbox, done = command.cwd / "inbox", command.cwd / "done"
    write_sides(inbox, [front(A), back(), back("sender")])
    watch = start_watch(command, inbox, "--duplex", "--move-to", done)
    wait_for_codes(command, ("scan1.png", A), ("scan3.png", None))
    watch.wait_for_output("1 side without a partner: scan3.png")
    wait_until(lambda: names_in(done) == ["scan1.png", "scan2.png"], "both files to be moved")
    ids = [row["id"] for row in command.rows()]

    whole = io.BytesIO()
    Image.fromarray(front(B)).save(whole, "PNG")
    (inbox / "scan4.png").write_bytes(whole.getvalue()[:500])
    wait_until(lambda: command.rows()[1]["reason"] == "side_unreadable", "the half to be tried")
    assert names_in(inbox) == ["scan3.png", "scan4.png"]
    (inbox / "scan4.png").write_bytes(whole.getvalue())
    wait_for_codes(command, ("scan1.png", A), ("scan3.png", B))
    wait_until(lambda: not names_in(inbox), "the late pair to be moved")
    assert [row["id"] for row in command.rows()] == ids

    # The scanner numbers from 1 again, and its first image is the very same as before.
    write_sides(inbox, [front(A), front(C)])
    wait_for_codes(command, ("scan1.png", A), ("scan1.png", None), ("scan3.png", B))
    wait_until(lambda: len(names_in(done)) == 6, "the second tray to be moved")
    stop(watch)
    assert command.rows()[1]["reason"] == "conflict"
    assert "read again   3" in command.run("redo", 1).stdout
    wait_for_codes(command, ("scan1.png", A), ("scan1.png", None), ("scan3.png", B))


def test_a_second_side_may_come_later_and_both_files_are_moved(postsort):
    watch_both_sides_arrive(postsort)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_second_side_may_come_later_through_celery(cluster):
    cluster.start_worker()
    watch_both_sides_arrive(cluster)


def test_a_tray_is_not_paired_while_a_file_arrives_before_others_but_not_for_ever():
    waits = PartnerWaits()
    ready = {name: name.encode() for name in ("a/2.png", "a/10.png", "b/1.png", "b/2.png")}
    rounds = []
    for _ in range(200):
        rounds.append(waits.to_pair(ready, ["a/9.png", "b/10.png"]))
        waits.end_round()
    assert rounds[0] == (["b/1.png", "b/2.png"], {"b/1.png", "b/2.png"})
    assert rounds[20] == (["b/1.png", "b/2.png"], set())
    assert rounds[-1] == (list(ready), set())
