"""Give rows a new reading or a new bin in place, and bring the queue into line with them.

Ids stay, and so does what a person has answered. A row that comes out the same is not written.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress
from operator import ne
from typing import Any, NamedTuple

import sqlalchemy as sa

from postsort.shared.feed_order import queue_key
from postsort.shared.statuses import Status
from postsort.shared.store.jobs.queueing import (
    ReviewItem,
    is_audited,
    queue_for_keyers,
    store_pictures,
)
from postsort.shared.store.jobs.records import Job, load_binning
from postsort.shared.store.piece_writes import Row, update_each_piece
from postsort.shared.store.review.decisions import lock_pieces
from postsort.shared.store.review.review_queue import AUDIT, REVIEW, Action
from postsort.shared.store.tables import decisions, piece_images, pieces, review_items

NOT_IN_PLAN = "not_in_plan"

IS_ANSWERED = (
    pieces.c.status.in_([Status.REVIEWED, Status.REJECTED])
    | (review_items.c.waiting == sa.false())
    | review_items.c.blind_code.is_not(None)
)
"""Whether a person has had their say, if only in an audit. It needs an outer join of the items."""

_VERDICT = Row._fields[Row._fields.index("status") :]
_WRITTEN = (*_VERDICT, "reviewed_by")
_STANDING = decisions.c.undone_at.is_(None)

BinFor = Callable[[str], str | None]


class Reread(NamedTuple):
    """What sorting made of a piece's file this time."""

    row: Row
    item: ReviewItem | None


class _Stored(NamedTuple):
    row: Row
    reviewed_by: str | None
    kind: str | None
    waiting: bool | None
    image_in_file: bool | None
    has_image: bool
    is_answered: bool | None

    @property
    def is_erased(self) -> bool:
        """An image that someone has erased is not stored again."""
        return bool(self.kind) and not self.has_image and not self.image_in_file


def no_bin_for(code: str | None) -> str:
    """The detail of a piece that waits only because the plan lacks its code."""
    return f"the plan has no bin for {code}"


def revise_pieces(
    connection: sa.Connection, job: Job, rereads: Mapping[int, Reread | None]
) -> tuple[set[int], set[int]]:
    """Bin these pieces by the job's plan, each with its new reading or else with its old one.

    Returns the ids of those that changed bin, and of those that people had answered.
    """
    ids = sorted(rereads)
    lock_pieces(connection, ids)
    stored, bin_for = _load(connection, ids), load_binning(connection, job.recipe)
    auditors = _revise_decisions(connection, stored, bin_for)
    changes, moved = [], set()
    differing: set[str] = set()
    queue = _QueueChanges()
    for piece_id, old in stored.items():
        keyer, reread = old.reviewed_by, None if old.is_answered else rereads[piece_id]
        if piece_id in auditors:
            row, keyer = _as_audited(old.row, bin_for, auditors[piece_id])
        elif old.row.status in (Status.REVIEWED, Status.REJECTED):
            row = old.row._replace(bin=old.row.code and bin_for(old.row.code))
        else:
            row = _binned(reread.row if reread else old.row, bin_for)
            queue.note(piece_id, old, row, _wanted_item(old, row, reread, job.recipe.audit_share))
        verdict = (*row[-len(_VERDICT) :], keyer)
        if verdict != (before := (*old.row[-len(_VERDICT) :], old.reviewed_by)):
            changes.append((piece_id, *verdict))
            differing.update(compress(_WRITTEN, map(ne, verdict, before, strict=True)))
        if row.bin != old.row.bin:
            moved.add(piece_id)
    if changes:
        # A new plan mostly changes the bin alone, and one column is far quicker to write.
        kept = [True, *(name in differing for name in _WRITTEN)]
        rows = [tuple(compress(change, kept)) for change in changes]
        update_each_piece(connection, list(compress(_WRITTEN, kept[1:])), rows)
    queue.write(connection, job.id)
    return moved, {piece_id for piece_id, old in stored.items() if old.is_answered}


def _load(connection: sa.Connection, ids: Collection[int]) -> dict[int, _Stored]:
    query = (
        sa.select(pieces.c.id, *pieces.c[Row._fields], pieces.c.reviewed_by)
        .add_columns(*review_items.c["kind", "waiting", "image_in_file"])
        .add_columns(piece_images.c.piece_id.is_not(None), IS_ANSWERED)
        .outerjoin_from(pieces, review_items)
        .outerjoin(piece_images, piece_images.c.piece_id == pieces.c.id)
        .where(pieces.c.id.in_(ids))
        .order_by(pieces.c.id)
    )
    end = 1 + len(Row._fields)
    return {row[0]: _Stored(Row(*row[1:end]), *row[end:]) for row in connection.execute(query)}


def _binned(row: Row, bin_for: BinFor) -> Row:
    """The machine's verdict under a plan, which decides only where the code itself is sure."""
    if not row.guess or row.reason not in (None, NOT_IN_PLAN):
        return row
    if (bin_name := bin_for(row.guess)) is None:
        detail = no_bin_for(row.guess)
        return row._replace(
            status=Status.REVIEW, reason=NOT_IN_PLAN, detail=detail, code=None, bin=None
        )
    detail_if_sure = None if row.reason else row.detail
    return row._replace(
        status=Status.ACCEPTED, reason=None, detail=detail_if_sure, code=row.guess, bin=bin_name
    )


def _as_audited(row: Row, bin_for: BinFor, auditor: str) -> tuple[Row, str | None]:
    """A code that an audit bore out is not asked for again. Without a bin it is the auditor's."""
    if (bin_name := bin_for(row.code or "")) is None:
        return row._replace(status=Status.REVIEWED, bin=None), auditor
    return row._replace(status=Status.ACCEPTED, bin=bin_name), None


def _revise_decisions(
    connection: sa.Connection, stored: Mapping[int, _Stored], bin_for: BinFor
) -> dict[int, str]:
    """Bin what an undo would bring back. Returns the keyers of the audits that agreed, by piece."""
    answered = [piece_id for piece_id, old in stored.items() if old.is_answered]
    query = sa.select(decisions).where(decisions.c.piece_id.in_(answered), _STANDING)
    auditors: dict[int, str] = {}
    changes = []
    for decision in connection.execute(query.order_by(decisions.c.id)).all():
        if decision.action == Action.AGREED:
            auditors[decision.piece_id] = decision.keyer
        else:
            auditors.pop(decision.piece_id, None)
        before = decision.before_status, decision.before_code, decision.before_bin
        status, code, _ = before
        row = stored[decision.piece_id].row
        if status in (Status.ACCEPTED, Status.REVIEW) and row.reason is None:
            machine = _binned(row, bin_for)
            status, code = machine.status, machine.code
        if (after := (status, code, code and bin_for(code))) != before:
            names = "decision", "before_status", "before_code", "before_bin"
            changes.append(dict(zip(names, (decision.id, *after), strict=True)))
    _update_each(connection, decisions.c.id, "decision", changes)
    return auditors


def _wanted_item(old: _Stored, row: Row, reread: Reread | None, share: float) -> ReviewItem | None:
    """The piece's entry in the queue from now on. One without a picture keeps what is stored."""
    new = reread.item if reread else None
    if new and old.is_erased:
        new = new._replace(picture=None, other_side=None)
    if row.status == Status.REVIEW:
        plain = ReviewItem(REVIEW, None, one_character=len(row.guess or "") == 1)
        return new._replace(kind=REVIEW) if new else plain
    if row.status != Status.ACCEPTED:
        return None
    if reread:
        return new if new and new.picture and new.kind == AUDIT else None
    is_drawn = old.kind == AUDIT or is_audited(row, share)
    return ReviewItem(AUDIT, None) if is_drawn and old.has_image else None


class _QueueChanges:
    """Entries are changed in place, so that a keyer who holds a piece keeps it."""

    def __init__(self) -> None:
        self._dropped: list[int] = []
        self._added: list[tuple[int, Row, ReviewItem]] = []
        self._turned: list[dict[str, Any]] = []
        self._redrawn: list[tuple[int, Row, ReviewItem]] = []

    def note(self, piece_id: int, old: _Stored, row: Row, item: ReviewItem | None) -> None:
        if item is None:
            self._dropped += [piece_id] if old.kind else []
        elif old.kind is None:
            self._added.append((piece_id, row, item))
        else:
            if item.kind != old.kind:
                self._turned.append({"piece": piece_id, "kind": item.kind, "blind_code": None})
            if item.picture:
                self._redrawn.append((piece_id, row, item))

    def write(self, connection: sa.Connection, job_id: int) -> None:
        outdated = [*self._dropped, *(piece_id for piece_id, _, _ in self._redrawn)]
        connection.execute(piece_images.delete().where(piece_images.c.piece_id.in_(outdated)))
        connection.execute(review_items.delete().where(review_items.c.piece_id.in_(self._dropped)))
        redrawn = [
            {"piece": piece_id, "box": item.box, "doubt": item.doubt, "image_in_file": False}
            | {"one_character": item.one_character, "queue_key": queue_key(row.source, row.page)}
            for piece_id, row, item in self._redrawn
        ]
        for changes in (self._turned, redrawn):
            _update_each(connection, review_items.c.piece_id, "piece", changes)
        queue_for_keyers(connection, job_id, self._added)
        store_pictures(connection, [(n, item) for n, _, item in self._added + self._redrawn])


def _update_each(
    connection: sa.Connection, key: sa.Column[Any], name: str, changes: Sequence[dict[str, Any]]
) -> None:
    """Each of `changes` has the row's `key` under `name`, and its new values."""
    if changes:
        connection.execute(key.table.update().where(key == sa.bindparam(name)), changes)
