"""`postsort evaluate`"""

import json
from pathlib import Path

import click

from postsort.producer.labelled import classes_option, data_argument, say
from postsort.producer.options import reading_options
from postsort.shared.intake.options import DEFAULT_MODEL, ReadingOptions
lazy from postsort.shared.reading.reader import Reader
lazy from postsort.shared.training.datasets import load_samples
lazy from postsort.shared.training.evaluate.evaluation import Evaluation, only_digits, rules_for
lazy from postsort.shared.training.evaluate.report import write_report
lazy from postsort.shared.training.evaluate.summaries import as_json, as_text


@click.command()
@data_argument(required=True)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["table", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the figures.",
)
@click.option(
    "--report",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write DIR/index.html, a page with pictures that needs no other file.",
)
@classes_option
@reading_options(without=("plan", "bin-column", "audit", "duplex"))
def evaluate(
    data: tuple[Path, ...],
    format_name: str,
    report: Path | None,
    classes: str | None,
    options: ReadingOptions,
) -> None:
    """Measure a model on labelled pages: accuracy, confusion, and error against review rate.

    DATA takes the same forms as in `train`. Of a folder with a training and a test split, only
    the test split is read. Pages are read as the workers read them; no database is used.

    \b
    Example:
      postsort demo --save sample
      postsort evaluate sample --report report
    """
    model, rules, directory = options.load_model(), options.rules(), options.load_directory()
    samples = load_samples(data, "test", rules.lengths, say)
    if classes:
        samples = only_digits(samples, classes)
    known = only_digits(samples, model.classes)
    if left_out := len(samples) - len(known):
        say(f"Left out {left_out:,} samples: the model knows only {', '.join(model.classes)}.")
    reader = Reader(model, rules_for(known, rules), directory.places if directory else None)
    evaluation = Evaluation.of(reader, known)

    name = options.model or DEFAULT_MODEL
    say(f"Model {name} ({model.hash}) on {known.source}; {reader.rules.describe_lengths()}.")
    click.echo(json.dumps(as_json(evaluation)) if format_name == "json" else as_text(evaluation))
    if report:
        say(f"Wrote {write_report(evaluation, name, report)}.")
