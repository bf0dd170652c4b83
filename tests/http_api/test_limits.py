"""Keys, the limits on a request, and clients that would crowd out the keyers."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from http.client import HTTPResponse
from itertools import islice

import pytest

from postsort.web.http_api.limits import (
    LARGE_UPLOAD_BYTES,
    LARGEST_UPLOAD_BYTES,
    MOST_LARGE_UPLOADS,
    MOST_WAITING,
)
from postsort.web.serving.connections import MOST_CONNECTIONS
from tests.support.mailroom import Mailroom
from tests.support.scans import file_of_codes
from tests.support.servers import HOST
from tests.support.stations import Site, Station
from tests.web.client import Keyer

LETTER = file_of_codes("PNG", ["12345"])
UPLOAD = "/api/v1/jobs/day/scans"


def begin(site, head):
    connection = socket.create_connection((HOST, site.port), timeout=60)
    connection.sendall(head.encode())
    return connection


def test_only_a_systems_key_opens_the_api_and_only_until_it_is_removed(postsort):
    site = Site(postsort)
    person = postsort.run("users", "add", "boss", "--role", "supervisor").stdout.split()[-1]
    assert site.key not in str(postsort.sql("SELECT * FROM users"))
    paths = [f"/api/v1/{path}" for path in ("openapi.json", "results", "events")] + ["/metrics"]
    assert [site.station().request("GET", path).status for path in paths] == [200] * 4
    assert site.station().request("GET", "/api/queue").status == 401
    cookie = {"Cookie": Keyer(person).cookie}
    postsort.run("users", "remove", "station")
    for key in (None, "wröng", person.rpartition("=")[2], site.key):
        stranger = Station(site.port, key)
        answers = [stranger.request("GET", p, headers=cookie) for p in [*paths, "/api/v1/none"]]
        answers += [stranger.send("day", {"a.png": bytes(n)}) for n in (9, LARGE_UPLOAD_BYTES)]
        for answer in answers:
            assert (answer.status, answer.json["cause"]) == (401, "unauthorized")
            assert answer.getheader("WWW-Authenticate") == "Bearer"
        assert stranger.request("GET", "/healthz").status == 200
    assert postsort.sql("SELECT * FROM jobs") == []


@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        (UPLOAD, f"Content-Length: {LARGEST_UPLOAD_BYTES + 1}", (413, "too_large")),
        (UPLOAD, f"Content-Length: {10**12}\r\nExpect: 100-continue", (413, "too_large")),
        ("/login", "Content-Length: 100000", (413, "too_large")),
        (UPLOAD, f"Content-Length: {LARGEST_UPLOAD_BYTES}", (401, "unauthorized")),
        (UPLOAD, "Content-Length: 600000\r\nAuthorization: Bearer wrong", (401, "unauthorized")),
        (UPLOAD, "Transfer-Encoding: chunked", (401, "unauthorized")),
        (UPLOAD, "Content-Length: many", (400, "bad_request")),
    ],
)
def test_a_refusal_comes_as_json_before_any_of_the_body(sqlite_site, path, headers, expected):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n"
    with begin(sqlite_site, head) as connection:
        assert b" 100 " not in connection.recv(16, socket.MSG_PEEK)
        answer = HTTPResponse(connection)
        answer.begin()
        assert (answer.status, json.load(answer)["cause"]) == expected


def test_a_client_that_sends_too_much_still_gets_its_413(sqlite_site):
    station = sqlite_site.station()
    answer = station.send("large", {"a.png": bytes(LARGEST_UPLOAD_BYTES)})
    assert answer.status == 413 and "64 MiB" in answer.json["error"]
    chunks = iter([bytes(LARGEST_UPLOAD_BYTES // 8)] * 9)
    assert station.request("POST", UPLOAD, chunks).json["cause"] == "too_large"


def test_large_uploads_that_come_together_all_get_their_turn(sqlite_site):
    def send(number):
        large = {f"{number}.png": LETTER + bytes(LARGE_UPLOAD_BYTES)}
        return sqlite_site.station().rows("large", large)[0]["code"]

    clients = 2 * MOST_LARGE_UPLOADS + 1
    with ThreadPoolExecutor(clients) as threads:
        assert list(threads.map(send, range(clients))) == ["12345"] * clients


def test_an_unknown_path_or_method_is_told_in_json(sqlite_site):
    station = sqlite_site.station()
    assert station.request("GET", "/api/v1/nothing").json["cause"] == "not_found"
    answer = station.request("GET", UPLOAD)
    assert answer.json["cause"] == "method_not_allowed" and "POST" in answer.getheader("Allow")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_waiting_and_stalled_clients_leave_room_for_a_keyer(cluster):
    site, clients = Site(cluster), 2 * MOST_WAITING
    with Mailroom(cluster.database_url) as mailroom:
        [piece] = mailroom.waiting(mailroom.job())
    with ThreadPoolExecutor(clients) as threads, ExitStack() as stalled:
        stalled.callback(site.server.kill)
        waiting = [
            threads.submit(site.station().send, "day", {f"{number}.png": LETTER}, wait=170)
            for number in range(clients)
        ]
        turned_away = islice(as_completed(waiting), clients - MOST_WAITING)
        assert {answer.result().status for answer in turned_away} == {202}
        for _ in range(MOST_CONNECTIONS + 100):
            head = f"POST {UPLOAD} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n--"
            stalled.enter_context(begin(site, head))
        keyer = Keyer(site.link)
        keyer.claim()
        assert keyer.answer(piece, "12345")["outcome"] == "saved"
        assert site.station().request("GET", "/healthz").status == 200
        assert sum(not answer.done() for answer in waiting) == MOST_WAITING
        cluster.start_worker()
        assert sum(answer.result().status == 200 for answer in waiting) == MOST_WAITING
