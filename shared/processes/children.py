"""Fork a child process, and end children."""

import gc
import os
import signal
from collections.abc import Callable, Collection
from contextlib import suppress


def fork_child(serve: Callable[[], object]) -> int:
    """Run `serve` in a copy of this process, which ends with it. Returns the child's id."""
    if pid := os.fork():
        return pid
    try:
        gc.freeze()  # Collecting the parent's objects would close connections that it still uses.
        signal.set_wakeup_fd(-1)
        # Ctrl-C reaches the whole process group, and it is the parent that ends its children.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        serve()
    finally:
        os._exit(1)


def end_children(pids: Collection[int]) -> list[int]:
    """Kill them and wait for them. Returns the wait status of those that no one else collected."""
    statuses = []
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for pid in pids:
        with suppress(ChildProcessError):
            statuses.append(os.waitpid(pid, 0)[1])
    return statuses


def still_running(pid: int) -> bool:
    """Whether a child runs. One that was stopped is ended, or it would hold its work for ever."""
    changed, status = os.waitpid(pid, os.WNOHANG | os.WUNTRACED)
    if changed and os.WIFSTOPPED(status):
        end_children([pid])
    return not changed
