"""From the paths that the database holds back to files."""

import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

_ESCAPED_BYTE = re.compile(rb"\\x([0-9a-f]{2})")


def real_name(stored: str) -> str:
    """The name that `stored_name` was given, unless it was so long that it was shortened."""
    raw = _ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), stored.encode())
    return os.fsdecode(raw)


def folder_of(job_path: str) -> str | None:
    """What stands before a job's sources in their paths. Uploads and the demo have no folder."""
    if not job_path.startswith("/"):
        return None
    one_file = os.path.isfile(real_name(job_path))  # noqa: PTH113
    return (job_path.rpartition("/")[0] if one_file else job_path.rstrip("/")) + "/"


def names_to_try(wanted: Path) -> Iterator[Path]:
    """The names that a moved file may get: scan.png, scan-2.png and so on, without end."""
    yield wanted
    yield from (wanted.with_stem(f"{wanted.stem}-{number}") for number in count(2))
