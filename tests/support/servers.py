"""Redis and PostgreSQL on free loopback ports. Each keeps its port and data across a restart."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import redis

from tests.support.programs import postgres_path, redis_server_path
from tests.support.waiting import wait_until

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class Server:
    """A server process with a folder of its own. As a context manager, it runs and cleans up."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="postsort-server-"))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Start the server, unless it runs, and wait until it answers."""
        if self.process and self.process.poll() is None:
            return
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = self._launch(stdout=output, stderr=output, start_new_session=True)
        wait_until(lambda: self.process.poll() is not None or self._answers(), "a server to start")
        if self.process.poll() is not None:
            raise RuntimeError(f"The server did not start:\n{log.read_text()}")

    def stop(self, with_signal=None):
        if self.process and self.process.poll() is None:
            self.process.send_signal(with_signal or self.stop_signal)
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()


class RedisServer(Server):
    """Redis as docker-compose.yml sets it up. `options` are further command-line arguments."""

    def __init__(self, *options, password=None):
        super().__init__()
        self.options = [*options, *(["--requirepass", password] if password else [])]
        self.client = redis.Redis(HOST, self.port, password=password, retry=None)
        self.url = f"redis://{f':{password}@' if password else ''}{HOST}:{self.port}/0"

    def crash(self):
        self.stop(signal.SIGKILL)

    def _launch(self, **popen):
        place = ["--bind", HOST, "--port", str(self.port), "--dir", self.folder]
        keep = ["--save", "", "--appendonly", "yes", "--maxmemory-policy", "noeviction"]
        command = [redis_server_path(), *place, *keep, *self.options]
        # Python ignores SIGXFSZ. Redis then meets a limit on file size as it meets a full disk.
        return subprocess.Popen(command, restore_signals=False, **popen)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class PostgresServer(Server):
    """PostgreSQL. Unless `durable`, commits outlive the server's crash but not the machine's."""

    stop_signal = signal.SIGINT  # The fast shutdown: it drops clients and does not wait for them.

    def __init__(self, durable=False, password=None):
        super().__init__()
        self.durable = durable
        self.password = password
        self._numbers = itertools.count(1)
        self.as_owner = {"cwd": self.folder, **_unprivileged_user()}
        if "user" in self.as_owner:
            os.chown(self.folder, self.as_owner["user"], self.as_owner["group"])
        options = ["--username=postsort", "--encoding=UTF8", "--no-locale", "--auth=trust"]
        if password:
            (self.folder / "password").write_text(password)
            options[-1:] = ["--auth=scram-sha-256", "--pwfile=password"]
        command = [postgres_path("initdb"), "--no-sync", *options, "data"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self.as_owner)

    def url(self, database):
        user = f"postsort:{self.password}" if self.password else "postsort"
        return f"postgresql://{user}@{HOST}:{self.port}/{database}"

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"mail{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def crash(self):
        """Stop with no checkpoint, so that the next start has to recover from the log."""
        self.stop(signal.SIGQUIT)

    def _launch(self, **popen):
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": "on" if self.durable else "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = [postgres_path("postgres"), "-D", "data", *options]
        return subprocess.Popen(command, **self.as_owner, **popen)

    def _answers(self):
        with suppress(psycopg.OperationalError):
            self.execute("SELECT 1")
            return True


def _unprivileged_user():
    """Arguments for `Popen` that leave root behind, since PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        account = pwd.getpwnam("nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
