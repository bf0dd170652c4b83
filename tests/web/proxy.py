"""Caddy on loopback, set up as the manual says."""

import os
import re
import socket
import ssl
import subprocess
from contextlib import suppress

from tests.support.programs import ROOT, caddy_path
from tests.support.servers import HOST, Server, free_port

# It must open no other port, and must not put its authority among the machine's trusted ones.
_CONTAINED = f"""{{
    admin off
    auto_https disable_redirects
    default_bind {HOST}
    skip_install_trust
}}
"""


class HttpsProxy(Server):
    def __init__(self):
        super().__init__()
        self.url = f"https://{HOST}:{self.port}"
        self.upstream_port = free_port()

    def _launch(self, **popen):
        manual = (ROOT / "docs/reviewing.md").read_text()
        site = re.search(r"mail\.example\.org( \{.*?\n\})", manual, re.DOTALL)[1]
        site = site.replace(":8000", f":{self.upstream_port}")
        (self.folder / "Caddyfile").write_text(f"{_CONTAINED}{self.url}{site}\n")
        own_folders = dict.fromkeys(["HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(self.folder))
        command = [caddy_path(), "run", "--config", "Caddyfile"]
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | own_folders, **popen)

    def _answers(self):
        with suppress(OSError), socket.create_connection((HOST, self.port)) as connection:
            [authority] = list(self.folder.rglob("root.crt")) or [self.folder / "not yet"]
            trusting = ssl.create_default_context(cafile=authority)
            trusting.wrap_socket(connection, server_hostname=HOST).close()
            return True
