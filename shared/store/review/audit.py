"""The missort rate: how often the machine was wrong about pieces that it accepted."""

import math
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from postsort.shared.store.review.review_queue import AUDIT, WAITING, in_job
from postsort.shared.store.tables import jobs, pieces, review_items

CONFIDENCE = 0.95

Verdict = Literal["above_target", "within_target", "too_few"]

SAMPLING_WEIGHT = 1 / sa.case((jobs.c.audit_share > 0, jobs.c.audit_share), else_=1.0)
"""How many of a job's accepted pieces one audited piece was drawn from."""


@dataclass(frozen=True)
class Missorts:
    """Rates are fractions. `rate` is None until a piece has been audited."""

    audited: int
    wrong: int
    """Audited pieces that a person gave another code, or found unreadable."""
    waiting: int
    rate: float | None
    low: float
    high: float
    target: float
    verdict: Verdict

    def describe(self) -> str:
        waiting = f" {self.waiting:,} more to audit." if self.waiting else ""
        if self.rate is None:
            return f"Missort rate: too few audited to tell, none so far.{waiting}"
        verdict = {
            "above_target": "ABOVE the target of {}",
            "within_target": "Within the target of {}",
            "too_few": "Too few audited to tell if it meets the target of {}",
        }[self.verdict].format(percent(self.target))
        return (
            f"Missort rate: {percent(self.rate)}, {self.wrong:,} of {self.audited:,} audited "
            f"({CONFIDENCE:.0%} interval {percent(self.low)} to {percent(self.high)}). "
            f"{verdict}.{waiting}"
        )


def percent(share: float) -> str:
    return f"{100 * share:.{1 if share >= 0.1 else 2}f}".rstrip("0").rstrip(".") + "%"


def missort_rate(connection: sa.Connection, job_id: int | None = None) -> Missorts:
    """Measured on one job or on all. A job that audits more of its mail does not count for more."""
    done = ~WAITING
    missorted = done & pieces.c.code.is_distinct_from(pieces.c.guess)
    weight = sa.case((done, SAMPLING_WEIGHT), else_=0.0)
    target = sa.case(
        (sa.func.length(pieces.c.guess) == 1, jobs.c.digit_target), else_=jobs.c.code_target
    )
    query = (
        sa.select(
            sa.func.count().filter(done),
            sa.func.count().filter(missorted),
            sa.func.count().filter(WAITING),
            sa.func.sum(weight),
            sa.func.sum(weight * weight),
            sa.func.sum(weight).filter(missorted),
            sa.func.sum(weight * target),
        )
        .join_from(review_items, pieces)
        .join(jobs, jobs.c.id == review_items.c.job_id)
        .where(review_items.c.kind == AUDIT, in_job(job_id))
    )
    audited, wrong, waiting, total, squares, missed, targets = connection.execute(query).one()
    if not audited:
        chosen = sa.true() if job_id is None else jobs.c.id == job_id
        promised = connection.scalar(sa.select(sa.func.max(jobs.c.code_target)).where(chosen))
        return Missorts(0, 0, waiting, None, 0.0, 1.0, promised or 0.0, "too_few")
    rate, aim = float((missed or 0) / total), round(float(targets / total), 9)
    # Unequal weights tell less than as many equal ones would (Kish's effective sample size).
    trials = round(total * total / squares)
    errors = round(rate * trials, 6)
    low, high = lower_bound(math.floor(errors), trials), upper_bound(math.ceil(errors), trials)
    verdict: Verdict = (
        "above_target" if low > aim else "within_target" if high <= aim else "too_few"
    )
    return Missorts(audited, wrong, waiting, round(rate, 9), low, high, aim, verdict)


def lower_bound(errors: int, trials: int) -> float:
    """Of the exact (Clopper-Pearson) interval, which holds for the few errors that audits see."""
    return _rate_at(errors - 1, trials, (1 + CONFIDENCE) / 2) if errors else 0.0


def upper_bound(errors: int, trials: int) -> float:
    return _rate_at(errors, trials, (1 - CONFIDENCE) / 2) if errors < trials else 1.0


def _rate_at(errors: int, trials: int, chance: float) -> float:
    """The rate at which at most `errors` in `trials` has the given chance."""
    log_ways = [
        math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1)
        for k in range(errors + 1)
    ]
    low, high = 0.0, 1.0
    for _ in range(32):
        rate = (low + high) / 2
        miss, hit = math.log(rate), math.log1p(-rate)
        at_most = sum(math.exp(w + k * miss + (trials - k) * hit) for k, w in enumerate(log_ways))
        low, high = (rate, high) if at_most > chance else (low, rate)
    return (low + high) / 2
