"""Keep a bad file from taking more than its own row with it."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, NoReturn, Self, TypeVar

from postsort.shared import settings
from postsort.shared.errors import PostsortError

Task = TypeVar("Task")
Result = TypeVar("Result")

TRIES = 3
"""A process may be killed through no fault of its file, so a file must end this many to fail."""
_HUNG = "hung"


@contextmanager
def hang_timer(seconds: float) -> Iterator[Callable[[], object]]:
    """End this process unless the block calls what is yielded every so many `seconds`.

    The kernel does it, since a hang in C code never comes back to Python.
    """

    def wind() -> None:
        signal.setitimer(signal.ITIMER_REAL, seconds)

    wind()
    try:
        yield wind
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def renewing(renew: Callable[[], object], lease_seconds: float) -> Iterator[None]:
    """Renew a lease in the background for as long as the block runs, however slow it is."""
    ended = threading.Event()

    def keep_renewing() -> None:
        while not ended.wait(lease_seconds / 4):
            # The block meets the same fault in its own next step, and deals with it there.
            with suppress(PostsortError):
                renew()

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class Crashed(Exception):
    """The sandbox's process died, hung or raised. The message says which."""

    @property
    def tries(self) -> int:
        """What this counts for, of TRIES. A hang is slow to repeat, and seldom an accident."""
        return 2 if self.args == (_HUNG,) else 1


class Sandbox(Generic[Task, Result]):
    """Runs `work` in a forked process, which is replaced when it dies."""

    def __init__(
        self,
        work: Callable[[Task], Iterable[Result]],
        keep_files: bool = False,
        seconds: float | None = None,
    ) -> None:
        """With `keep_files`, the process shares the open files of this one.

        It counts as hung after `seconds` without a result; by default, as long as a page may take.
        """
        self._seconds = seconds or settings.HANG_SECONDS.number()
        self._work = work
        self._keep_files = keep_files
        self._process: tuple[int, Connection[Any, Any]] | None = None
        self._busy = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, task: Task) -> Iterator[Result]:
        """Start a task, and give its results as they come. Starting another abandons it."""
        if self._busy:
            self.close()
        _, pipe = self._process or self._start()
        self._busy = True
        with suppress(OSError):  # A process that has died shows in its results.
            pipe.send(task)
        return self._results(pipe)

    def _results(self, pipe: "Connection[Any, Any]") -> Iterator[Result]:
        try:
            # The process times itself, but not while someone has stopped it.
            while pipe.poll(2 * self._seconds):
                message = pipe.recv()
                if message is None:
                    self._busy = False
                    return
                if isinstance(message, Crashed):
                    raise message
                yield message
        except (EOFError, OSError):
            raise Crashed(_cause(self.close())) from None
        raise Crashed(_HUNG)

    def close(self) -> int:
        """End the process, and return its wait status."""
        process, self._process, self._busy = self._process, None, False
        if process is None:
            return 0
        pid, pipe = process
        os.kill(pid, signal.SIGKILL)
        pipe.close()
        return os.waitpid(pid, 0)[1]

    def _start(self) -> tuple[int, "Connection[Any, Any]"]:
        ours, theirs = Pipe()
        if not (pid := os.fork()):
            ours.close()
            self._serve(theirs)
        theirs.close()
        self._process = pid, ours
        return self._process

    def _serve(self, pipe: "Connection[Any, Any]") -> NoReturn:
        try:
            gc.freeze()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if not self._keep_files:
                # Holding the parent's sockets would hide its death from their other ends.
                os.closerange(3, pipe.fileno())
                os.closerange(pipe.fileno() + 1, 4096)
            while True:
                task = pipe.recv()
                try:
                    with hang_timer(self._seconds) as restart:
                        for result in self._work(task):
                            signal.setitimer(signal.ITIMER_REAL, 0)
                            pipe.send(result)
                            restart()
                    pipe.send(None)
                except Exception as error:
                    pipe.send(Crashed(f"raised {type(error).__name__}"))
        finally:
            os._exit(1)


def _cause(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return "ended"
    number = os.WTERMSIG(status)
    return _HUNG if number == signal.SIGALRM else f"died ({signal.strsignal(number)})"
