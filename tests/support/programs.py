"""Where the servers, the browsers and git are on this machine."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
"""Where `make test` puts the programs that it cannot install for the whole machine."""


def find_program(*names, folders=()):
    """The first of `names` on the PATH, in `folders` or among the checkout's own tools."""
    path = os.pathsep.join(map(str, [*os.get_exec_path(), *folders, TOOLS / "bin"]))
    for name in names:
        if found := shutil.which(name, path=path):
            return Path(found)
    raise FileNotFoundError(f"{names[0]} was not found. `make test` installs it.")


def redis_server_path():
    return find_program("redis-server")


def postgres_path(program):
    """One of PostgreSQL's programs, from the same release as the server."""
    # Debian keeps the server's programs off the PATH, in a folder for each release.
    releases = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return find_program("initdb", folders=releases).resolve().with_name(program)


def chromium_path():
    mac = "/Applications/Google Chrome.app/Contents/MacOS"
    names = "chromium", "chromium-browser", "google-chrome", "Google Chrome"
    return find_program(*names, folders=[mac])


def firefox_path():
    return find_program(
        "firefox-esr", "firefox", folders=["/Applications/Firefox.app/Contents/MacOS"]
    )


def caddy_path():
    return find_program("caddy")


def tesseract_path():
    return find_program("tesseract")


def git_path():
    return find_program("git")
