"""`train` and `evaluate`, run as a user runs them."""

import json

import pytest
from playwright.sync_api import sync_playwright

from tests.support.scans import write_scans
from tests.training.data_sets import some_digits, write_idx, write_text

PLAIN = ("--method", "svd", "--features", "pixels", "--rank", 8)


def evaluated(postsort, *arguments):
    return json.loads(postsort.run("evaluate", *arguments, "--format", "json").stdout)


@pytest.fixture
def splits(tmp_path):
    write_idx(tmp_path / "digits", *some_digits(1000))
    return write_idx(tmp_path / "digits", *some_digits(300, start=1000), "t10k")


def test_a_model_is_trained_on_one_split_and_evaluated_on_the_other(postsort, splits):
    trained = postsort.run("train", splits, *PLAIN, "--holdout", "0.2", "--out", "mine.model")
    assert "Using only the training split" in trained.stderr
    assert "Too few samples" in trained.stderr
    fitted = int(trained.stderr.split("Training on ")[1].split()[0])
    assert abs(fitted - 800) <= 5
    assert f"On the {1000 - fitted} held-out samples" in trained.stdout

    figures = evaluated(postsort, splits, "--model", "mine.model")
    assert figures["count"] == sum(map(sum, figures["confusion"])) == 300
    assert 0 < figures["error_rate"] < 0.15
    assert not (postsort.cwd / "postsort.db").exists()


def test_a_subset_of_the_digits_trains_and_evaluates_but_sorts_no_mail(postsort, splits):
    postsort.run("train", splits, *PLAIN, "--classes", "0-4", "--out", "low.model")
    figures = evaluated(postsort, splits, "--model", "low.model")
    assert figures["classes"] == list("01234")
    assert figures["count"] == (some_digits(300, start=1000)[1] < 5).sum()
    assert figures["error_rate"] < 0.1
    refused = postsort.run("submit", splits, "--model", "low.model", status=2)
    assert "only the digits 0, 1, 2, 3, 4" in refused.stderr


def test_evaluate_counts_what_submit_records(postsort, tmp_path):
    labels = write_scans(tmp_path / "mail", 40)
    write_text(tmp_path / "mail" / "labels.csv", map(",".join, labels.items()))
    postsort.run("submit", "mail")
    rows, figures = postsort.rows(), evaluated(postsort, "mail")
    assert figures["count"] == len(rows) == 40
    assert figures["accepted"] == sum(row["status"] == "accepted" for row in rows)
    assert figures["wrong"] == sum(row["guess"] != labels[row["source"]] for row in rows)


def test_the_report_shows_its_pictures_with_no_other_file(postsort, tmp_path, chromium):
    labels = write_scans(tmp_path / "mail", 20)
    name = "<b>mislabelled.png"
    (tmp_path / "mail" / "composed-code-00001.png").rename(tmp_path / "mail" / name)
    labels[name] = labels.pop("composed-code-00001.png")[::-1] + "1234"
    write_text(tmp_path / "mail" / "labels.csv", map(",".join, labels.items()))
    printed = postsort.run("evaluate", "mail", "--report", "report").stdout
    assert all(words in printed for words in ("Confusion matrix", "accuracy", "0.1%"))

    (report,) = (tmp_path / "report").iterdir()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in fetched if not url.startswith("data:")] == [report.as_uri()]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator(".vectors img").count() >= 50
        assert page.locator("svg polyline").count() == 11
        assert name in page.inner_text(".mistakes")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give DATA"),
        (("--from-reviews",), "add --base"),
        (("digits", "--holdout", "20"), "a share between 0 and 1"),
        (("digits", "--target-error", "nan"), "a share between 0 and 1"),
        (("digits", "--base", "combined", "--method", "svd"), "keeps its base's method"),
        (("digits", "--out", "missing/a.model"), "its folder does not exist"),
        (("digits", *PLAIN[:4], "--rank", 784), "--rank 784"),
    ],
)
def test_train_refuses_what_makes_no_sense_and_writes_nothing(postsort, splits, arguments, message):
    out = () if "--out" in arguments else ("--out", "a.model")
    assert message in postsort.run("train", *out, *arguments, status=2).stderr
    assert list(postsort.cwd.iterdir()) == [splits]


def test_a_printed_threshold_gives_the_printed_rates(postsort, splits):
    postsort.run("train", splits, *PLAIN, "--out", "mine.model")
    for needed in evaluated(postsort, splits, "--model", "mine.model")["review_needed"][::2]:
        again = evaluated(
            postsort, splits, "--model", "mine.model", "--min-margin", needed["min_margin"]
        )
        assert (again["accepted"], again["wrongly_accepted"]) == (
            needed["accepted"],
            needed["wrongly_accepted"],
        )
