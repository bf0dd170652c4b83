"""The chaos benchmark, cut short."""

import re
import sys

import pytest

from tests.support.programs import ROOT


def figures_of(postsort, *options, module="chaos"):
    chaos = ("-m", f"benchmarks.{module}", *options)
    report = postsort.run(*chaos, program=sys.executable, cwd=ROOT, timeout=900).stdout
    lines = re.findall(r"^  (\w.*?) +([\d,]+)$", report, re.MULTILINE)
    return {label: int(figure.replace(",", "")) for label, figure in lines}, report


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_random_faults_lose_double_and_change_nothing(postsort, database):
    figures, report = figures_of(postsort, database, "--scale", 0.5, "--trays", 4, "--faults", 8)
    assert "backup restored" in report
    assert figures.pop("faults") >= 8
    assert figures.pop("pieces") >= 16_000
    assert figures == {"lost": 0, "doubled": 0, "with another status, code or bin": 0}


def test_two_watches_with_one_target_lose_and_double_nothing(postsort):
    figures, _ = figures_of(postsort, "watches", "--scale", 0.15)
    assert figures.pop("faults") >= 1
    assert figures == {"pieces": 600, "lost": 0, "doubled": 0}
