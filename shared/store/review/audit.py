"""The missort rate: how often the machine was wrong about pieces that it accepted."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import sqlalchemy as sa

from postsort.shared.intervals import CONFIDENCE, lower_bound, upper_bound
from postsort.shared.postal.lengths import ZIP_DIGITS, ZIP_PLUS_4_DIGITS
from postsort.shared.store.review.review_queue import AUDIT, WAITING, in_job
from postsort.shared.store.tables import jobs, pieces, review_items

Verdict = Literal["above_target", "within_target", "too_few"]

SAMPLING_WEIGHT = 1 / sa.case((jobs.c.audit_share > 0, jobs.c.audit_share), else_=1.0)
"""How many of a job's accepted pieces one audited piece was drawn from."""


def same_code(one: sa.ColumnElement[str], other: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    """`is_same_code` in SQL: a ZIP+4 and its first five digits lead to the same place."""
    is_zip_pair = sa.func.length(one) + sa.func.length(other) == ZIP_DIGITS + ZIP_PLUS_4_DIGITS
    same_zip = (sa.func.substr(one, 1, ZIP_DIGITS) == other) | (
        sa.func.substr(other, 1, ZIP_DIGITS) == one
    )
    return (one == other) | (is_zip_pair & same_zip)


MISSORTED = pieces.c.code.is_(None) | ~same_code(pieces.c.code, pieces.c.guess)
"""Of an audited piece: a person gave it another code, or found it unreadable."""


@dataclass(frozen=True)
class Missorts:
    """Rates are fractions. `rate` is None until a piece has been audited."""

    audited: int
    wrong: int
    """Audited pieces that a person gave another code, or found unreadable."""
    waiting: int
    rate: float | None
    """`wrong` over `audited`."""
    low: float
    high: float
    target: float
    verdict: Verdict
    mail_rate: float | None = None
    """The rate when each audited piece counts for the pieces that it was drawn from."""
    jobs_above_target: tuple[int, ...] = ()
    """Where several jobs are measured, the ids of those that are above their own target."""

    def describe(self) -> str:
        waiting = f" {self.waiting:,} more to audit." if self.waiting else ""
        if self.rate is None:
            return f"Missort rate: too few audited to tell, none so far.{waiting}"
        verdict = {
            "above_target": "ABOVE the target of {}",
            "within_target": "Within the target of {}",
            "too_few": "Too few audited to tell if it meets the target of {}",
        }[self.verdict].format(percent(self.target))
        if above := self.jobs_above_target:
            noun = "job" if len(above) == 1 else "jobs"
            verdict = f"ABOVE the target in {noun} {', '.join(map(str, above))}"
        weighted = ""
        if self.mail_rate and percent(self.mail_rate) != percent(self.rate):
            weighted = f" With each job weighted by its mail, about {percent(self.mail_rate)}."
        return (
            f"Missort rate: {percent(self.rate)}, {self.wrong:,} of {self.audited:,} audited "
            f"({CONFIDENCE:.0%} interval {percent(self.low)} to {percent(self.high)}). "
            f"{verdict}.{weighted}{waiting}"
        )


class _JobAudits(NamedTuple):
    job_id: int
    audited: int
    wrong: int
    waiting: int
    weight: float
    allowed: float
    """The errors that the audited pieces' targets add up to."""

    @property
    def above_target(self) -> bool:
        # The interval is slow to find, and cannot lie above the target unless the count does.
        return (
            self.wrong > self.allowed
            and lower_bound(self.wrong, self.audited) > self.allowed / self.audited
        )


def percent(share: float) -> str:
    return f"{100 * share:.{1 if share >= 0.1 else 2}f}".rstrip("0").rstrip(".") + "%"


def missort_rate(connection: sa.Connection, job_id: int | None = None) -> Missorts:
    """Measured on one job or on all. One job above its target is not hidden by the others."""
    counts = _count_audits(connection, job_id)
    audited, wrong = sum(job.audited for job in counts), sum(job.wrong for job in counts)
    waiting = sum(job.waiting for job in counts)
    if not audited:
        chosen = sa.true() if job_id is None else jobs.c.id == job_id
        promised = connection.scalar(sa.select(sa.func.max(jobs.c.code_target)).where(chosen))
        return Missorts(0, 0, waiting, None, 0.0, 1.0, promised or 0.0, "too_few")
    target = round(sum(job.allowed for job in counts) / audited, 9)
    low, high = lower_bound(wrong, audited), upper_bound(wrong, audited)
    mail = sum(job.weight * job.audited for job in counts)
    mail_rate = sum(job.weight * job.wrong for job in counts) / mail
    above = tuple(job.job_id for job in counts if job_id is None and job.above_target)
    verdict: Verdict = "too_few"
    if above or low > target:
        verdict = "above_target"
    elif max(high, _upper_bound_for_mail(counts, mail, mail_rate)) <= target:
        verdict = "within_target"
    rate = round(wrong / audited, 9)
    return Missorts(audited, wrong, waiting, rate, low, high, target, verdict, mail_rate, above)


def _upper_bound_for_mail(counts: list[_JobAudits], mail: float, rate: float) -> float:
    """Keeps a small job that is audited in full from vouching for the bulk mail."""
    # Unequal weights tell less than as many equal ones would (Kish's effective sample size).
    trials = round(mail * mail / sum(job.weight**2 * job.audited for job in counts))
    return upper_bound(math.ceil(round(rate * trials, 6)), trials)


def _count_audits(connection: sa.Connection, job_id: int | None) -> list[_JobAudits]:
    done = ~WAITING
    target = sa.case(
        (sa.func.length(pieces.c.guess) == 1, jobs.c.digit_target), else_=jobs.c.code_target
    )
    query = (
        sa.select(
            jobs.c.id,
            sa.func.count().filter(done),
            sa.func.count().filter(done & MISSORTED),
            sa.func.count().filter(WAITING),
            sa.func.max(SAMPLING_WEIGHT, type_=sa.Double),
            sa.func.sum(sa.case((done, target), else_=0.0)),
        )
        .join_from(review_items, pieces)
        .join(jobs, jobs.c.id == review_items.c.job_id)
        .where(review_items.c.kind == AUDIT, in_job(job_id))
        .group_by(jobs.c.id)
        .order_by(jobs.c.id)
    )
    return [_JobAudits(*row) for row in connection.execute(query)]
