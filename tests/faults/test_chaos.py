"""The chaos benchmark, cut short."""

import re
import sys

import pytest

from tests.support.programs import ROOT


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_random_faults_lose_double_and_change_nothing(postsort, database):
    short = ("--scale", 0.5, "--trays", 4, "--faults", 8)
    chaos = ("-m", "benchmarks.chaos", database, *short)
    report = postsort.run(*chaos, program=sys.executable, cwd=ROOT, timeout=900).stdout

    lines = re.findall(r"^  (\w.*?) +([\d,]+)$", report, re.MULTILINE)
    figures = {label: int(figure.replace(",", "")) for label, figure in lines}
    assert figures.pop("faults") >= 8
    assert figures.pop("pieces") >= 16_000
    assert figures == {"lost": 0, "doubled": 0, "with another status, code or bin": 0}
