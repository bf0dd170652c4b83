"""A job's figures in words."""

import click

from postsort.shared.names import printable
from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.statuses import Status
lazy from postsort.shared.intake.redo.redoing import RedoOutcome
lazy from postsort.shared.intake.submitting import Outcome
lazy from postsort.shared.recipe import Recipe
lazy from postsort.shared.store.jobs.progress import Progress
lazy from postsort.shared.store.jobs.sides import LoneSides

_REDO_STATES = {
    "read": ("read again", ""),
    "binned": ("binned anew", " (no file was opened)"),
    "answered": ("answers kept", ""),
    "gone": ("file gone", " (they keep their readings)"),
    "changed": ("file changed", " (they keep their readings)"),
}
_REDO_STATES_OF_UPLOADS = {
    "gone": ("not read", " (uploads are not kept, so only new ones are read with these options)")
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_force(recipe: Recipe) -> dict[str, str]:
    """The settings that every summary names."""
    return {
        "model": f"{recipe.model_name} ({recipe.model})",
        "country": f"{recipe.rules.country} ({COUNTRIES[recipe.rules.country].name})",
        "code lengths": recipe.rules.describe_lengths(),
        "plan": _file(recipe.plan_name, recipe.plan) or "none (bins by the first three digits)",
        "directory": _file(recipe.directory_name, recipe.directory) or "none",
        "threshold": _threshold(recipe),
    } | ({"duplex": "two images a piece"} if recipe.duplex else {})


def _file(name: str | None, content_hash: str | None) -> str | None:
    return f"{name} ({content_hash})" if name else content_hash


def _threshold(recipe: Recipe) -> str:
    if recipe.rules.min_margin is not None:
        return f"{recipe.rules.min_margin:g} (--min-margin)"
    return (
        f"{recipe.code_threshold:.3g} for codes, {recipe.digit_threshold:.3g} for single digits "
        "(the model's own)"
    )


def describe_lone_sides(lone: LoneSides) -> str:
    named = [source if page == 1 else f"{source} page {page}" for source, page in lone.first]
    more = f" and {lone.number - len(named):,} more" if lone.number > len(named) else ""
    return f"{count(lone.number, 'side')} without a partner: {', '.join(named)}{more}"


def echo_facts(heading: str, facts: dict[str, str]) -> None:
    click.echo(printable(heading))
    for label, value in facts.items():
        click.echo(printable(f"  {label:<13}{value}"))


def status_counts(progress: Progress) -> dict[str, str]:
    facts: dict[str, str] = {
        status: f"{number:,} ({number / max(progress.rows, 1):.1%})"
        for status, number in progress.counts.items()
        if number or status in (Status.ACCEPTED, Status.REVIEW, Status.FAILED)
    }
    if progress.counts[Status.FAILED]:
        facts[Status.FAILED] += f", see: postsort results --job {progress.job.id} --status failed"
    return facts


def echo_outcome(outcome: Outcome) -> None:
    progress, job = outcome.progress, outcome.progress.job
    heading = f"Job {job.id} ({job.label}) is {progress.state}: "
    heading += count(progress.rows + progress.unread, "piece")
    if not outcome.sent:
        heading += ", none new."
    elif progress.unread:
        heading += f", {progress.unread:,} of them still with the workers."
    else:
        heading += f", {outcome.sent:,} read now in {outcome.seconds:.1f} s."
    facts = status_counts(progress)
    if outcome.lone_sides.number:
        facts["unpaired"] = describe_lone_sides(outcome.lone_sides)
    if outcome.passed_over:
        facts["passed over"] = f"{outcome.passed_over:,} (not mail, such as Thumbs.db)"
    facts |= {"database": outcome.database, **in_force(job.recipe), "sorted by": outcome.dispatch}
    echo_facts(heading, facts)


def echo_redo(outcome: RedoOutcome) -> None:
    job, tally = outcome.progress.job, outcome.tally
    heading = f"Job {job.id} ({job.label}) is redone in {outcome.seconds:.1f} s: "
    heading += f"{count(tally.changed_bin, 'piece')} changed bin, of {outcome.progress.rows:,}."
    states = _REDO_STATES | (_REDO_STATES_OF_UPLOADS if job.takes_uploads else {})
    facts = {
        label: f"{number:,}{words}"
        for state, (label, words) in states.items()
        if (number := tally.states[state])
    }
    facts |= status_counts(outcome.progress)
    if tally.without_image:
        facts["no image"] = f"{tally.without_image:,} that the plan lacks" + (
            f"; to store their images for keyers: postsort redo {job.id}" if job.folder else ""
        )
    if outcome.progress.state != "finished":
        facts["note"] = f"the job is {outcome.progress.state}, see: postsort status"
    elif job.watched:
        facts["note"] = "restart `postsort watch` with the same options, for the files to come"
    echo_facts(heading, facts | {"database": outcome.database, **in_force(job.recipe)})
