"""The pick list: tray by tray, the bin of the first letter, of the second, and so on."""

from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from postsort.shared.exports.tables import Kind, Table
from postsort.shared.feed_order import TOP_TRAY, tray_of
from postsort.shared.statuses import Status
from postsort.shared.store.jobs.progress import job_progress
from postsort.shared.store.jobs.records import Job
from postsort.shared.store.reports.results import (
    IN_FEED_ORDER,
    ROWS_A_CHUNK,
    Filter,
    count_results,
)
from postsort.shared.store.tables import pieces

COLUMNS: dict[str, Kind] = {
    **{"tray": "text", "position": "number", "id": "number", "status": "text"},
    **{"code": "text", "bin": "text", "note": "text", "source": "text", "page": "number"},
}

Line = tuple[Any, ...]
"""The values of COLUMNS. A million named tuples would take a second longer."""

_NOTES = {
    Status.REVIEW: "waiting for review",
    Status.REJECTED: "rejected as unreadable",
    Status.FAILED: "failed to scan",
}
_NOTE = sa.case(
    *((pieces.c.status == status, note) for status, note in _NOTES.items()),
    (pieces.c.bin.is_(None), "not in the plan"),
)
_PIECES = sa.select(*pieces.c["id", "status", "code", "bin"], _NOTE, *pieces.c["source", "page"])
_BIN, _SOURCE, _PAGE = 3, 5, 6


class Picklist:
    """A job's lines, or only those of some bins. Give it a `snapshot`, and go through it once."""

    def __init__(self, connection: sa.Connection, job: Job, bins: Collection[str] = ()) -> None:
        self.job = job
        self.bins = list(dict.fromkeys(name.encode(errors="replace").decode() for name in bins))
        self.shown = 0
        """The lines given so far."""
        self._connection = connection
        [self._progress] = job_progress(connection, job.id)
        self._repeats = 0
        self._lines = self._fetch()

    def __iter__(self) -> Iterator[Line]:
        return self._lines

    def close(self) -> None:
        """End the query while its connection is still open, even if lines are left."""
        self._lines.close()

    def table(self) -> Table:
        chunks = iter(lambda: list(islice(self, ROWS_A_CHUNK)), [])
        wanted = Filter(jobs=[self.job.id], bins=self.bins)
        return Table("picklist", COLUMNS, chunks, lambda: count_results(self._connection, wanted))

    def warnings(self) -> Iterator[str]:
        """What the person at the tray must know. Repeats are known after the last line."""
        if self._progress.state != "finished":
            yield "The job is not finished, so positions may change as more pieces are read."
        if self._repeats:
            yield (
                f"Pieces with the file name and page of an earlier one: {self._repeats:,}. Each "
                "stands right after that one, wherever its letter lies."
            )
        if self.bins and (waiting := self._progress.counts[Status.REVIEW]):
            yield f"Pieces that wait for review, and may yet belong here: {waiting:,}."

    def _fetch(self) -> Generator[Line]:
        """Every piece is numbered, shown or not, so that a position is its place in the tray."""
        query = _PIECES.where(pieces.c.job_id == self.job.id).order_by(*IN_FEED_ORDER[1:])
        bins = set(self.bins)
        with self._connection.execute(query.execution_options(yield_per=ROWS_A_CHUNK)) as rows:
            for tray, position, row in self._numbered(rows):
                if not bins or row[_BIN] in bins:
                    self.shown += 1
                    yield tray, position, *row

    def _numbered(self, rows: Iterable[Any]) -> Iterator[tuple[str, int, Line]]:
        # A folder's files may lie before and after a subfolder's, so its count is kept meanwhile.
        counts: Counter[str] = Counter()
        for source, alike in groupby(rows, itemgetter(_SOURCE)):
            pages = list(alike)
            if len(pages) > 1:
                self._repeats += len(pages) - len({row[_PAGE] for row in pages})
            tray = tray_of(source, many_pages=pages[-1][_PAGE] > 1)
            if tray not in counts:
                counts = Counter({t: n for t, n in counts.items() if lies_within(tray, t)})
            position = counts[tray]
            for row in pages:
                position += 1
                yield tray, position, row
            counts[tray] = position


def lies_within(tray: str, folder: str) -> bool:
    """Whether more of the folder's own files may come after this tray in feed order."""
    return folder == TOP_TRAY or tray.startswith(f"{folder}/")
