"""Who gets in to the review server, and what it refuses."""

import signal

import psutil
import pytest

from postsort.shared.store.clock import now
from postsort.shared.store.tables import sign_ins
from postsort.web.app import create_app
from postsort.web.service import Service
from tests.support.commands import Postsort
from tests.support.desks import digest_of
from tests.support.mailroom import Mailroom
from tests.web.client import Keyer, Visitor, add_person, serve


def every_request(mailroom):
    """The blueprint, method and path of all that the server answers, but what is open to all."""
    [piece] = mailroom.waiting(mailroom.job())
    routes = create_app(Service(mailroom.database, "http://127.0.0.1:1", 1)).url_map
    rules = [rule for rule in routes.iter_rules() if rule.rule not in ("/login", "/healthz")]
    assert len(rules) > 10
    values = {"piece_id": piece, "filename": "desk.js", "name": "day", "upload": "0" * 32}
    for rule in rules:
        _, path = rule.build(values, append_unknown=False)
        for method in rule.methods:
            yield rule.endpoint.partition(".")[0], method, path


def test_every_route_but_the_sign_in_form_is_behind_the_login(server, sqlite_mailroom):
    stranger, nameless = Visitor(server.link), Visitor(server.link)
    nameless.request("GET", f"/login?{nameless.link.query}")
    assert stranger.request("GET", "/login").status == 200
    assert stranger.request("GET", "/login?token=wr%C3%B6ng").status == 401
    assert stranger.submit_form("/login", name="desk one").status == 401
    for _, method, path in every_request(sqlite_mailroom):
        for visitor in (stranger, nameless):
            response = visitor.request(method, path)
            assert (response.status, response.getheader("Location")) in [
                (401, None),
                (303, "/login"),
            ], path


def test_a_keyer_reaches_nothing_but_the_keying_page(server, sqlite_mailroom):
    keyer = Keyer(add_person(sqlite_mailroom, server, "desk one"))
    assert "Dashboard" not in keyer.request("GET", "/").text
    refused = {
        (part, keyer.request(method, path, headers={"X-CSRF-Token": keyer.csrf_token}).status)
        for part, method, path in every_request(sqlite_mailroom)
        if part not in ("access", "keying", "static")
    }
    for_supervisors = {(part, 403) for part in ("dashboard", "search", "piece", "people")}
    assert refused == for_supervisors | {(part, 401) for part in ("api", "api-docs", "metrics")}


@pytest.mark.parametrize(
    "headers",
    [
        {"X-CSRF-Token": ""},
        {"X-CSRF-Token": "guessed"},
        {"Origin": "http://elsewhere.example"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_request_from_another_site_is_refused(server, sqlite_mailroom, headers):
    [piece] = sqlite_mailroom.waiting(sqlite_mailroom.job())
    body = {"desk": "d", "request": "r", "piece": piece, "code": "12345"}
    assert Keyer(server.link).post("/api/answer", body, headers).status == 403
    assert sqlite_mailroom.row(piece)[0] == "review"


def test_the_token_survives_a_restart_and_replacing_it_signs_everyone_out(local, mailroom):
    first = serve(local)
    keyer = Keyer(first.link)
    assert local.run("review", "link").stdout.strip() == first.link
    first.kill()
    keyer.close()
    assert serve(local, port=keyer.link.port).link == first.link
    assert keyer.request("GET", "/").status == 200

    new_link = local.run("review", "link", "--new-token").stdout.strip()
    assert keyer.request("GET", "/api/queue").status == 401
    assert keyer.request("GET", f"/login?{keyer.link.query}").status == 401
    assert Keyer(new_link).get("/api/queue") == {"jobs": []}


def test_a_pasted_link_signs_in_and_signing_out_ends_it(server):
    visitor = Visitor(server.link)
    visitor.request("GET", "/login")
    assert visitor.submit_form("/login", token=f" {server.link} ").status == 303
    assert "Your name" in visitor.request("GET", "/login").text
    assert visitor.submit_form("/login", name=" \t").status == 400
    assert visitor.submit_form("/login", name="desk one").status == 303
    page = visitor.request("GET", "/")
    assert (page.status, page.getheader("Cache-Control")) == (200, "no-store")
    visitor.submit_form("/logout")
    assert visitor.request("GET", "/").status == 303


def test_signing_out_ends_the_cookie_on_the_server_and_frees_the_pieces(local, mailroom):
    [piece] = mailroom.waiting(mailroom.job())
    link = serve(local).link
    keyer, other = Keyer(link), Keyer(link, "desk two")
    keyer.claim()
    cookie = keyer.cookie
    assert cookie.partition("=")[2] not in str(mailroom.sql("SELECT * FROM sign_ins"))
    keyer.submit_form("/logout")
    assert keyer.request("GET", "/api/queue", headers={"Cookie": cookie}).status == 401
    assert [shown["id"] for shown in other.claim()] == [piece]


def test_a_sign_in_lapses_only_without_use(server, sqlite_mailroom):
    keyer = Keyer(server.link)
    sqlite_mailroom.change(sign_ins, used_at=now(-15 * 3600))
    before = sqlite_mailroom.sql("SELECT used_at FROM sign_ins")
    assert keyer.request("GET", "/api/queue").status == 200
    assert sqlite_mailroom.sql("SELECT used_at FROM sign_ins") > before
    sqlite_mailroom.change(sign_ins, used_at=now(-17 * 3600))
    assert keyer.request("GET", "/api/queue").status == 401


def listening(server):
    [socket] = [s for s in psutil.Process(server.pid).net_connections() if s.status == "LISTEN"]
    return socket.laddr


def test_it_listens_on_loopback_and_names_a_port_that_is_taken(postsort, server):
    host, port = listening(server)
    assert host == "127.0.0.1"
    refused = postsort.run("review", "serve", "--port", port, status=1)
    assert f"Cannot listen on 127.0.0.1 port {port}" in refused.stderr


def test_behind_an_https_proxy_the_link_and_the_cookie_are_the_proxys(postsort, sqlite_mailroom):
    public = "https://mail.example.org"
    server = serve(postsort, env={"POSTSORT_REVIEW_URL": f"{public}/"})
    assert server.link.startswith(f"{public}/login?token=")
    keyer = Keyer(server.link.replace(public, f"http://127.0.0.1:{listening(server).port}"))
    response = keyer.post("/api/claim", {"desk": "d", "want": 1}, {"Origin": public})
    assert response.status == 200
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(
        keyer.welcome.getheader("Set-Cookie").split("; ")
    )
    postsort.run("review", "link", "--url", f"{public}/desk", status=2)


def test_a_malformed_request_gets_a_message_and_changes_nothing(local, mailroom):
    [piece] = mailroom.waiting(mailroom.job())
    server = serve(local)
    keyer = Keyer(server.link)
    good = {"desk": "d", "request": "r", "piece": piece, "code": "12345"}
    good["digest"] = str(digest_of(mailroom, piece))
    faults = [
        *({"code": code} for code in ("", "12a45", "１２３４５", "1" * 17, 12345, "\0")),
        *({"piece": number} for number in (piece + 1, 0, -1, 2**40, 2**70, 1.5, True, None)),
        *({"request": key} for key in ("", "\0", "r" * 65, 7)),
        *({"digest": digest} for digest in (None, "", "x", 1, "1" * 20)),
        {"turned": 45},
    ]
    for body in [[], {}, *(good | fault for fault in faults)]:
        assert keyer.post("/api/answer", body).status == 400, body
    for fault in ({"want": 11}, {"job": 2**40}, {"holding": 1}, {"skipped": ["x"]}):
        assert keyer.post("/api/claim", {"desk": "d", "want": 1} | fault).status == 400, fault
    for pieces in (None, [], {"x": "1"}, {"1": None}):
        assert keyer.post("/api/blanks", good | {"pieces": pieces}).status == 400, pieces
    assert keyer.request("GET", f"/api/pieces/{2**70}/check?code=1").status == 400
    assert mailroom.row(piece)[0] == "review"
    assert "Traceback" not in server.stderr


def test_while_the_database_is_away_nothing_is_called_saved(
    postgres_server, postgres_url, tmp_path
):
    with Mailroom(postgres_url) as mailroom, Postsort(tmp_path, postgres_url) as postsort:
        [piece] = mailroom.waiting(mailroom.job())
        keyer = Keyer(serve(postsort).link)
        body = {"desk": "d", "request": "r", "piece": piece, "code": "12345"}
        body["digest"] = str(digest_of(mailroom, piece))
        postgres_server.stop()
        assert keyer.post("/api/answer", body).status == 503
        postgres_server.start()
        assert keyer.post("/api/answer", body).status == 200
        assert mailroom.row(piece)[0] == "reviewed"


def test_a_page_left_open_cannot_answer_in_the_next_keyers_name(server):
    keyer = Keyer(server.link)
    keyer.submit_form("/login", name="desk two")
    assert keyer.post("/api/claim", {"desk": "d", "want": 1}).status == 403


def test_the_server_stops_on_a_signal(server):
    Keyer(server.link).get("/api/figures")
    server.signal(signal.SIGTERM)
    assert "Traceback" not in server.wait(status=130).stderr
