"""A worker's log: one JSON object a line, on standard error, with no image data or password."""

import json
import logging
import warnings
from datetime import UTC, datetime

from postsort.shared.settings import without_passwords

log = logging.getLogger("postsort")

NODE_PREFIX = "postsort@"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": without_passwords(record.getMessage().strip()),
        }
        if record.exc_info:
            line["traceback"] = without_passwords(self.formatException(record.exc_info))
        return json.dumps(line | getattr(record, "facts", {}))


def worker_name(node: str) -> str:
    """What the log, the ledger and `status` call the worker that Celery knows as `node`."""
    return node.removeprefix(NODE_PREFIX)


def log_event(event: str, **facts: object) -> None:
    log.info(event, extra={"facts": facts})


def start_logging(**_: object) -> None:
    """Log as JSON. As a receiver of `setup_logging`, it keeps Celery from setting its own log."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    # Run as root, Celery warns of the danger of pickled messages. This app accepts none.
    warnings.filterwarnings("ignore", module=r"celery\.platforms")
