"""Cut scans into batches that keep every process busy, and that fit into Redis."""

import math
from collections.abc import Iterable, Iterator

from postsort.shared.transport.dispatch import Dispatch
from postsort.shared.transport.payloads import Scan

BATCH_PIECES = 8000
BATCH_BYTES = 2 << 20
_FEWEST_PIECES = 4
_BATCHES_A_PROCESS = 2
"""A small job is cut into this many batches for each process, so that all end together."""
_PAGE_WEIGHT = BATCH_BYTES // 32
"""A page of a long file counts as at least this many bytes: a fax is tiny, yet slow to read."""

Loaded = tuple[bytes, Iterable[Scan]]
"""The fingerprints of a file, or of two that are one letter, and their pieces."""


def cut_batches(
    files: Iterable[Loaded], count: int, dispatch: Dispatch
) -> Iterator[tuple[list[Scan], bytes]]:
    """Batches of about `count` files, each with the fingerprints of those that end in it."""
    share = math.ceil(count / _BATCHES_A_PROCESS / dispatch.processes)
    most = min(max(share, _FEWEST_PIECES), BATCH_PIECES)
    heaviest = min(dispatch.batch_bytes(), BATCH_BYTES)
    scans: list[Scan] = []
    fingerprints: list[bytes] = []
    weight = 0
    for fingerprint, pages in files:
        for scan in pages:
            if weight >= heaviest:
                yield scans, b"".join(fingerprints)
                scans, fingerprints, weight = [], [], 0
            scans.append(scan)
            size = len(scan.content) + (len(scan.back.content) if scan.back else 0)
            weight += size if scan.page == 1 else max(size, _PAGE_WEIGHT)
        # The fingerprint goes with the file's last page, since it marks the file as read.
        fingerprints.append(fingerprint)
        if len(scans) >= most or weight >= heaviest:
            yield scans, b"".join(fingerprints)
            scans, fingerprints, weight = [], [], 0
    yield scans, b"".join(fingerprints)
