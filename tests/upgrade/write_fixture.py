"""Have a released postsort write the site that the upgrade tests start from.

    python -m tests.upgrade.write_fixture PATH/TO/ITS/postsort PATH/TO/ITS/CHECKOUT ARCHIVE.tar.xz

The archive holds mail, two models, the release's reference page, and the same history in an SQLite
file and in a Postgres dump. In both databases the site's folder is written as /site.
"""

import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.commands import Postsort
from tests.support.programs import postgres_path
from tests.support.scans import write_blanks, write_codes, write_digits
from tests.support.servers import PostgresServer, RedisServer
from tests.support.waiting import wait_until
from tests.web.client import Keyer, serve

CODES = ["10001", "20002", "30303", "40213", "60606", "73301", "85001", "97201"]
MODEL = ("--model", "adapted.model")


class Release(Postsort):
    def start(self, *args, **options):
        return super().start(*args, program=Path(sys.argv[1]).absolute(), **options)


def write_models(site):
    with tempfile.TemporaryDirectory() as data, Release(site) as release:
        digits, codes = Path(data, "digits"), Path(data, "codes")
        sets = {digits: write_digits(digits, 300), codes: write_codes(codes, CODES * 10)}
        for folder, labels in sets.items():
            lines = [f"{name},{label}\n" for name, label in labels.items()]
            (folder / "labels.csv").write_text("".join(["file,label\n", *lines]))
        small = ("--method", "svd", "--rank", 3)
        release.run("train", "digits", *small, "--out", site / "trained.model", cwd=data)
        release.run("train", codes, "--base", "trained.model", "--force", "--out", "adapted.model")


def write_mail(site):
    write_codes(site / "tray", CODES, seed=1)
    write_digits(site / "tray", 6)
    write_blanks(site / "tray", 4)
    (site / "tray/broken.png").write_bytes(b"no image")
    write_digits(site / "doubtful", 2, start=6)
    write_codes(site / "unfinished", CODES, seed=2)
    (site / "plan.csv").write_text("code,bin\n000-499,East\n500-999,West\n")
    (site / "directory.txt").write_text("\n".join(CODES))


def key_some(release):
    """One piece is keyed, one rejected, one undone; one audit agrees and one finds a missort."""
    keyer = Keyer(serve(release).link)
    keyed, rejected, undone, _ = (row["id"] for row in release.rows() if row["reason"] == "blank")
    agreed, missorted, *_ = (row for row in release.rows() if len(row["code"] or "") == 5)
    keyer.answer(keyed, "10001", turned=180)
    keyer.answer(rejected, None)
    keyer.answer(undone, "20002", request="undone")
    keyer.post("/api/undo", {"desk": keyer.desk, "request": "undone"})
    keyer.answer(agreed["id"], agreed["code"])
    for compared in (False, True):
        keyer.answer(missorted["id"], "97201", compared=compared)


def write_history(release):
    lists = ("--plan", "plan.csv", "--directory", "directory.txt")
    release.run("submit", "tray", *MODEL, *lists, "--min-margin", 0, "--audit", 1, status=3)
    key_some(release)
    release.run("submit", "doubtful", *MODEL, "--rotate", 90, "--min-margin", 99)

    shutil.rmtree(release.cwd / "sorted", ignore_errors=True)
    write_digits(release.cwd / "inbox", 3, start=8)
    quick = {"POSTSORT_SETTLE_SECONDS": 0.2}
    watch = release.start("watch", "inbox", "--move-to", "sorted", *MODEL, env=quick)
    wait_until(lambda: not any((release.cwd / "inbox").iterdir()), "the files to be moved")
    watch.signal(signal.SIGTERM)
    watch.wait(130)

    with RedisServer() as redis:
        queued = {"POSTSORT_BROKER_URL": redis.url}
        release.run("submit", "unfinished", *MODEL, "--no-wait", env=queued)
    move_site(release, release.cwd, "/site")


def move_site(postsort, old, new):
    for table, column in (("jobs", "path"), ("move_targets", "path"), ("move_targets", "target")):
        move = f"UPDATE {table} SET {column} = replace({column}, :old, :new)"
        postsort.sql(move, old=str(old), new=str(new))


def main():
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as postgres:
        site, url = Path(folder).resolve(), postgres.new_database()
        write_models(site)
        write_mail(site)
        shutil.copy(Path(sys.argv[2], "docs/reference.md"), site)
        with Release(site) as release:
            write_history(release)
            release.sql("VACUUM INTO :file", file=str(site / "released.db"))
        with Release(site, url) as release:
            write_history(release)
        dump = [postgres_path("pg_dump"), "--no-owner", "--file", site / "released.sql", url]
        subprocess.run(dump, check=True)
        with tarfile.open(sys.argv[3], "w:xz") as archive:
            for path in sorted(set(site.iterdir()) - set(site.glob("postsort.db*"))):
                archive.add(path, path.name)


if __name__ == "__main__":
    main()
