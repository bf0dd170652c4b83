"""`train --base`, from a folder and from the pieces that people keyed."""

import re

from postsort.shared.reading.model.model import load_model
from tests.support.scans import write_codes
from tests.training.data_sets import some_digits, write_idx


def test_labels_that_teach_the_wrong_digits_write_a_model_only_by_force(postsort, tmp_path):
    images, labels = some_digits(1500)
    write_idx(tmp_path / "shifted", images, (labels + 1) % 10)
    arguments = ("train", "shifted", "--base", "svd", "--out", "site.model")

    refused = postsort.run(*arguments, status=1)
    assert re.search(r"held-out pieces +old +new\n +read exactly", refused.stdout)
    assert "worse than svd, so it was not written" in refused.stderr
    assert not (tmp_path / "site.model").exists()

    assert "worse than svd" in postsort.run(*arguments, "--force").stderr
    assert load_model(tmp_path / "site.model").hash != load_model("svd").hash


def test_the_next_job_reads_with_the_model_that_reviews_taught(postsort, tmp_path):
    labels = write_codes(tmp_path / "mail", [f"{n * 5431:05}" for n in range(18)])
    postsort.run("submit", "mail", "--min-margin", 99)
    arguments = ("train", "--base", "svd", "--from-reviews", "--out", "site.model", "--force")
    assert "No keyed piece" in postsort.run(*arguments, status=2).stderr

    for row in postsort.rows():
        postsort.run("review", "set", row["id"], labels[row["source"]])
    learnt = postsort.run(*arguments)
    assert "18 keyed pieces" in learnt.stderr
    assert "weighted to stand for all the mail" in learnt.stdout

    postsort.run("submit", "mail", "--again", "--model", "site.model")
    taught = [row for row in postsort.rows() if row["job"] == 2]
    assert {row["model"] for row in taught} == {load_model(tmp_path / "site.model").hash}
    assert sum(row["guess"] == labels[row["source"]] for row in taught) >= 15
