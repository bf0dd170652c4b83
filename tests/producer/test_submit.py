import io
import json
import os
import shutil
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from postsort.shared.sample import compose_code
from postsort.shared.scans.decode import decode_page
from postsort.shared.store.database import open_database
from postsort.shared.store.review.keyed import keyed_pieces
from tests.support.scans import write_blanks, write_codes, write_digits, write_page, write_scans


def sources(command):
    return [row["source"] for row in command.rows()]


def pages_of(codes):
    return [Image.fromarray(compose_code(code, np.random.default_rng(1))) for code in codes]


def write_tiff(path, codes, **options):
    first, *rest = pages_of(codes)
    first.save(path, save_all=True, append_images=rest, **options)


@pytest.fixture
def mail(tmp_path):
    (tmp_path / "mail").mkdir()
    return tmp_path / "mail"


@pytest.fixture(params=["pool", "celery"])
def sorter(request, local):
    """Each way of dispatch, on each database."""
    if request.param == "celery":
        local.env["POSTSORT_BROKER_URL"] = request.getfixturevalue("broker_url")
        local.start_worker()
    return local


def test_every_file_gets_one_row_and_a_second_submit_reads_only_the_new(sorter, mail):
    labels = write_scans(mail / "tray", 30) | write_blanks(mail / "tray", 2)
    (mail / "broken.png").write_bytes((mail / "tray/digit-00000.png").read_bytes()[:60])
    (mail / "Thumbs.db").write_bytes(b"clutter")

    first = sorter.run("submit", mail, status=3)

    rows = {row["source"]: row for row in sorter.rows()}
    assert sorted(rows) == ["broken.png", *sorted(f"tray/{name}" for name in labels)]
    assert (rows["broken.png"]["status"], rows["broken.png"]["reason"]) == ("failed", "undecodable")
    assert rows["tray/blank-000000.png"]["reason"] == "blank"
    accepted = [row for row in rows.values() if row["status"] == "accepted"]
    assert len(accepted) >= 20
    assert all(row["code"] == labels[row["source"][5:]] for row in accepted)
    assert all(row["bin"] == row["code"][:3] for row in accepted)
    queued = sorter.sql(
        "SELECT piece_id FROM review_items JOIN piece_images USING (piece_id) WHERE kind = 'review'"
    )
    waiting = {row["id"] for row in rows.values() if row["status"] == "review"}
    assert {item["piece_id"] for item in queued} == waiting
    for words in ("passed over  1", "database", "combined", "5 or 9 digits"):
        assert words in first.stdout

    before = sorter.rows()
    write_digits(mail, 1)
    sorter.run("submit", mail, status=3)
    assert [row for row in sorter.rows() if row["source"] != "digit-000000.png"] == before
    assert len(sorter.rows()) == len(before) + 1


def test_new_content_adds_a_row_even_with_its_old_size_and_time(local, mail):
    first, second = (page.resize((300, 88)) for page in pages_of(["12345", "67890"]))
    path = mail / "scan.bmp"
    first.save(path)
    old = path.stat()
    local.run("submit", mail)

    second.save(path)
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert path.stat().st_size == old.st_size
    local.run("submit", mail)
    rows = local.rows()
    assert len({row["guess"] for row in rows}) == len(rows) == 2

    first.save(path)
    assert "none new" in local.run("submit", mail).stdout
    assert local.rows() == rows


def test_a_failed_row_is_replaced_when_its_file_reads(local, mail):
    write_digits(mail, 1)
    path = mail / "digit-000000.png"
    whole = path.read_bytes()
    for part in (b"", whole[:50]):
        path.write_bytes(part)
        local.run("submit", mail, status=3)
        assert [row["status"] for row in local.rows()] == ["failed"]

    path.write_bytes(whole)
    local.run("submit", mail)
    assert [row["guess"] is None for row in local.rows()] == [False]


def test_a_page_added_to_a_tiff_repeats_no_other_even_when_they_are_recompressed(local, mail):
    write_tiff(mail / "stack.tif", ["11111"])
    local.run("submit", mail)
    write_tiff(mail / "stack.tif", ["11111", "22222"])
    assert "1 read now" in local.run("submit", mail).stdout
    before = local.rows()

    write_tiff(mail / "stack.tif", ["11111", "22222", "33333"], compression="tiff_lzw")
    local.run("submit", mail)

    assert [row["page"] for row in local.rows()] == [1, 2, 3]
    assert local.rows()[:2] == before


def test_a_pdf_that_lacked_only_its_tail_keeps_no_failed_row(local, mail):
    pages_of(["11111"])[0].save(mail / "one.pdf")
    whole = (mail / "one.pdf").read_bytes()
    (mail / "one.pdf").write_bytes(whole[:-30])
    local.run("submit", mail, status=3)
    (mail / "one.pdf").write_bytes(whole)
    local.run("submit", mail)
    assert [row["page"] for row in local.rows()] == [1]


def test_a_plan_may_come_through_a_pipe_and_a_scan_may_not(postsort, mail):
    write_codes(mail, ["12345"])
    reading, writing = os.pipe()
    with os.fdopen(reading) as pipe:
        with os.fdopen(writing, "w") as plan:
            plan.write("code,bin\n000-999,all\n")
        piped, options = f"/dev/fd/{reading}", {"pass_fds": [pipe.fileno()]}
        postsort.run("submit", mail, "--plan", piped, **options)
        assert "neither" in postsort.run("submit", piped, status=2, **options).stderr
    assert postsort.sql("SELECT plan FROM jobs")[0]["plan"]


def test_a_long_file_is_cut_into_many_batches(postsort, mail):
    write_tiff(mail / "stack.tif", ["12345"] * 70)
    postsort.run("submit", mail / "stack.tif")
    assert [(row["source"], row["page"]) for row in postsort.rows()] == [
        ("stack.tif", page) for page in range(1, 71)
    ]
    sizes = [batch["bytes"] for batch in postsort.sql("SELECT bytes FROM batches")]
    assert max(sizes) < (mail / "stack.tif").stat().st_size / 2


def test_the_same_bytes_under_odd_names_are_each_a_piece(local, mail):
    image = io.BytesIO()
    pages_of(["12345"])[0].save(image, "PNG")
    names = {
        b"caf\xe9.png": "caf\\xe9.png",
        b"caf\\xe9.png": "caf\\x5cxe9.png",
        "café.png".encode(): "café.png",
        b"two\nlines\t'%s\".PNG": "two\nlines\t'%s\".PNG",
        b".hidden.png": ".hidden.png",
        b"no extension": "no extension",
        b"image.txt": "image.txt",
    }
    for name in names:
        (mail / os.fsdecode(name)).write_bytes(image.getvalue())

    local.run("submit", mail)
    assert "none new" in local.run("submit", mail).stdout
    assert sorted(sources(local)) == sorted(names.values())


def test_links_are_followed_but_never_in_circles_or_twice(postsort, mail, tmp_path):
    write_digits(mail / "real", 1)
    write_digits(tmp_path / "outside", 1, start=1)
    (mail / "real/up").symlink_to("..")
    (mail / "above").symlink_to(tmp_path)
    (mail / "alias").symlink_to("real")
    (mail / "itself").symlink_to("itself")
    (mail / "out1").symlink_to(tmp_path / "outside")
    (mail / "out2").symlink_to(tmp_path / "outside")
    (mail / "dangling.png").symlink_to("nowhere")
    os.mkfifo(mail / "pipe.png")
    os.mkfifo(mail / "pipe.txt")

    postsort.run("submit", mail, status=3)

    assert {row["source"]: row["reason"] == "unreadable_file" for row in postsort.rows()} == {
        "real/digit-000000.png": False,
        "out1/digit-000001.png": False,
        "dangling.png": True,
        "pipe.png": True,
    }


def test_a_subfolder_that_cannot_be_listed_is_a_failed_row_until_it_can(postsort, mail):
    # Permissions do not stop root, but a path longer than the system takes stops anyone.
    folder = os.open(mail, os.O_RDONLY)
    for _ in range(21):
        os.mkdir("d" * 200, dir_fd=folder)
        inner = os.open("d" * 200, os.O_RDONLY, dir_fd=folder)
        os.close(folder)
        folder = inner
    os.close(folder)

    postsort.run("submit", mail, status=3)
    (row,) = postsort.rows()
    assert (row["reason"], row["source"][-1]) == ("unreadable_file", "/")

    shutil.rmtree(mail / ("d" * 200))
    postsort.run("submit", mail)
    assert postsort.rows() == []


def test_the_database_may_lie_in_the_submitted_folder(postsort, mail):
    write_digits(mail, 3)
    postsort.database_url = f"sqlite:///{mail / 'store.png'}"
    postsort.run("submit", ".", cwd=mail, env={"POSTSORT_DATABASE_URL": "sqlite:///store.png"})
    assert len(postsort.rows()) == 3


def test_a_job_keeps_its_settings_and_refuses_others_unless_started_again(postsort, mail):
    write_digits(mail, 2)
    postsort.run("submit", mail, "--min-margin", 1000)
    write_digits(mail, 2, start=2)

    refused = postsort.run("submit", mail, "--model", "svd", status=2)
    assert "--model" in refused.stderr and "--again" in refused.stderr
    postsort.run("submit", mail, env={"POSTSORT_MIN_MARGIN": 1}, status=2)
    postsort.run("submit", mail)
    assert [(row["job"], row["status"]) for row in postsort.rows()] == [(1, "review")] * 4

    postsort.run("submit", mail, "--model", "svd", "--again")
    assert [row["job"] for row in postsort.rows()] == [1] * 4 + [2] * 4
    assert len({row["model"] for row in postsort.rows()}) == 2


def test_a_named_job_follows_its_folder_to_another_path(postsort, mail, tmp_path):
    write_digits(mail, 2)
    postsort.run("submit", mail, "--job", "monday")
    moved = shutil.copytree(mail, tmp_path / "moved")
    assert "none new" in postsort.run("submit", moved, "--job", "monday").stdout
    assert len(postsort.rows()) == 2


def test_a_code_that_the_plan_lacks_goes_to_review(postsort, mail, tmp_path):
    labels = write_codes(mail, ["10001"] * 4 + ["60606"] * 4)
    (tmp_path / "plan.csv").write_text("code,bin\n100,New York\n")
    postsort.run("submit", mail, "--plan", "plan.csv", "--min-margin", 0)
    read_right = [row for row in postsort.rows() if row["guess"] == labels[row["source"]]]
    assert {(row["guess"], row["code"], row["bin"], row["reason"]) for row in read_right} == {
        ("10001", "10001", "New York", None),
        ("60606", None, None, "not_in_plan"),
    }


def test_a_keyer_is_shown_the_pixels_that_were_read_and_none_of_the_files_notes(local, mail):
    (page,) = pages_of(["40213"])
    exif = Image.Exif()
    exif[274] = 3
    page.save(mail / "bare.png")
    page.rotate(180).save(mail / "turned.png", exif=exif)
    page.convert("RGB").save(mail / "colour.png")
    local.run("submit", mail, "--min-margin", 99)
    shown = [
        Image.open(io.BytesIO(row["content"])) for row in local.sql("SELECT * FROM piece_images")
    ]
    assert [(np.array_equal(image, page), image.info) for image in shown] == [(True, {})] * 3


def test_the_audit_draws_its_share_and_the_same_pieces_each_time(postsort, mail):
    write_digits(mail, 400)
    drawn = []
    for job in (1, 2):
        postsort.run("submit", mail, "--audit", 0.25, "--again")
        audited = postsort.sql(
            "SELECT source FROM results JOIN review_items ON piece_id = id "
            "WHERE kind = 'audit' AND status = 'accepted' AND job = :job ORDER BY source",
            job=job,
        )
        drawn.append(audited)
    assert drawn[0] == drawn[1]
    assert 65 < len(drawn[0]) < 135


def test_the_demo_sorts_its_sample_once_and_its_next_commands_work(postsort):
    postsort.run("demo", "--count", 12)
    printed = postsort.run("demo", "--count", 12, program="producer").stdout
    assert "composed" in printed
    (job,) = json.loads(postsort.run("status", "--format", "json").stdout)["jobs"]
    assert (job["name"], job["state"], job["pieces"]) == ("demo", "finished", 12)
    for line in printed.splitlines():
        if line.startswith("  postsort") and "serve" not in line:
            postsort.run(*line.partition("#")[0].split()[1:])
    assert (postsort.cwd / "sample/labels.csv").read_text().startswith("file,label\ndigit-00000")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--no-wait"], "POSTSORT_BROKER_URL"),
        (["--audit", "5"], "--audit"),
        (["--digits", "five"], "--digits"),
        (["--country", "GB"], "have letters"),
        (["--model", "missing.model"], "missing.model"),
        (["--bin-column", "bin"], "--plan"),
    ],
)
def test_wrong_usage_is_named_and_starts_no_database(postsort, mail, words, named):
    assert named in postsort.run("submit", mail, *words, status=2).stderr
    assert not (postsort.cwd / "postsort.db").exists()


def test_a_job_keeps_its_country_and_checks_plans_and_keyed_codes_against_it(postsort, mail):
    write_blanks(mail, 1)
    (postsort.cwd / "plan.csv").write_text("code,bin\n1010,Vienna\n")
    assert "5 or 9" in postsort.run("submit", mail, "--plan", "plan.csv", status=2).stderr
    first = postsort.run("submit", mail, "--plan", "plan.csv", env={"POSTSORT_COUNTRY": "at"})
    assert "AT (Austria)" in first.stdout
    assert "--country" in postsort.run("submit", mail, "--country", "CH", status=2).stderr
    assert "takes 4 digits" in postsort.run("review", "set", 1, "10100", status=2).stderr
    postsort.run("review", "set", 1, "1010")
    assert "Vienna" in postsort.run("bins", "--plan", "plan.csv").stdout
    postsort.sql("UPDATE jobs SET listed = false")
    assert "--country AT" in postsort.run("status").stdout


def test_under_a_region_the_keyer_gets_the_whole_piece_upright_with_its_code_boxed(local, mail):
    code = compose_code("40213", np.random.default_rng(1))
    upright = np.full((400, 700), 255, np.uint8)
    upright[20:40, 20:200] = 0
    upright[280 : 280 + code.shape[0], 370 : 370 + code.shape[1]] = code
    write_page(mail / "card.png", np.rot90(upright))
    local.run("submit", mail, "--rotate", 90, "--region", "0.5,0.6,1,1", "--min-margin", 99)
    assert [(row["guess"], row["found_by"]) for row in local.rows()] == [("40213", "field")]

    drawn = local.run("review", "show", 1, "--save", "shown.png").stdout
    assert np.array_equal(Image.open(local.cwd / "shown.png"), upright)
    assert ["█" in part for part in drawn.split("\n\n")[:2]] == [True, True]
    local.run("review", "set", 1, "7", status=2)
    local.run("review", "set", 1, "40213")
    with closing(open_database(local.database_url)) as database, database.read() as connection:
        (keyed,) = keyed_pieces(connection)
    assert np.array_equal(decode_page(keyed.image), upright) and keyed.country == "US"
    left, top, right, bottom = (np.array(keyed.box) * (700, 400, 700, 400)).round().astype(int)
    assert left >= 350 and top >= 240
    assert (upright[top:bottom, left:right] < 128).sum() > 0.95 * (code < 128).sum()


def test_a_folder_and_its_subfolder_are_not_sorted_twice_without_a_word(local, mail):
    write_digits(mail / "monday", 2)
    local.run("submit", mail / "monday")
    assert f"Job 1 ({mail}/monday) already has 2 of these" in local.run("submit", mail).stderr
    write_digits(mail / "mon", 1)
    assert "already has" not in local.run("submit", mail / "mon").stderr
    said = local.run("submit", mail / "monday/digit-000000.png").stderr
    assert said.count("already has 1 of these") == 2
