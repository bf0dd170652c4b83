"""Whole envelopes, through the commands."""

import json

import pytest

from postsort.shared.postal.lengths import is_same_code
from postsort.shared.sample.envelopes import sample_envelopes
from tests.support.scans import write_page
from tests.training.data_sets import write_text


@pytest.fixture
def labels(tmp_path):
    found = {}
    for name, page, label in sample_envelopes(24):
        write_page(tmp_path / "mail" / name, page)
        found[name] = label
    lines = (f"{name},{label}" for name, label in found.items() if label)
    write_text(tmp_path / "mail/labels.csv", lines)
    return found


def assert_sorted(rows, labels):
    accepted = [row for row in rows if row["status"] == "accepted"]
    assert len(rows) == 24
    assert len(accepted) >= 18
    assert all(is_same_code(row["code"], labels[row["source"]]) for row in accepted)
    assert {row["found_by"] for row in accepted} <= {"address", "barcode"}
    assert {"no_code", "conflict"} <= {row["reason"] for row in rows}


def test_the_local_pool_sorts_envelopes_as_evaluate_counts_them(postsort, labels):
    postsort.run("submit", "mail")
    assert_sorted(rows := postsort.rows(), labels)
    figures = json.loads(postsort.run("evaluate", "mail", "--format", "json").stdout)
    accepted = sum(row["status"] == "accepted" for row in rows)
    assert (figures["accepted"], figures["wrongly_accepted"]) == (accepted, 0)


def test_the_cluster_sorts_envelopes(cluster, labels):
    cluster.start_worker()
    cluster.run("submit", "mail")
    assert_sorted(cluster.rows(), labels)


def test_a_model_learns_from_envelopes_that_people_keyed(postsort, labels):
    postsort.run("submit", "mail", "--min-margin", 99)
    for row in postsort.rows():
        if code := labels[row["source"]]:
            postsort.run("review", "set", row["id"], code)
    learnt = postsort.run("train", "--base", "svd", "--from-reviews", "--out", "a.model", "--force")
    assert int(learnt.stderr.split(" keyed pieces")[0].split()[-1]) >= 15
    figures = postsort.run("evaluate", "mail", "--model", "a.model", "--format", "json").stdout
    assert json.loads(figures)["error_rate"] < 0.25
