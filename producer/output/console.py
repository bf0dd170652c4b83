"""Messages and the progress bar, both on standard error."""

import logging
import shutil
import sys
import threading
from typing import Any, Self

lazy from tqdm import tqdm

from postsort.shared.names import printable

_LOG_SECONDS = 10
"""How often the bar is drawn when it goes to a file."""


class _Messages(logging.Handler):
    bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        write = print if self.bar is None else self.bar.write
        write(printable(record.getMessage()), file=sys.stderr)


_messages = _Messages()


def show_messages() -> None:
    log = logging.getLogger("postsort")
    log.setLevel(logging.INFO)
    log.addHandler(_messages)
    # Libraries' own messages are dropped, since they repeat ours and may hold a password.
    logging.getLogger().addHandler(logging.NullHandler())


class ProgressBar:
    """Appears with the first piece that there is to read."""

    def __enter__(self) -> Self:
        return self

    def show(self, done: int, total: int) -> None:
        if _messages.bar is None and total:
            tqdm.monitor_interval = 0
            # Its own lock is shared between processes, which starts one that outlives the command.
            tqdm.set_lock(threading.RLock())
            _messages.bar = tqdm(
                total=total,
                unit=" pieces",
                mininterval=0.2 if sys.stderr.isatty() else _LOG_SECONDS,
                miniters=0,
                smoothing=0.05,
                # Left to itself, tqdm draws nothing on a terminal that reports no size.
                ncols=(size := shutil.get_terminal_size()).columns - 1,
                nrows=size.lines,
            )
        if _messages.bar is not None:
            _messages.bar.total = max(total, done)
            _messages.bar.update(max(0, done - _messages.bar.n))

    def __exit__(self, *_: object) -> None:
        if _messages.bar is not None:
            _messages.bar.close()
            _messages.bar = None
