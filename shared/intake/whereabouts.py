"""Look for the file that a piece was read from, where it was and where `watch` moves files to."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from postsort.shared.scans.limits import MAX_PAGE_BYTES
from postsort.shared.store.jobs.recording import NO_CONTENT

_MOST_OPENED = 200
"""A scanner that numbers from 1 each day leaves many files of one name. The latest are opened."""


class Whereabouts(NamedTuple):
    read_from: Path
    is_visible: bool
    """Whether this machine sees the job's folder at all."""
    places: list[Path]
    certain: bool
    """Whether the one place has the piece's very bytes. Otherwise they only have its name."""


def find_file(job_path: str, move_targets: Sequence[str], source: str, digest: int) -> Whereabouts:
    root = Path(job_path)
    one_file = root.name == source and not os.path.isdir(root)  # noqa: PTH112
    read_from = root if one_file else root / source
    moved = [path for target in move_targets for path in _namesakes(Path(target, source))]
    places = [path for path in (read_from, *moved[::-1]) if _is_file(path)][:_MOST_OPENED]
    is_visible = root.is_absolute() and os.access(root.parent if one_file else root, os.F_OK)
    # The digest of a page of a TIFF or PDF is not that of its file, and splitting takes too long.
    if digest <= NO_CONTENT:
        return Whereabouts(read_from, is_visible, places, certain=False)
    same = next((path for path in places if _digest(path) == digest), None)
    return Whereabouts(read_from, is_visible, [same] if same else [], certain=bool(same))


def _namesakes(wanted: Path) -> Iterator[Path]:
    """The names that a move gives when `wanted` is taken: scan.png, scan-2.png and so on."""
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in count(2))
    yield wanted
    yield from takewhile(os.path.lexists, numbered)


def _is_file(path: Path) -> bool:
    with suppress(OSError):
        return path.is_absolute() and path.is_file()
    return False


def _digest(path: Path) -> int | None:
    with suppress(OSError):
        if path.stat().st_size <= MAX_PAGE_BYTES:
            return xxh3_64_intdigest(path.read_bytes()) >> 1
    return None
