"""The installed `postsort` command, run as a user runs it."""

import os
import signal
import subprocess
import sysconfig
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import sqlalchemy as sa

from tests.support.waiting import wait_until

SCRIPTS = Path(sysconfig.get_path("scripts"))


def cpu_seconds(processes):
    """The processor time of these processes so far, with that of the children they saw end."""
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


class Running:
    """A command in the background, in a process group of its own, with its output in files."""

    def __init__(self, command, cwd, env, input=None, **popen):
        self.command = [str(word) for word in command]
        self._folder = tempfile.TemporaryDirectory(prefix="postsort-output-")
        stdin, self._stdout, self._stderr = (Path(self._folder.name, name) for name in "012")
        stdin.write_text(input or "")
        with stdin.open() as i, self._stdout.open("w") as o, self._stderr.open("w") as e:
            streams = {"stdin": i, "stdout": o, "stderr": e}
            self.process = subprocess.Popen(
                self.command, cwd=cwd, env=env, start_new_session=True, **streams, **popen
            )
        self.pid = self.process.pid

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def returncode(self):
        """None while it runs."""
        return self.process.poll()

    def wait(self, status=0, timeout=180):
        """Wait for the end, and check the exit status unless `status` is None."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout)
        assert self.returncode is not None, f"Still running after {timeout} s: {self}"
        assert status in (None, self.returncode), f"Exit status {self.returncode}: {self}"
        return self

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output or self.returncode is not None, repr(text))
        assert text in self.output, f"Ended without printing {text!r}: {self}"

    def family(self):
        """The living processes of its group, also those that outlived the command itself."""
        members = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) == self.pid and process.status() != "zombie":
                    members.append(process)
        return members

    def cpu_seconds(self):
        return cpu_seconds(self.family())

    def signal(self, number):
        """Signal the command's own process, as `kill` does."""
        self.process.send_signal(number)

    def signal_group(self, number):
        """Signal it with all its children, as Ctrl-C does."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self):
        """kill -9 it with all its children."""
        if self.returncode is None or self.family():
            self.signal_group(signal.SIGKILL)
        self.process.wait()

    def __repr__(self):
        return f"{' '.join(self.command)}\n{self.output[-6000:]}"


class Postsort:
    """Runs commands in `cwd`, against one database and, if given, one broker.

    The user's own POSTSORT_ settings are left out. As a context manager, it ends what it started.
    """

    def __init__(self, cwd, database_url=None, broker_url=None):
        self.cwd = Path(cwd)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("POSTSORT_")}
        self.database_url = database_url or f"sqlite:///{self.cwd / 'postsort.db'}"
        if database_url:
            self.env["POSTSORT_DATABASE_URL"] = database_url
        if broker_url:
            self.env["POSTSORT_BROKER_URL"] = broker_url
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for running in self.started:
            running.kill()

    @property
    def running(self):
        return [command for command in self.started if command.returncode is None]

    def start(self, *args, env=None, program="postsort", cwd=None, **popen):
        """Start a command in the background. In `env`, None unsets a variable."""
        merged = {k: str(v) for k, v in (self.env | (env or {})).items() if v is not None}
        running = Running([SCRIPTS / program, *args], cwd or self.cwd, merged, **popen)
        self.started.append(running)
        return running

    def run(self, *args, status=0, timeout=180, **options):
        """Run a command to its end. It must exit with `status` and print no traceback."""
        finished = self.start(*args, **options).wait(status, timeout)
        assert "Traceback (most recent call last)" not in finished.stderr, finished
        return finished

    def start_worker(self, concurrency=1, **options):
        """Start a Celery worker and wait until it takes batches."""
        worker = self.start("worker", "--concurrency", concurrency, **options)
        worker.wait_for_output('"ready"')
        return worker

    @contextmanager
    def connect(self):
        """A connection of a user's own to the database, in a transaction."""
        url = self.database_url.replace("postgresql://", "postgresql+psycopg://")
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            yield connection

    def sql(self, statement, **parameters):
        """The rows of a statement, as dictionaries."""
        with self.connect() as connection:
            result = connection.execute(sa.text(statement), parameters)
            return [dict(row) for row in result.mappings()] if result.returns_rows else []

    def rows(self):
        """All of `results`, in the order of the files."""
        return self.sql("SELECT * FROM results ORDER BY job, source, page, id")
