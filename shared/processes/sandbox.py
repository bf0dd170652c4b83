"""Keep a bad file from taking more than its own row with it."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, Self

from postsort.shared import settings
from postsort.shared.processes.children import end_children, fork_child
from postsort.shared.processes.timers import hang_timer

TRIES = 3
"""A process may be killed through no fault of its file, so a file must end this many to fail."""
_HUNG = "hung"


class Crashed(Exception):
    """The sandbox's process died, hung or raised. The message says which."""

    @property
    def tries(self) -> int:
        """How many of TRIES this uses up. A hang takes two, as it is slow and seldom by chance."""
        return 2 if self.args == (_HUNG,) else 1


class Sandbox[Task, Result]:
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

    def _results(self, pipe: Connection[Any, Any]) -> Iterator[Result]:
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
        except EOFError, OSError:
            raise Crashed(_cause(self.close())) from None
        raise Crashed(_HUNG)

    def close(self) -> int:
        """End the process, and return its wait status."""
        process, self._process, self._busy = self._process, None, False
        if process is None:
            return 0
        pid, pipe = process
        (status,) = end_children([pid])
        pipe.close()
        return status

    def _start(self) -> tuple[int, Connection[Any, Any]]:
        ours, theirs = Pipe()
        with theirs:
            self._process = fork_child(lambda: self._serve(theirs, ours)), ours
        return self._process

    def _serve(self, pipe: Connection[Any, Any], parents_end: Connection[Any, Any]) -> NoReturn:
        parents_end.close()
        if not self._keep_files:
            # Holding the parent's sockets would hide its death from their other ends.
            os.closerange(3, pipe.fileno())
            os.closerange(pipe.fileno() + 1, 4096)
        while True:
            task = pipe.recv()
            try:
                with hang_timer(self._seconds) as restart:
                    for result in self._work(task):
                        signal.setitimer(signal.ITIMER_REAL, 0)  # A slow parent is no hang.
                        pipe.send(result)
                        restart()
                pipe.send(None)
            except Exception as error:
                pipe.send(Crashed(f"raised {type(error).__name__}"))


def _cause(status: int) -> str:
    if not os.WIFSIGNALED(status):
        return "ended"
    number = os.WTERMSIG(status)
    return _HUNG if number == signal.SIGALRM else f"died ({signal.strsignal(number)})"
