"""The report: the figures for a shift or a bill, by job, tray or day."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from postsort.shared.exports.tables import Kind, Table
from postsort.shared.feed_order import feed_order
from postsort.shared.statuses import Status
from postsort.shared.store.jobs.records import all_jobs
from postsort.shared.store.reports import piece_counts
from postsort.shared.store.reports.periods import Period

_COLUMN_OF_STATUS = {
    Status.ACCEPTED: "accepted",
    Status.REVIEWED: "keyed",
    Status.REJECTED: "rejected",
    Status.FAILED: "failed",
    Status.REVIEW: "waiting",
}

Figures = dict[str, float | None]
"""The numbers of one line, by column."""


@dataclass(frozen=True)
class Report:
    headings: Mapping[str, Kind]
    """The columns that say what a line is of."""
    lines: Sequence[tuple[tuple[Any, ...], Figures]]
    """Each has its values of `headings`."""
    total: Figures

    def table(self, for_people: bool) -> Table:
        """People get a last line with the total. A program or a spreadsheet would add it in."""
        rows = [(*names, *figures.values()) for names, figures in self.lines]
        if for_people:
            rows.append(("total", *[None] * (len(self.headings) - 1), *self.total.values()))
            rows = [tuple(f"{v:.2f}" if isinstance(v, float) else v for v in row) for row in rows]
        columns: dict[str, Kind] = {**self.headings, **dict.fromkeys(self.total, "number")}
        return Table("report", columns, [rows] if rows else [], rows.__len__)


def percent_of(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def report_by_job(connection: sa.Connection, jobs: Sequence[int], period: Period) -> Report:
    counts = _count(connection, piece_counts.count_by_job, attrgetter("job"), jobs, period)
    names = {job.id: job.label for job in all_jobs(connection)}
    lines = {(job, names[job]): counts[job] for job in sorted(counts)}
    return _report({"job": "number", "name": "text"}, lines)


def report_by_tray(connection: sa.Connection, jobs: Sequence[int], period: Period) -> Report:
    counts = _count(connection, piece_counts.count_by_tray, attrgetter("job", "tray"), jobs, period)
    trays = sorted(counts, key=lambda tray: (tray[0], feed_order(tray[1])))
    return _report({"job": "number", "tray": "text"}, {tray: counts[tray] for tray in trays})


def report_by_day(connection: sa.Connection, jobs: Sequence[int], period: Period) -> Report:
    counts = _count(connection, piece_counts.count_by_day, attrgetter("day"), jobs, period)
    return _report({"day": "text"}, {(day.isoformat(),): counts[day] for day in sorted(counts)})


def _count(
    connection: sa.Connection,
    count_by: Callable[[sa.Connection, piece_counts.Chosen], Counter[tuple[Any, Any]]],
    line_of: Callable[[piece_counts.Audit], Any],
    jobs: Sequence[int],
    period: Period,
) -> Mapping[Any, Counter[str]]:
    """For each job, tray or day, the counts by column."""
    chosen = piece_counts.Chosen(jobs, period)
    counts: defaultdict[Any, Counter[str]] = defaultdict(Counter)
    for (line, status), count in count_by(connection, chosen).items():
        counts[line][_COLUMN_OF_STATUS[status]] += count
    for audit in piece_counts.finished_audits(connection, chosen):
        counts[line_of(audit)].update(audited=1, missorted=int(audit.missorted))
    return counts


def _report(headings: Mapping[str, Kind], lines: Mapping[Any, Counter[str]]) -> Report:
    total: Counter[str] = Counter()
    for counts in lines.values():
        total.update(counts)
    return Report(headings, [(names, _figures(c)) for names, c in lines.items()], _figures(total))


def _figures(counts: Counter[str]) -> Figures:
    by_status = {column: counts[column] for column in _COLUMN_OF_STATUS.values()}
    all_pieces = sum(by_status.values())
    return {
        "pieces": all_pieces,
        **by_status,
        "audited": counts["audited"],
        "missorted": counts["missorted"],
        "accepted_percent": percent_of(counts["accepted"], all_pieces),
        "missorted_percent": percent_of(counts["missorted"], counts["audited"]),
    }
