"""The real review server, and a keyer who talks to it over HTTP."""

import json
import re
import secrets
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from postsort.shared.roles import Role
from postsort.shared.store.access.users import add_user
from postsort.web.addresses import sign_in_link


def serve(postsort, *options, port=0, env=None):
    """Start `review serve`. The running command comes back with its sign-in `link`."""
    server = postsort.start("review", "serve", "--port", port, *options, env=env)
    server.wait_for_output("/login")
    server.link = server.stdout.strip()
    return server


def add_person(mailroom, server, name, role=Role.KEYER):
    """Returns their link."""
    with mailroom.database.write(exclusive=True) as connection:
        _, token = add_user(connection, name, role)
    return sign_in_link(server.link.partition("/login")[0], token)


class Visitor:
    """Keeps one connection and its cookie, and follows no redirect."""

    def __init__(self, link):
        self.link = urlsplit(link)
        self.cookie = self.csrf_token = ""
        self._connection = HTTPConnection(self.link.netloc, timeout=60)

    def request(self, method, path, body=None, headers=None):
        self._connection.request(method, path, body, {"Cookie": self.cookie} | (headers or {}))
        response = self._connection.getresponse()
        response.text = response.read().decode()
        self.cookie = response.getheader("Set-Cookie", self.cookie).partition(";")[0]
        if found := re.search(r'name="csrf-token" content="([^"]+)"', response.text):
            self.csrf_token = found[1]
        return response

    def submit_form(self, path, **fields):
        body = urlencode({"csrf_token": self.csrf_token} | fields)
        return self.request(
            "POST", path, body, {"Content-Type": "application/x-www-form-urlencoded"}
        )

    def post(self, path, body, headers=None):
        ours = {"Content-Type": "application/json", "X-CSRF-Token": self.csrf_token}
        return self.request("POST", path, json.dumps(body), ours | (headers or {}))

    def close(self):
        self._connection.close()


class Keyer(Visitor):
    """Signs in with the shared link under `name`, or with a person's own link."""

    def __init__(self, link, name="desk one"):
        super().__init__(link)
        self.name, self.desk, self._digests = name, secrets.token_hex(8), {}
        self.welcome = self.request("GET", f"{self.link.path}?{self.link.query}")
        if self.welcome.getheader("Location") == "/login":
            self.request("GET", "/login")
            assert self.submit_form("/login", name=name).status == 303
        assert self.request("GET", "/").status == 200

    def get(self, path):
        return _json(self.request("GET", path))

    def claim(self, want=1, **fields):
        body = {"desk": self.desk, "want": want} | fields
        pieces = _json(self.post("/api/claim", body))["pieces"]
        self._digests |= {piece["id"]: piece["digest"] for piece in pieces}
        return pieces

    def answer(self, piece, code, digest=None, **fields):
        """A piece that this keyer has not claimed needs its `digest`."""
        body = {"desk": self.desk, "request": secrets.token_hex(8), "piece": piece, "code": code}
        body["digest"] = str(self._digests.get(piece) if digest is None else digest)
        return _json(self.post("/api/answer", body | fields))


def _json(response):
    assert response.status == 200, response.text
    return json.loads(response.text)
