"""A job's figures in words."""

from typing import TYPE_CHECKING

import click

from postsort.shared.names import printable
from postsort.shared.postal.countries import COUNTRIES
from postsort.shared.statuses import Status

if TYPE_CHECKING:
    from postsort.shared.intake.submitting import Outcome
    from postsort.shared.recipe import Recipe


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_force(recipe: "Recipe") -> dict[str, str]:
    """The settings that every summary names."""
    return {
        "model": f"{recipe.model_name} ({recipe.model})",
        "country": f"{recipe.rules.country} ({COUNTRIES[recipe.rules.country].name})",
        "code lengths": recipe.rules.describe_lengths(),
    }


def echo_facts(heading: str, facts: dict[str, str]) -> None:
    click.echo(printable(heading))
    for label, value in facts.items():
        click.echo(printable(f"  {label:<13}{value}"))


def echo_outcome(outcome: "Outcome") -> None:
    progress, job = outcome.progress, outcome.progress.job
    heading = f"Job {job.id} ({job.label}) is {progress.state}: "
    heading += count(progress.rows + progress.unread, "piece")
    if not outcome.sent:
        heading += ", none new."
    elif progress.unread:
        heading += f", {progress.unread:,} of them still with the workers."
    else:
        heading += f", {outcome.sent:,} read now in {outcome.seconds:.1f} s."
    facts: dict[str, str] = {
        status: f"{number:,} ({number / max(progress.rows, 1):.1%})"
        for status, number in progress.counts.items()
        if number or status in (Status.ACCEPTED, Status.REVIEW, Status.FAILED)
    }
    if progress.counts[Status.FAILED]:
        facts[Status.FAILED] += f", see: postsort results --job {job.id} --status failed"
    if outcome.passed_over:
        facts["passed over"] = f"{outcome.passed_over:,} (not mail, such as Thumbs.db)"
    facts |= {"database": outcome.database, **in_force(job.recipe), "sorted by": outcome.dispatch}
    echo_facts(heading, facts)
