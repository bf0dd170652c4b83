"""The API does what its description and its page of the manual say."""

from postsort.web.http_api import limits
from postsort.web.http_api.errors import CAUSES
from tests.project.manual import lines_under, paste
from tests.support.programs import ROOT
from tests.support.scans import file_of_codes

PAGE = "docs/http.md"


def test_schemathesis_finds_nothing(site):
    site.station().rows("known", {"a.png": file_of_codes("PNG", ["12345"]), "b.png": b"broken"})
    command = ["run", f"{site.url}/api/v1/openapi.json", "-H", f"Authorization: Bearer {site.key}"]
    options = ["--checks", "all", "--seed", 1, "--max-examples", 10]
    if site.postsort.database_url.startswith("postgres"):
        options += ["--phases", "fuzzing"]  # The other phases are long, and probe the same checks.
    report = site.postsort.run(*command, *options, program="schemathesis", timeout=600)
    assert "Tested: 6" in report.stdout
    assert "Traceback" not in site.server.output and "Warning" not in site.server.output


def test_the_examples_work_as_written(sqlite_site):
    postsort = sqlite_site.postsort
    for name, form, pages in ("letter.jpg", "JPEG", 1), ("tray.tif", "TIFF", 3):
        (postsort.cwd / name).write_bytes(file_of_codes(form, ["12345"] * pages))
    (postsort.cwd / "bins.csv").write_text("prefix,bin\n123,Schenectady\n")
    first, *others = lines_under(PAGE, "Get a key")
    assert [line.partition("=")[0] for line in others] == ["URL", "postsort review serve"]
    headings = "Send a letter", "Send a tray", "Reading options", "Fetch results", "Stop a job"
    headings += ("Change a job's options",)
    lines = [first, *(line for heading in headings for line in lines_under(PAGE, heading))]
    output = paste(postsort, lines, URL=sqlite_site.url).stdout
    assert '"cause"' not in output and '"bin": "Schenectady"' in output and '"seq"' in output


def test_the_page_has_every_cause_and_the_limits_in_force():
    page = (ROOT / PAGE).read_text()
    figures = [limits.MOST_FILES, limits.LONGEST_WAIT_SECONDS, limits.MOST_WAITING]
    figures += [limits.MOST_PAGE_ROWS, limits.LONGEST_JOB_NAME]
    stated = [f"| {figure:,} " for figure in figures] + [f"`{cause}`" for cause in CAUSES]
    stated.append(f"| {limits.LARGEST_UPLOAD_BYTES >> 20} MiB")
    assert [words for words in stated if words not in page] == []
