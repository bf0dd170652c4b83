"""Which of a hot folder's files have been read to the end, and may be moved."""

from collections.abc import Collection

import sqlalchemy as sa

from postsort.shared.names import stored_name
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.recording import known_pieces
from postsort.shared.store.jobs.sides import pieces_by_place


def finished_files(
    connection: sa.Connection, job_ids: Collection[int], names: Collection[str]
) -> tuple[set[str], set[str]]:
    """The files whose every page has a committed row that did not fail, nor did its other side.

    The second set has those of them that are one side without a partner.
    """
    undone = ledger.batches_in(connection, (*ledger.OPEN, ledger.CANCELLED), job_ids)
    busy = {name for batch in undone for name in ledger.contents_of(connection, batch.id)[0]}
    sources = {stored_name(name): name for name in names if name not in busy}
    rows = known_pieces(connection, job_ids, sources)
    read = {source for source, _ in rows}
    failed = {source for (source, _), old in rows.items() if any(row.failure for row in old)}
    lone = set()
    for (source, page), (*_, latest) in pieces_by_place(connection, job_ids, sources).items():
        read.add(source)
        if any(side.failure for side in latest.sides):
            failed.add(source)
        elif len(latest.sides) == page == 1:
            lone.add(source)
    finished = {name for source, name in sources.items() if source in read and source not in failed}
    return finished, {name for name in finished if stored_name(name) in lone}
