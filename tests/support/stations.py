"""A system that talks to the HTTP API, as a scanning station does."""

import json
import secrets
import time
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote, urlencode

from tests.support.servers import HOST, free_port


class Site:
    """`review serve` on a port that it keeps across a restart, and a system's key for it."""

    def __init__(self, postsort, *options, env=None):
        self.postsort = postsort
        self.key = postsort.run("users", "add", "station", "--role", "system").stdout.split()[-1]
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self._options, self._env = options, env
        self.start()

    def start(self):
        command = "review", "serve", "--port", self.port, *self._options
        self.server = self.postsort.start(*command, env=self._env)
        self.server.wait_for_output("/login")
        self.link = self.server.stdout.strip()

    def station(self):
        return Station(self.port, self.key)


def multipart(parts):
    """The content type and body for (part name, file name, bytes). A file name may be None."""
    boundary = secrets.token_hex(16)
    body = []
    for part, name, content in parts:
        disposition = f'form-data; name="{part}"' + f'; filename="{name}"' * (name is not None)
        head = f"--{boundary}\r\nContent-Disposition: {disposition}\r\n\r\n"
        body += [head.encode(), content, b"\r\n"]
    body.append(f"--{boundary}--\r\n".encode())
    return f"multipart/form-data; boundary={boundary}", b"".join(body)


class Station:
    """Keeps one connection. Each answer comes with its `json`."""

    def __init__(self, port, key):
        self.key = key
        self._connection = HTTPConnection(HOST, port, timeout=180)

    def request(self, method, path, body=None, headers=None):
        key = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        try:
            self._connection.request(method, path, body, key | (headers or {}))
            response = self._connection.getresponse()
            response.body = response.read()
        except OSError, HTTPException:
            self._connection.close()
            raise
        if response.getheader("Content-Type") == "application/json":
            response.json = json.loads(response.body)
        return response

    def get(self, path, **query):
        """The JSON of an answer that must be 200."""
        response = self.request("GET", f"/api/v1/{path}?{urlencode(query, doseq=True)}")
        assert response.status == 200, response.body
        return response.json

    def send(self, job, files, wait=120, parts=(), **options):
        """`files` is a dictionary of names and bytes, or a list of such pairs."""
        pairs = files.items() if isinstance(files, dict) else files
        kind, body = multipart([*(("file", *pair) for pair in pairs), *parts])
        path = f"/api/v1/jobs/{quote(job)}/scans?{urlencode({'wait': wait} | options)}"
        return self.request("POST", path, body, {"Content-Type": kind})

    def rows(self, job, files, **options):
        response = self.send(job, files, **options)
        assert response.status == 200, response.body
        return response.json["results"]

    def send_until_acknowledged(self, job, files, wait=0, patience=120):
        """Returns how often the request had to be sent again."""
        deadline = time.monotonic() + patience
        retries = 0
        while time.monotonic() < deadline:
            try:
                response = self.send(job, files, wait)
                if response.status in (200, 202):
                    return retries
                assert response.status == 503, response.body
            except OSError, HTTPException:
                pass
            retries += 1
            time.sleep(0.1)
        raise TimeoutError(f"No acknowledgement within {patience} s.")
