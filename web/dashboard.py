"""The dashboard. The server draws its figures, and the page fetches them anew."""

import math
from datetime import datetime
from typing import Any

from flask import Blueprint, render_template

from postsort.shared.store.review.audit import percent
from postsort.shared.store.review.backlog import USUAL_PACE
from postsort.web.fields import Fields
from postsort.web.service import service
from postsort.web.wording import duration, job_title, reason_title

routes = Blueprint("dashboard", __name__)

for _filter in (duration, job_title, percent, reason_title):
    routes.add_app_template_filter(_filter)


@routes.app_template_filter()
def count(number: float) -> str:
    return f"{number:,.0f}"


@routes.app_template_filter()
def utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


@routes.app_template_filter()
def ticks(end: float) -> list[float]:
    """A few round numbers for an axis from 0 to `end`."""
    power = 10.0 ** math.floor(math.log10(end / 3))
    step = max(size * power for size in (1, 2, 5) if size * power <= end / 2.9)
    return [number * step for number in range(math.ceil(0.96 * end / step))]


@routes.get("/dashboard")
def page() -> str:
    return render_template("dashboard.html", **_figures())


@routes.get("/api/figures")
def figures() -> dict[str, str]:
    return {"html": render_template("figures.html", **_figures())}


def _figures() -> dict[str, Any]:
    """With the details of the job that was asked for, or else of the newest."""
    asked = Fields().job()
    overview = service().overview.get()
    ids = [progress.job.id for progress in overview.jobs] if overview else []
    chosen = asked if asked in ids else next(iter(ids), None)
    details = None if chosen is None else service().job_figures.get(chosen)
    return {"overview": overview, "chosen": chosen, "details": details, "usual_pace": USUAL_PACE}
