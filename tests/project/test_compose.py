"""The compose files, as far as they can be run without a Docker engine."""

import csv
import io
import os
import re
import subprocess
from urllib.request import HTTPCookieProcessor, build_opener

import psycopg
import pytest

from tests.project.compose import Compose, load_services
from tests.support.programs import ROOT, postgres_path
from tests.support.scans import file_of_codes, write_scans
from tests.support.servers import PostgresServer, RedisServer
from tests.support.stations import Station
from tests.support.waiting import wait_until

SERVICES = load_services()
ONE_OFF = {"migrate", "producer"}


@pytest.fixture
def compose(tmp_path):
    redis_options = SERVICES["redis"]["command"][1:]
    redis_password = SERVICES["redis"]["environment"]["REDISCLI_AUTH"]
    settings = SERVICES["postgres"]["environment"]
    with (
        RedisServer(*redis_options, password=redis_password) as redis,
        PostgresServer(password=settings["POSTGRES_PASSWORD"]) as postgres,
        Compose(tmp_path, SERVICES, redis, postgres) as cluster,
    ):
        postgres.execute(f"CREATE DATABASE {settings['POSTGRES_DB']}")
        yield cluster


def test_every_service_works_with_its_own_command_and_environment(compose, tmp_path):
    compose.up("migrate")
    assert not compose.is_healthy("worker")
    compose.run_producer("demo")
    demo_pieces = len(compose.rows())
    assert demo_pieces > 0

    for name in SERVICES.keys() - {"producer"}:
        compose.up(name)
    submitted = write_scans(tmp_path / "scans", 6)
    compose.run_producer("submit", tmp_path / "scans")
    exported = compose.run_producer("results", "--job", 2, "--format", "csv").stdout
    assert {row["source"] for row in csv.DictReader(io.StringIO(exported))} == set(submitted)

    dropped = write_scans(tmp_path / "inbox", 4)
    wait_until(lambda: len(compose.rows()) == demo_pieces + 10, "the hot folder's rows")
    assert {row["source"] for row in compose.rows() if row["job"] == 3} == set(dropped)

    link = compose.run_producer("review", "link").stdout.strip()
    assert link.startswith(f"http://127.0.0.1:{compose.review_port}/")
    assert build_opener(HTTPCookieProcessor()).open(link).status == 200
    key = compose.run_producer("users", "add", "sorter", "--role", "system").stdout.strip()
    letter = {"a.png": file_of_codes("PNG", ["12345"])}
    assert Station(compose.review_port, key).rows("uploads", letter)[0]["code"] == "12345"
    assert compose.sql("SELECT worker FROM batches ORDER BY id DESC LIMIT 1")[0]["worker"]
    for running in compose.started:
        assert "postsort@" not in running.output, "A URL was printed with its password."


def test_only_the_review_page_is_published_and_only_on_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"review": ["127.0.0.1:8000:8000"]}


def test_lasting_services_are_checked_and_restarted():
    for name in SERVICES.keys() - ONE_OFF:
        assert SERVICES[name]["restart"] == "unless-stopped", name
        assert SERVICES[name]["healthcheck"]["test"], name


def test_running_the_producer_does_not_scale_the_workers_back():
    assert "container_name" not in SERVICES["worker"]
    assert all("worker" not in service.get("depends_on", ()) for service in SERVICES.values())


def test_mounted_folders_come_with_the_checkout_so_docker_does_not_make_them_roots():
    volumes = {volume for service in SERVICES.values() for volume in service.get("volumes", ())}
    folders = {volume.partition(":")[0] for volume in volumes if volume.startswith("./")}
    assert "./inbox" in folders
    assert all((ROOT / folder).is_dir() for folder in folders)


def test_the_image_and_its_services_do_not_run_as_root():
    users = re.findall(r"^USER (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    users += [service["user"] for service in SERVICES.values() if "build" in service]
    assert set(users) == {"1000:1000"}


def test_opening_the_ports_replaces_the_default_password_of_an_older_volume():
    passwords = {"POSTGRES_PASSWORD": "new'secret", "REDIS_PASSWORD": "other"}
    service = load_services("docker-compose.open.yml", **passwords)["postgres"]
    with PostgresServer(password="postsort") as postgres:
        old_url = postgres.url("postgres")
        postgres.crash()
        # The image's own entry point, which starts the server, is played by `start` below.
        (postgres.folder / "docker-entrypoint.sh").symlink_to("/bin/echo")
        path = [postgres.folder, postgres_path("postgres").parent, *os.get_exec_path()]
        env = {"PATH": os.pathsep.join(map(str, path)), "PGDATA": "data", **service["environment"]}
        subprocess.run(service["command"], env=env, check=True, **postgres.as_owner)

        postgres.password = passwords["POSTGRES_PASSWORD"]
        postgres.start()
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(old_url)
