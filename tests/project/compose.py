"""docker-compose.yml without Docker: each service's own command and environment, run here.

Only what Docker would provide is changed: host names, ports and mounted folders.
"""

import os
import re
import subprocess

import yaml

from tests.support.commands import SCRIPTS, Postsort
from tests.support.programs import ROOT
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until


def load_services(name="docker-compose.yml", **variables):
    """A compose file's services, with variables filled in as Compose does it."""

    def fill(found):
        if found[0] == "$$":
            return "$"
        return variables[found[1]] if found[2] == "?" else variables.get(found[1], found[3])

    text = re.sub(r"\$\$|\$\{(\w+):([-?])([^}]*)\}", fill, (ROOT / name).read_text())
    return yaml.safe_load(text)["services"]


class Compose(Postsort):
    def __init__(self, folder, services, redis, postgres):
        super().__init__(folder)
        self.services = services
        self.database_url = postgres.url("postsort")
        self.review_port = free_port()
        self.places = {
            "@postgres:5432": f"@{HOST}:{postgres.port}",
            "@redis:6379": f"@{HOST}:{redis.port}",
            "0.0.0.0": HOST,
            "8000": str(self.review_port),
        }
        self.env["PATH"] = os.pathsep.join([str(SCRIPTS), *os.get_exec_path()])
        self.containers = {"redis": redis, "postgres": postgres}

    def up(self, name):
        """Start a service after those that it depends on, and wait until it is done or healthy."""
        if name in self.containers:
            return
        service = self.services[name]
        for dependency in service["depends_on"]:
            self.up(dependency)
        command = self._here(name, service["command"])
        container = self.containers[name] = self.start(*command, env=self.environment(name))
        if "healthcheck" not in service:
            container.wait()
            return
        wait_until(lambda: container.returncode is not None or self.is_healthy(name), name, 180, 1)
        assert container.returncode is None, container

    def run_producer(self, *command):
        """docker compose run --rm producer COMMAND"""
        for dependency in self.services["producer"]["depends_on"]:
            self.up(dependency)
        return self.run(*command, env=self.environment("producer"))

    def is_healthy(self, name):
        form, *words = self._here(name, self.services[name]["healthcheck"]["test"])
        command = ["sh", "-c", *words] if form == "CMD-SHELL" else words
        env = self.env | self.environment(name)
        return subprocess.run(command, cwd=self.cwd, env=env, capture_output=True).returncode == 0

    def environment(self, name):
        given = {key: value for key, value in self.services[name]["environment"].items() if value}
        return dict(zip(given, self._here(name, given.values()), strict=True))

    def _here(self, name, words):
        places = dict(self.places)
        for volume in self.services[name].get("volumes", []):
            source, target, _ = volume.split(":")
            (self.cwd / source).mkdir(exist_ok=True)
            places[target] = str(self.cwd / source)
        pattern = "|".join(map(re.escape, places))
        return [re.sub(pattern, lambda found: places[found[0]], word) for word in words]
