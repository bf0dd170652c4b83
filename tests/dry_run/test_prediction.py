"""`submit --dry-run` says what `submit` then does, and advises only what helps."""

import re
from collections import Counter

import pytest
from PIL import Image

from postsort.shared.dry_run import prediction
from postsort.shared.dry_run.prediction import predict_job
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.statuses import Status
from tests.reading.pages import letter
from tests.support.faults import POISON, write_poison
from tests.support.letters import CODES, TOWNS, back, front, write_document, write_sides
from tests.support.scans import write_blanks, write_codes, write_digits

NO_ADVICE = "No other option that was tried does plainly better.\n"


def test_a_small_job_is_predicted_exactly_and_nothing_is_stored(postsort, redis_server):
    mail = postsort.cwd / "mail"
    write_codes(mail, ["12345"] * 4 + ["99950"] * 3)
    write_blanks(mail, 2)
    (mail / "torn.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (mail / "Thumbs.db").write_text("clutter")
    (postsort.cwd / "bins.csv").write_text("prefix,bin\n123,A\n")
    before = sorted(postsort.cwd.rglob("*"))
    line = ("submit", "mail", "--plan", "bins.csv")

    env = {"POSTSORT_BROKER_URL": redis_server.url}
    shown = postsort.run(*line, "--dry-run", "--no-wait", env=env).stdout

    assert sorted(postsort.cwd.rglob("*")) == before and redis_server.client.dbsize() == 0
    assert shown.startswith("Dry run: read all 10 pieces. Nothing was stored.\n")
    assert re.search(r"Check --plan\. It lacks the codes of \d of 9 pieces, such as 99950", shown)
    postsort.run(*line, status=3)
    outcomes = Counter(row["reason"] or row["status"] for row in postsort.rows())
    assert len(outcomes) >= 4
    for word, count in outcomes.items():
        assert re.search(rf" {word} +{count / 10:.1%}", shown), word


def test_a_large_job_lies_within_what_was_predicted(postsort):
    write_digits(postsort.cwd / "mail/a", 1500)
    write_blanks(postsort.cwd / "mail/b", 300)
    shown = postsort.run("submit", "mail", "--dry-run", "--audit", 0.1).stdout
    postsort.run("submit", "mail", "--audit", 0.1)

    assert "read 500 of about 1,800 pieces" in shown and shown.endswith(NO_ADVICE)
    low, high = map(float, re.search(r"interval ([\d.]+)% to ([\d.]+)%", shown).groups())
    accepted = sum(row["status"] == "accepted" for row in postsort.rows())
    assert low < accepted / 18 < high < low + 8
    low, high = map(int, re.search(r"keying .*\((\d+) minutes to (\d+) minutes", shown).groups())
    assert low < len(postsort.sql("SELECT * FROM review_items")) / 900 * 60 < high


def test_slow_pages_give_a_smaller_sample(tmp_path, monkeypatch):
    write_digits(tmp_path, 300)
    monkeypatch.setattr(prediction, "_READING_SECONDS", 0)
    found = predict_job(tmp_path, ReadingOptions())
    assert (len(found.rows), found.total, found.is_whole) == (100, 300, False)
    likely, low, high = found.share(Status.ACCEPTED)
    assert low < likely <= high and found.sorting_seconds > 0


def test_an_image_that_crashes_the_reader_is_one_failed_piece(postsort):
    first, *_ = write_digits(postsort.cwd / "mail", 4)
    Image.open(postsort.cwd / "mail" / first).save(bad := postsort.cwd / "mail/bad.bmp")
    write_poison(bad, b"SEGV")
    shown = postsort.run("submit", "mail", "--dry-run", env={"PYTHONPATH": POISON}).stdout
    assert "20.0%: crashed 20.0%" in shown


def test_an_empty_folder_and_a_wrong_option_are_told_plainly(postsort):
    (postsort.cwd / "mail").mkdir()
    assert "there is no piece to read" in postsort.run("submit", "mail", "--dry-run").stdout
    postsort.run("submit", "mail", "--dry-run", "--model", "missing.model", status=2)


def german(folder):
    lines = (["Firma Beispiel", "Am Markt 3", f"{10115 + 111 * n} Berlin"] for n in range(10))
    write_sides(folder, map(letter, lines))


def half_upside_down(folder):
    write_sides(folder, [*map(front, CODES * 2), *(front(code)[::-1, ::-1] for code in CODES * 2)])


def presorted(folder):
    """Neighbours have one ZIP code, and only one of them has its last four digits."""
    lasts = [f"{TOWNS[code]} {code}{plus}" for code in CODES for plus in ("", "-1234")]
    write_sides(folder, [letter(["Current Resident", "High Street", last]) for last in lasts])


def four_digits(folder):
    write_codes(folder, [str(1000 + 371 * n) for n in range(20)])


def both_sides(folder):
    backs = [back(), back("sender"), back("stock"), back()] * 2
    sides = [side for pair in zip(map(front, CODES * 2), backs, strict=False) for side in pair]
    write_document(folder / "tray.tif", sides)


def fronts(folder):
    write_sides(folder, map(front, CODES * 3))


def half_blank_by_chance(folder):
    names = [*write_codes(folder, [str(10000 + 371 * n) for n in range(32)])]
    for number, blank in enumerate(write_blanks(folder, 32)):
        # Pairs of two codes, of one code and of none come as often as chance has them.
        (folder / blank).rename(folder / f"{names[number // 4 * 4 + 2]}-{number}.png")


@pytest.mark.parametrize(
    ("write", "given", "advice"),
    [
        (german, {}, ["Give the mail's --country. Its codes are written as in .*DE"]),
        (four_digits, {}, ["Give --digits 4"]),
        (four_digits, {"digits": "4", "region": "0,0,1,0.1"}, ["Leave out --region"]),
        (fronts, {"digits": "4"}, [r"Leave out --digits\. Of 18 pieces, that read 18 in"]),
        (half_upside_down, {"rotate": 0}, [r"Leave out --rotate\. .* read 24 in place of 12"]),
        (both_sides, {}, ["Add --duplex .* In 8 of 8 pairs"]),
        (both_sides, {"duplex": True}, []),
        (fronts, {"duplex": True}, ["Leave out --duplex .* In 9 of 9 pairs"]),
        (half_blank_by_chance, {}, []),
        (presorted, {"min_margin": 99}, []),
        (four_digits, {"digits": "4", "min_margin": 99}, []),
    ],
)
def test_advice(tmp_path, write, given, advice):
    write(tmp_path)
    found = predict_job(tmp_path, ReadingOptions(**given)).advice
    assert len(found) == len(advice) and all(map(re.match, advice, found, strict=True)), found


@pytest.mark.parametrize("listed", [3, 6])
def test_a_directory_is_blamed_only_if_it_lacks_codes(tmp_path, listed):
    fronts(tmp_path / "mail")
    (directory := tmp_path / "codes.txt").write_text("\n".join(CODES[:listed]))
    found = predict_job(tmp_path / "mail", ReadingOptions(directory=directory)).advice
    lacks = "Check --directory. It lacks the codes of 9 of 18 pieces"
    assert [line.partition(", such as ")[0] for line in found] == [lacks] * (listed < len(CODES))
    assert all(code in line for line in found for code in CODES[listed:])
