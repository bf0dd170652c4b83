"""Scans go in over HTTP, and their rows come back."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.scans import file_of_codes
from tests.support.stations import Site

LETTER, OTHER = (file_of_codes("PNG", [code]) for code in ("12345", "60614"))
PLAN = b"prefix,bin,route\n123,Schenectady,7\n"


def refusal(response):
    assert response.json["error"]
    return response.status, response.json["cause"]


def exported(site, *options):
    return json.loads(site.postsort.run("results", "--format", "json", *options).stdout)


def test_an_upload_gives_the_row_that_submit_and_results_give(site, station):
    (site.postsort.cwd / "one.png").write_bytes(LETTER)
    site.postsort.run("submit", "one.png", "--job", "folder")
    answer = station.send("same", {"one.png": LETTER})
    [row], [submitted] = answer.json["results"], exported(site, "--job", "folder")
    assert (row["status"], row["code"], row["bin"], row["path"]) == (
        "accepted",
        "12345",
        "123",
        None,
    )
    assert [row] == exported(site, "--job", "same") == station.get("results", job="same")["results"]
    differing = {name for name in row if row[name] != submitted[name]}
    assert differing == {"id", "job", "created_at", "updated_at", "path"}
    assert station.request("GET", answer.json["location"]).json == answer.json

    [status] = json.loads(site.postsort.run("status", "same", "--format", "json").stdout)["jobs"]
    assert status.items() < station.get("jobs/same").items()
    assert (status["state"], status["pieces"], status["path"]) == ("finished", 1, None)
    assert station.get(f"jobs/{row['job']}")["name"] == "same"
    assert site.postsort.sql("SELECT 1 FROM batch_files WHERE payload IS NOT NULL") == []

    assert refusal(station.send("folder", {"two.png": OTHER})) == (409, "folder_job")
    assert "takes uploads" in site.postsort.run("submit", ".", "--job", "same", status=2).stderr


def test_every_time_is_written_as_those_of_rows_are(site, station):
    answers = [station.rows("times", {"a.png": LETTER}, min_margin=99), station.get("jobs/times")]
    answers += [station.get("events"), site.postsort.run("status", "--format", "json").stdout]
    for answer in answers:
        times = re.findall(r"\d{4}-\d\d-\d\dT[^'\"]*", str(answer))
        assert len(times) >= 2 and all(re.fullmatch(r".*:\d\d\.\d{6}Z", time) for time in times)


def test_the_same_name_and_bytes_are_one_piece_even_at_the_same_moment(site, station):
    together = threading.Barrier(8)

    def send(number):
        files = [("a.png", LETTER)] + [(f"{number}.png", OTHER)] * (number % 2)
        own = site.station()
        together.wait()
        return own.rows("twice", files)[0]["id"]

    with ThreadPoolExecutor(8) as threads:
        [first] = set(threads.map(send, range(8)))
    rows = station.rows("twice", [("a.png", OTHER), ("a.png", LETTER), ("a.png", LETTER)])
    assert [(row["guess"], row["id"] == first) for row in rows] == [
        ("60614", False),
        ("12345", True),
    ]
    assert station.get("jobs/twice")["pieces"] == 6
    assert len(site.postsort.sql("SELECT 1 FROM jobs WHERE name = 'twice'")) == 1


@pytest.mark.parametrize("form", ["TIFF", "PDF"])
def test_each_page_is_a_piece_and_another_file_of_that_name_is_new(station, form):
    codes = [f"{10_000 + 1111 * number}" for number in range(11)]
    book = file_of_codes(form, codes)
    rows = station.rows(form, {"tray": book})
    assert [row["page"] for row in rows] == list(range(1, 12))
    assert sum(row["guess"] == code for row, code in zip(rows, codes, strict=True)) >= 9
    assert station.rows(form, {"tray": book}) == rows
    assert len(station.rows(form, {"tray": file_of_codes(form, codes[:2])})) == 2
    assert station.get(f"jobs/{form}")["pieces"] == 13


def test_a_bad_file_keeps_its_own_row_when_the_next_has_its_name(station):
    contents = [b"", b"no image", b"%PDF-1.4 one", b"%PDF-1.7 another one", LETTER]
    rows = [station.rows("bad", {"scan": content})[0] for content in contents]
    assert [row["status"] for row in rows] == ["failed"] * 4 + ["accepted"]
    assert station.get("results", job="bad")["results"] == rows


def test_a_name_is_a_label_that_leads_nowhere(station):
    names = {
        "../../etc/passwd": "etc/passwd",
        "/tray 1//größe.png": "tray 1/größe.png",
        "a\x00\x1b.png": r"a\x5cx00\x5cx1b.png",
        "": "unnamed",
    }
    rows = station.rows("Früh & spät?", dict.fromkeys(names, LETTER))
    assert [(row["source"], row["path"]) for row in rows] == [(n, None) for n in names.values()]


def test_only_the_request_that_opens_a_job_sets_its_options(station):
    plan = [("plan", "bins.csv", PLAN)]
    options = {"digits": "5", "bin_column": "route", "priority": "high", "parts": plan}
    assert station.rows("options", {"1.png": LETTER}, **options)[0]["bin"] == "7"
    assert station.rows("options", {"2.png": LETTER}, **options)[0]["bin"] == "7"
    assert station.rows("options", {"3.png": OTHER})[0]["reason"] == "not_in_plan"
    assert station.rows("options", {"4.png": LETTER}, country="us", duplex="false")
    others = {"digits": "4", "country": "DE", "min_margin": 9, "model": "svd", "rotate": 90}
    others |= {"audit": 1, "region": "0,0,1,.5", "duplex": "true", "priority": "normal"}
    for name, value in others.items():
        answer = station.send("options", {"1.png": LETTER}, **{name: value})
        assert refusal(answer) == (409, "options_differ") and f"`{name}`" in answer.json["error"]
    another_plan = [("plan", "bins.csv", b"prefix,bin\n123,Albany\n")]
    answer = station.send("options", {"5.png": LETTER}, parts=another_plan)
    assert refusal(answer) == (409, "options_differ")
    job = station.get("jobs/options")
    assert (job["pieces"], job["priority"]) == (4, "high")


def test_duplex_pairs_the_images_of_one_request(station):
    blank = file_of_codes("PNG", [""])
    sent = [
        [("front.png", blank), ("back.png", LETTER)],
        [("front.png", blank), ("back.png", OTHER), ("lone.png", LETTER)],
        [("tray.tif", file_of_codes("TIFF", ["12345", "", "", "60614"]))],
    ]
    rows = [row for files in sent * 2 for row in station.rows("sides", files, duplex="true")]
    assert [(row["source"], row["page"], row["guess"]) for row in rows[:5]] == [
        ("front.png", 1, "12345"),
        ("front.png", 1, "60614"),
        ("lone.png", 1, "12345"),
        ("tray.tif", 1, "12345"),
        ("tray.tif", 3, "60614"),
    ]
    assert rows[5:] == rows[:5]
    [row] = station.rows("sides", [("front.png", LETTER), ("back.png", b"broken")])
    assert row["status"] == "review" and "back.png" in row["detail"]


def test_redo_bins_uploads_anew_and_its_options_hold_for_those_to_come(site, station):
    first = station.send(
        "redone", {"a.png": LETTER}, parts=[("plan", "old.csv", PLAN)], bin_column="bin"
    )
    (site.postsort.cwd / "new.csv").write_text("prefix,bin\n123,Albany\n")
    summary = site.postsort.run("redo", "redone", "--min-margin", 0).stdout
    assert "uploads are not kept" in summary and " old.csv, column bin (" in summary
    site.postsort.run("redo", "redone", "--plan", "new.csv")
    [row] = station.rows("redone", {"a.png": LETTER})
    assert (row["id"], row["bin"]) == (first.json["results"][0]["id"], "Albany")
    assert station.rows("redone", {"b.png": LETTER}, min_margin=0)[0]["bin"] == "Albany"
    stale = station.send("redone", {"c.png": LETTER}, min_margin=1)
    assert refusal(stale) == (409, "options_differ")
    assert station.get("jobs/redone")["state"] == "finished"


@pytest.mark.parametrize(
    ("request_has", "expected", "words"),
    [
        ({"plan": "/etc/passwd"}, (400, "bad_request"), "`plan`"),
        ({"model": "/etc/passwd"}, (400, "bad_request"), "combined"),
        ({"contry": "DE"}, (400, "bad_request"), "`contry`"),
        ({"wait": "nan"}, (400, "bad_request"), "`wait`"),
        ({"parts": [("country", None, b"DE")]}, (400, "bad_request"), "query string"),
        ({"parts": [("plan", None, b"/etc/passwd")]}, (400, "bad_request"), "as a file"),
        ({"parts": [("file", None, b"scan.png")]}, (400, "bad_request"), "as a file"),
        ({"files": {}}, (400, "bad_request"), "multipart"),
        ({"region": "1,1,0,0"}, (409, "options_unusable"), "`region`"),
        ({"parts": [("plan", "p.csv", b"a,b\nc,d\n")]}, (409, "options_unusable"), " plan.csv"),
        ({"files": [(str(n), b"") for n in range(1001)]}, (400, "bad_request"), "1,000"),
        ({"files": [(str(n), b"") for n in range(1100)]}, (400, "bad_request"), "1,000"),
        ({"parts": [("file", None, bytes(1 << 20))]}, (400, "bad_request"), "file name"),
    ],
)
def test_a_refused_request_says_why_and_opens_no_job(sqlite_site, request_has, expected, words):
    station = sqlite_site.station()
    answer = station.send("refused", **{"files": {"a.png": LETTER}} | request_has)
    assert refusal(answer) == expected and words in f" {answer.json['error']}"
    assert "/" not in answer.json["error"].replace("multipart/", "")
    assert refusal(station.request("GET", "/api/v1/jobs/refused")) == (404, "not_found")


def test_a_new_job_has_the_servers_own_options_but_for_those_of_its_request(postsort):
    (postsort.cwd / "bins.csv").write_bytes(PLAN)
    env = {"POSTSORT_PLAN": "bins.csv", "POSTSORT_BIN_COLUMN": "bin"}
    station = Site(postsort, "--min-margin", 1000, env=env).station()
    assert station.rows("one", {"a.png": LETTER})[0]["reason"] == "low_margin"
    assert station.rows("two", {"a.png": LETTER}, min_margin=0)[0]["bin"] == "Schenectady"
    (postsort.cwd / "bins.csv").write_text("a,b\nc,d\n")
    assert station.rows("two", {"b.png": LETTER}, min_margin=0)[0]["bin"] == "Schenectady"
    assert "bins.csv" in postsort.run("review", "serve", "--port", 0, env=env, status=2).stderr


def test_results_and_events_come_in_pages_that_add_up_to_the_commands(site, station):
    station.rows("pages", {f"scan{number}.png": LETTER for number in (10, 2, 9, 1)})
    station.rows("more pages", {"b.png": OTHER, "a.png": b"broken"})

    def all_of(kind, **query):
        page = station.get(kind, limit=3, **query)
        found = page[kind]
        while page["more"]:
            page = station.get(kind, limit=3, after=page["after"], **query)
            assert 0 < len(page[kind]) <= 3
            found += page[kind]
        return found

    assert all_of("results") == exported(site)
    events = site.postsort.run("events").stdout.splitlines()
    assert all_of("events") == list(map(json.loads, events))
    both = {"job": ["more pages", "pages"], "since": "1h", "until": "2099-01-01"}
    sources = [row["source"] for row in all_of("results", **both)]
    assert sources == [*(f"scan{number}.png" for number in (1, 2, 9, 10)), "a.png", "b.png"]
    assert [row["source"] for row in all_of("results", status="failed", **both)] == ["a.png"]
    assert len(all_of("results", code="12345", bin="123", source=["scan1", "scan9"], **both)) == 3
    for path, expected in {
        "events?after=7": (409, "unknown_seq"),
        "results?after=999999": (409, "unknown_row"),
        "results?limit=1&limit=2": (400, "bad_request"),
        "results?since=1h&until=2h": (409, "empty_period"),
        "results?job=.": (404, "not_found"),
    }.items():
        assert refusal(station.request("GET", f"/api/v1/{path}")) == expected
