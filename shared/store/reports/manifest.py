"""The manifest: how many of a job's pieces are in each bin, and where the others are."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from postsort.shared.exports.tables import Table
from postsort.shared.postal.plan import Plan
from postsort.shared.statuses import Status
from postsort.shared.store.jobs import ledger
from postsort.shared.store.jobs.records import Job
from postsort.shared.store.tables import batches, pieces

_ALWAYS_LISTED = {"waiting": "(waiting for review)", "rejected": "(rejected)", "failed": "(failed)"}
_LISTED_IF_ANY = {"not_in_plan": "(not in the plan)", "unread": "(not read yet)"}
_KIND_OF_STATUS = {Status.REVIEW: "waiting", Status.REJECTED: "rejected", Status.FAILED: "failed"}


class Line(NamedTuple):
    bin: str
    kind: str
    """`bin`, or why these pieces have none."""
    pieces: int


def job_manifest(connection: sa.Connection, job: Job, plan: Plan | None = None) -> list[Line]:
    """Lines that add up to the pieces submitted. Give it a `snapshot`.

    With `plan`, trusted codes are counted under its bins in place of their own. So are the sure
    readings that wait only because the job's plan lacks them.
    """
    key: sa.ColumnElement[str] = pieces.c.bin
    if plan:
        lacked = (pieces.c.status == Status.REVIEW) & (pieces.c.reason == "not_in_plan")
        key = sa.case((lacked, pieces.c.guess), else_=pieces.c.code).label("key")
    groups = (
        sa.select(pieces.c.status, key, sa.func.count())
        .where(pieces.c.job_id == job.id, pieces.c.status.in_(Status))
        .group_by(pieces.c.status, key)
    )
    binned: Counter[str] = Counter()
    others: Counter[str] = Counter()
    for status, value, count in connection.execute(groups):
        name = plan.bin_for(value) if plan and value else value
        if name is None or (status in _KIND_OF_STATUS and not plan):
            others[_KIND_OF_STATUS.get(status, "not_in_plan")] += count
        else:
            binned[name] += count
    others["unread"] = count_unread(connection, [job.id])
    return [
        *(Line(name, "bin", binned[name]) for name in sorted(binned, key=rack_order)),
        *(Line(name, kind, others[kind]) for kind, name in _ALWAYS_LISTED.items()),
        *(Line(name, kind, others[kind]) for kind, name in _LISTED_IF_ANY.items() if others[kind]),
    ]


def count_unread(connection: sa.Connection, jobs: Sequence[int]) -> int:
    """The pieces of these jobs, or of all, that are in a batch and have no row yet."""
    query = sa.select(sa.func.sum(batches.c.pieces)).where(
        batches.c.state != ledger.DONE,
        ~batches.c.redo,
        batches.c.job_id.in_(jobs) if jobs else sa.true(),
    )
    return connection.scalar(query) or 0


def manifest_table(lines: list[Line]) -> Table:
    return Table("bins", {"bin": "text", "kind": "text", "count": "number"}, [lines], lines.__len__)


def rack_order(name: str) -> tuple[str, str]:
    """Bin 2 comes before bin 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name
