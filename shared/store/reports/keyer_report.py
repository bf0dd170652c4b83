"""The report by keyer: how many pieces each answered, how fast, and how many were changed later."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from postsort.shared.store.reports.periods import Period
from postsort.shared.store.reports.report import Figures, Report, percent_of
from postsort.shared.store.review.audit import same_code
from postsort.shared.store.review.backlog import COUNTS_FOR_PACE, pace_of
from postsort.shared.store.review.review_queue import Action
from postsort.shared.store.tables import decisions, pieces

_COLUMN_OF_ACTION = {
    Action.KEYED: "keyed",
    Action.REJECTED: "rejected",
    Action.BLANK: "rejected",
    Action.AGREED: "agreed",
}
# An unreadable piece has no code, and neither has the answer that rejected it.
_STILL_HOLDS = same_code(
    sa.func.coalesce(decisions.c.code, ""), sa.func.coalesce(pieces.c.code, "")
)


def report_by_keyer(connection: sa.Connection, jobs: Sequence[int], period: Period) -> Report:
    """The answers that were given in the period and not undone.

    A piece counts once for each keyer who answered it, by the first of that keyer's answers.
    """
    query = (
        sa.select(*decisions.c["keyer", "piece_id", "action", "decided_at"])
        .add_columns(_STILL_HOLDS, COUNTS_FOR_PACE)
        .join_from(decisions, pieces)
        .where(decisions.c.undone_at.is_(None), decisions.c.action != Action.DISAGREED)
        .where(*period.holds(decisions.c.decided_at))
        .where(pieces.c.job_id.in_(jobs) if jobs else sa.true())
        .order_by(decisions.c.id)
    )
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    answered: defaultdict[str, set[int]] = defaultdict(set)
    times: defaultdict[str, list[float]] = defaultdict(list)
    with connection.execute(query.execution_options(yield_per=5000)) as answers:
        for keyer, piece_id, action, moment, holds, counts_for_pace in answers:
            if counts_for_pace:
                times[keyer].append(moment.timestamp())
            if piece_id not in answered[keyer]:
                answered[keyer].add(piece_id)
                counts[keyer][_COLUMN_OF_ACTION[action]] += 1
                counts[keyer]["changed"] += not holds
    lines = [
        ((keyer,), _figures(counts[keyer], pace_of(sorted(times[keyer]))))
        for keyer in sorted(counts, key=lambda name: (name.casefold(), name))
    ]
    return Report({"keyer": "text"}, lines, _figures(sum(counts.values(), Counter()), pace=0))


def _figures(counts: Counter[str], pace: float) -> Figures:
    by_answer = {column: counts[column] for column in _COLUMN_OF_ACTION.values()}
    answered = sum(by_answer.values())
    return {
        "pieces": answered,
        **by_answer,
        "changed": counts["changed"],
        "per_hour": round(pace) or None,
        "changed_percent": percent_of(counts["changed"], answered),
    }
