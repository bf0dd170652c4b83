"""The manual matches the product."""

import re
import subprocess
import sys

import pytest

from postsort.shared.scans import limits
from scripts import write_reference
from tests.project.manual import lines_under, paste
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_what_the_commands_say():
    # In a process of its own, since click keeps the help option of the first context that it sees.
    script = "from scripts.write_reference import render; print(end=render())"
    rendered = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert write_reference.PAGE.read_text() == rendered, "Run `make reference`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


def test_the_stated_limits_are_those_in_force():
    stated = (ROOT / "docs/limits.md").read_text()
    for figure in (
        f"{limits.MAX_PAGE_BYTES >> 20} MiB",
        f"{limits.MAX_FILE_BYTES >> 30} GiB",
        *(f"{count:,}" for count in (limits.MAX_PAGES, limits.MAX_PIXELS, limits.MAX_SIDE)),
    ):
        assert f"| {figure} |" in stated


def test_a_first_job_works_as_written(postsort, tmp_path):
    paste(postsort, lines_under("docs/getting-started.md", "A first job"))
    accepted = [row for row in postsort.rows() if row["status"] == "accepted"]
    assert len((tmp_path / "accepted.csv").read_text().splitlines()) == len(accepted) + 1 > 60
