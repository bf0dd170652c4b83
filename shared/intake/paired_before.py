"""How a job has paired its files so far. Later files must fit in with that."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.names import stored_name
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.sides import Place, Side, SidedPiece, pieces_by_place
from postsort.shared.store.patient import PatientStore
from postsort.shared.transport.payloads import Scan


class Role(NamedTuple):
    """The part that a one-page file has in a piece."""

    first: str
    second: str | None
    """The sources of the piece's sides."""
    has_failed_side: bool = False
    is_recorded: bool = True
    """False while its batch is being read."""


class PairedBefore:
    def __init__(self, store: PatientStore, job_ids: Collection[int]) -> None:
        self._store, self._job_ids = store, job_ids
        # These are read first, so a batch that is done meanwhile is seen twice and not missed.
        self._in_batches = store.read(self._roles_in_batches)
        self._known: dict[Place, list[SidedPiece]] = {}

    def look_up(self, names: Sequence[str]) -> None:
        """Get ready for questions about these files, and forget the others."""
        sources = list(map(stored_name, names))
        self._known = self._store.read(lambda c: pieces_by_place(c, self._job_ids, sources))

    def role_of(self, scan: Scan) -> Role | None:
        """None for a file that is in no piece, as it is now. One that was moved is another."""
        side = _side_of(scan)
        for piece in reversed(self._known.get(side.place, [])):
            if not piece.has_moved and any(map(side.is_same_image, piece.sides)):
                has_failed_side = any(each.failure for each in piece.sides)
                return _role([each.source for each in piece.sides], has_failed_side, True)
        return self._in_batches.get(side.source)

    def _roles_in_batches(self, connection: sa.Connection) -> dict[str, Role]:
        roles: dict[str, Role] = {}
        undone = ledger.batches_in(connection, (*ledger.OPEN, ledger.CANCELLED), self._job_ids)
        for batch in (batch for batch in undone if not batch.redo):
            names, pages = ledger.contents_of(connection, batch.id)
            sources = list(map(stored_name, names))
            for at, page in enumerate(pages):
                both = sources[at - 1 : at + 1] if page < 0 else sources[at : at + 1]
                roles |= dict.fromkeys(both, _role(both, False, False))
        return roles


def without_known_pairs(
    connection: sa.Connection, job_ids: Collection[int], scans: Sequence[Scan]
) -> list[Scan]:
    """Those of these pieces that have no row yet, or one with a side that may have been mended."""
    known = pieces_by_place(connection, job_ids, {stored_name(scan.name) for scan in scans})

    def is_known(scan: Scan) -> bool:
        sides = list(map(_side_of, scan.sides))
        return any(
            not any(old.failure for old in piece.sides)
            and all(any(map(side.is_same_image, piece.sides)) for side in sides)
            for piece in known.get(sides[0].place, ())
        )

    return [scan for scan in scans if not is_known(scan)]


def _side_of(scan: Scan) -> Side:
    return Side(stored_name(scan.name), scan.page, scan.digest)


def _role(sources: Sequence[str], has_failed_side: bool, is_recorded: bool) -> Role:
    """The missing tail of a half-written file may have passed for its second side."""
    first, last = sources[0], sources[-1]
    return Role(first, None if last == first else last, has_failed_side, is_recorded)
