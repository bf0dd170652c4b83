"""What `submit --dry-run` shows."""

import click

from postsort.producer.output.summaries import count, echo_facts, in_force
from postsort.shared.dry_run.prediction import Prediction
from postsort.shared.intervals import CONFIDENCE
from postsort.shared.names import printable
from postsort.shared.statuses import Status
from postsort.shared.store.review.backlog import USUAL_PACE


def echo_prediction(prediction: Prediction) -> None:
    if not prediction.rows:
        click.echo("Dry run: there is no piece to read. Nothing was stored.")
        return
    total = f"{'' if prediction.is_counted else 'about '}{count(prediction.total, 'piece')}"
    read = f"all {total}" if prediction.is_whole else f"{len(prediction.rows):,} of {total}"
    accepted = prediction.share(Status.ACCEPTED)
    facts: dict[str, str] = {Status.ACCEPTED: f"{accepted.likely:.1%}"}
    if not prediction.is_whole:
        interval = f"{accepted.low:.1%} to {accepted.high:.1%}"
        facts[Status.ACCEPTED] += f" ({CONFIDENCE:.0%} interval {interval})"
    for status in (Status.REVIEW, Status.FAILED):
        facts[status] = _with_reasons(prediction, status)
    facts["keying"] = _keying(prediction)
    cores = count(prediction.processes, "core")
    facts["sorting"] = f"{_about(prediction.sorting_seconds)} on this machine, with {cores}"
    echo_facts(f"Dry run: read {read}. Nothing was stored.", facts | in_force(prediction.recipe))
    for line in prediction.advice or ["No other option that was tried does plainly better."]:
        click.echo(printable(line))


def _with_reasons(prediction: Prediction, status: Status) -> str:
    read = len(prediction.rows)
    reasons = [f"{reason} {number / read:.1%}" for reason, number in prediction.reasons(status)]
    share = f"{prediction.share(status).likely:.1%}"
    return f"{share}: {', '.join(reasons)}" if reasons else share


def _keying(prediction: Prediction) -> str:
    likely, low, high = map(prediction.keying_seconds, prediction.share(Status.REVIEW))
    words = _about(likely)
    if _duration(low) != _duration(high):
        words += f" ({_duration(low)} to {_duration(high)})"
    return f"{words} for one keyer at {USUAL_PACE} an hour, audits included"


def _about(seconds: float) -> str:
    return _duration(seconds) if seconds < 60 else f"about {_duration(seconds)}"


def _duration(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return count(round(seconds / 60), "minute") if seconds < 5400 else f"{seconds / 3600:.1f} hours"
