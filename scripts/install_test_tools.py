"""Install those of Redis, PostgreSQL, Caddy, Chromium, Firefox and git that the tests do not find.

Root gets Debian's packages through apt. Other users get the same packages unpacked in .tools/,
which needs no rights and changes nothing else. Without apt, the servers come from conda-forge.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.support.programs import (
    TOOLS,
    caddy_path,
    chromium_path,
    firefox_path,
    git_path,
    postgres_path,
    redis_server_path,
    tesseract_path,
)


@dataclass(frozen=True)
class Tool:
    find: Callable[[], Path]
    debian: tuple[str, ...]
    conda: str | None

    def is_missing(self) -> bool:
        try:
            self.find()
        except FileNotFoundError:
            return True
        return False


NEEDED = {
    "redis": Tool(redis_server_path, ("redis-server",), "redis-server"),
    "postgres": Tool(partial(postgres_path, "initdb"), ("postgresql",), "postgresql"),
    "chromium": Tool(chromium_path, ("chromium", "fonts-dejavu-core", "libatomic1"), None),
    "firefox": Tool(firefox_path, ("firefox-esr",), "firefox"),
    "caddy": Tool(caddy_path, ("caddy",), "caddy"),
    "git": Tool(git_path, ("git",), "git"),
}
FOR_BENCHMARKS = {
    "tesseract": Tool(tesseract_path, ("tesseract-ocr", "tesseract-ocr-eng"), "tesseract"),
}
UNPACKED_PROGRAMS = (
    "bin/tesseract",
    "bin/redis-server",
    "bin/caddy",
    "bin/git",
    "lib/postgresql/*/bin/*",
    "lib/chromium/chromium",
    "lib/firefox-esr/firefox-esr",
)
APT_INSTALL = ("install", "-qq", "--yes", "--no-install-recommends")


def run(*command: str | Path) -> None:
    print(shlex.join(map(str, command)), file=sys.stderr)
    subprocess.run(command, check=True, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})


def install_with_apt(packages: list[str]) -> None:
    run("apt-get", "update", "-qq")
    run("apt-get", *APT_INSTALL, *packages)


def unpack_with_apt(packages: list[str]) -> None:
    """Unpack the packages, and the libraries that this machine lacks, under .tools/."""
    state, root = TOOLS / "apt", TOOLS / "debian"
    for folder in (state / "lists/partial", state / "archives/partial", TOOLS / "bin"):
        folder.mkdir(parents=True, exist_ok=True)
    options = (f"Dir::State::Lists={state}/lists", f"Dir::Cache={state}", "Debug::NoLocking=1")
    apt = ["apt-get", *(f"--option={option}" for option in options)]
    run(*apt, "update", "-qq")
    run(*apt, *APT_INSTALL, "--download-only", *packages)
    for archive in state.glob("archives/*.deb"):
        subprocess.run(["dpkg", "--extract", archive, root], check=True)
    shutil.rmtree(state)
    write_launchers(root)


def write_launchers(root: Path) -> None:
    """Let each unpacked program find the libraries and files that were unpacked with it."""
    patterns = ("lib/*-linux-gnu", "usr/lib/*-linux-gnu", "usr/lib/*-linux-gnu/pulseaudio")
    libraries = ":".join(str(folder) for pattern in patterns for folder in root.glob(pattern))
    fonts = root / "fonts.conf"
    fonts.write_text(
        '<fontconfig><dir prefix="relative">usr/share/fonts</dir><dir>/usr/share/fonts</dir>'
        '<cachedir prefix="xdg">fontconfig</cachedir></fontconfig>\n'
    )
    variables = {
        "LD_LIBRARY_PATH": libraries,
        "FONTCONFIG_FILE": fonts,
        "GIT_EXEC_PATH": root / "usr/lib/git-core",
        "TESSDATA_PREFIX": next(root.glob("usr/share/tesseract-ocr/*/tessdata"), ""),
    }
    settings = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in variables.items())
    for pattern in UNPACKED_PROGRAMS:
        for program in root.glob(f"usr/{pattern}"):
            launcher = TOOLS / "bin" / program.name
            launcher.write_text(f'#!/bin/sh\n{settings} exec {shlex.quote(str(program))} "$@"\n')
            launcher.chmod(0o755)


def install(tools: list[Tool]) -> None:
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if shutil.which("apt-get"):
        packages = [package for tool in tools for package in tool.debian]
        (install_with_apt if os.geteuid() == 0 else unpack_with_apt)(packages)
    elif conda and (packages := [tool.conda for tool in tools if tool.conda]):
        verb = "install" if (TOOLS / "conda-meta").exists() else "create"
        channel = ("--override-channels", "--channel", "conda-forge")
        run(conda, verb, "--yes", "--prefix", TOOLS, *channel, *packages)


def main(names: list[str]) -> None:
    tools = NEEDED | FOR_BENCHMARKS
    if missing := [tools[name] for name in names if tools[name].is_missing()]:
        install(missing)
    if still_missing := [name for name in names if tools[name].is_missing()]:
        sys.exit(f"Install {' and '.join(still_missing)} with your package manager, then retry.")


if __name__ == "__main__":
    main(sys.argv[1:] or list(NEEDED))
