"""GET /metrics, in Prometheus' text format. Labels hold only postsort's own fixed words."""

import threading
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import get_args

from flask import Blueprint, Response, current_app
from flask.blueprints import BlueprintSetupState
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from postsort.shared.monitoring.overview import Overview, gather_overview
from postsort.shared.monitoring.problems import Cause, find_problems
from postsort.shared.statuses import Status
from postsort.shared.store.database import Database
from postsort.shared.store.jobs.progress import State
from postsort.shared.store.reports.reasons import count_by_reason
from postsort.web.remembered import REST

routes = Blueprint("metrics", __name__)

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_QUICK_SECONDS = 0.1
"""Figures that take less than this are counted for every request."""
_LONGEST_KEPT_SECONDS = 30


class Metrics(Collector):
    """All are gauges, read from the database, so every server of a cluster gives the same."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._registry = CollectorRegistry()
        self._registry.register(self)
        self._lock = threading.Lock()
        self._text = b""
        self._fresh_until = float("-inf")

    def text(self) -> bytes:
        """Figures that were slow to count are kept for a while, to leave keyers the database."""
        with self._lock:
            if (start := time.monotonic()) >= self._fresh_until:
                self._text = generate_latest(self._registry)
                if (took := time.monotonic() - start) > _QUICK_SECONDS:
                    self._fresh_until = start + took + min(REST * took, _LONGEST_KEPT_SECONDS)
            return self._text

    def collect(self) -> Iterator[GaugeMetricFamily]:
        overview = gather_overview(self._database, None)
        causes = [problem.cause for problem in find_problems(self._database, overview)]
        states = [progress.state for progress in overview.jobs]
        yield self._pieces()
        yield from _backlogs(overview)
        yield from _missorts(overview)
        yield _gauge("workers", "Celery workers that are alive.", len(overview.workers))
        processes = sum(worker.concurrency for worker in overview.workers)
        yield _gauge("worker_processes", "The processes that those workers have.", processes)
        by_state = {state: states.count(state) for state in get_args(State)}
        yield _gauges("jobs", "Jobs in each state.", "state", by_state)
        by_cause = {cause.value: causes.count(cause) for cause in Cause}
        yield _gauges("problems", "The lines of `postsort status --check`.", "cause", by_cause)

    def _pieces(self) -> GaugeMetricFamily:
        with self._database.read() as connection:
            counts = count_by_reason(connection)
        text = "Rows of `results`, by status and by why the machine did not accept them."
        family = GaugeMetricFamily("postsort_pieces", text, labels=["status", "reason"])
        for labels, count in sorted(
            ({(status.value, ""): 0 for status in Status} | counts).items()
        ):
            family.add_metric(labels, count)
        return family


def _backlogs(overview: Overview) -> Iterator[GaugeMetricFamily]:
    def age(since: datetime | None) -> float:
        return max(0.0, (overview.counted_at - since).total_seconds()) if since else 0.0

    unread, backlog = overview.unread, overview.backlog
    pieces = sum(batches.pieces for batches in unread)
    oldest = min((batches.since for batches in unread), default=None)
    yield _gauge("sorting_backlog_pieces", "Pieces in batches that are not read yet.", pieces)
    yield _gauge("sorting_backlog_age_seconds", "How long the oldest has waited.", age(oldest))
    waiting = {"review": backlog.waiting, "audit": backlog.audits}
    yield _gauges("review_backlog_pieces", "Pieces that wait for a keyer.", "kind", waiting)
    yield _gauge(
        "review_backlog_age_seconds", "How long the oldest has waited.", age(backlog.oldest)
    )


def _missorts(overview: Overview) -> Iterator[GaugeMetricFamily]:
    missorts = overview.missorts
    rate = float("nan") if missorts.rate is None else missorts.rate
    yield _gauge("audited_pieces", "Accepted pieces that were keyed blind.", missorts.audited)
    yield _gauge("missorted_pieces", "Audited pieces that were wrong.", missorts.wrong)
    yield _gauge("missort_rate", "Missorted over audited; NaN before the first audit.", rate)
    yield _gauge("missort_rate_low", "The lower end of its 95% interval.", missorts.low)
    yield _gauge("missort_rate_high", "The upper end of its 95% interval.", missorts.high)
    yield _gauge("missort_rate_target", "The rate that the model aims for.", missorts.target)


def _gauge(name: str, text: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"postsort_{name}", text, value)


def _gauges(name: str, text: str, label: str, values: Mapping[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"postsort_{name}", text, labels=[label])
    for word, value in values.items():
        family.add_metric([word], value)
    return family


@routes.record_once
def _start(state: BlueprintSetupState) -> None:
    state.app.extensions[__name__] = Metrics(state.app.extensions["postsort"].database)


@routes.get("/metrics")
def metrics() -> Response:
    return Response(current_app.extensions[__name__].text(), content_type=_TEXT_FORMAT)
