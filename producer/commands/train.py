"""`postsort train`"""

import os
from contextlib import closing
from pathlib import Path

import click

from postsort.producer.labelled import classes_option, data_argument, say
from postsort.producer.output.exporting import refuse_to_overwrite
from postsort.shared.errors import PostsortError, UsageError
from postsort.shared.reading.rules import Rules
lazy from postsort.shared.reading.model.model import load_model
lazy from postsort.shared.reading.reader import Reader
lazy from postsort.shared.store.database import open_database
lazy from postsort.shared.store.review.keyed import keyed_pieces
lazy from postsort.shared.training.datasets import load_samples
lazy from postsort.shared.training.datasets.samples import Samples
lazy from postsort.shared.training.evaluate.evaluation import Evaluation, only_digits, rules_for
lazy from postsort.shared.training.evaluate.summaries import as_text
lazy from postsort.shared.training.fit import train as training
lazy from postsort.shared.training.fit.code_fields import cut_out_codes
lazy from postsort.shared.training.fit.holdout import (
    COMPARED_SHARE,
    adapt_and_compare,
    hold_out,
    keyed_samples,
)
lazy from postsort.shared.training.fit.saved_model import SavedModel


class _Share(click.ParamType):  # type: ignore[type-arg]  # generic only in the newest click
    """A fraction between 0 and 1, or a percentage with its sign."""

    name = "share"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            share = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
        except ValueError:
            share = 0
        if not 0 < share < 1:
            self.fail(f"it takes a share between 0 and 1, such as 0.2 or 0.5%, not {value!r}.")
        return share


@click.command()
@data_argument(required=False)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where to write the model.",
)
@click.option(
    "--method", type=click.Choice(["svd", "lsq", "combined"]), help="By default combined."
)
@click.option(
    "--features",
    type=click.Choice(["pixels", "gradient"]),
    help="By default gradient. On pixels, svd and lsq are the textbook methods, for single digits.",
)
@click.option(
    "--rank",
    type=click.IntRange(min=1),
    metavar="K",
    help="The singular vectors kept for each digit. By default 30, or 20 on pixels.",
)
@click.option(
    "--holdout",
    type=_Share(),
    help="Keep back this share of each class, and report on it. With --base, 0.15 by default.",
)
@click.option(
    "--target-error",
    type=_Share(),
    metavar="RATE",
    help="The share of wrong pieces among the accepted that the threshold is picked for. "
    "By default 0.001 for single digits and 0.005 for codes.",
)
@click.option("--base", metavar="MODEL", help="Adapt this model, a file or a bundled name.")
@click.option("--from-reviews", is_flag=True, help="Learn from the pieces that people have keyed.")
@click.option("--force", is_flag=True, help="Write the adapted model even if it is worse.")
@click.option("--digits", metavar="LENGTHS", help="The lengths of the labels, such as 5 or 2-8.")
@click.option(
    "--country",
    metavar="CC",
    envvar="POSTSORT_COUNTRY",
    show_envvar=True,
    help="Whose addresses the whole envelopes in DATA have. By default US.",
)
@classes_option
def train(
    data: tuple[Path, ...],
    out: Path,
    method: str | None,
    features: str | None,
    rank: int | None,
    holdout: float | None,
    target_error: float | None,
    base: str | None,
    from_reviews: bool,
    force: bool,
    digits: str | None,
    country: str | None,
    classes: str | None,
) -> None:
    """Train a model on labelled pages, or adapt one to a site's own mail.

    DATA is IDX files or their folder, Kaggle's CSV, USPS text, a folder of subfolders named 0 to 9,
    or a folder of images with labels.csv or a labels text file. Of a folder with a training and a
    test split, only the training split is used.

    \b
    Example:
      postsort train mnist/ --holdout 0.2 --out mine.model
      postsort train --base combined --from-reviews --out site.model
    """
    if not (data or from_reviews):
        raise click.UsageError("Give DATA, or --base with --from-reviews.")
    if from_reviews and not base:
        raise click.UsageError("--from-reviews adapts a model: add --base combined, or a file.")
    if method == "lsq" and rank:
        raise click.UsageError("--rank is for svd and combined; lsq has no subspaces.")
    if base:
        _check_base(base, method, features, rank)
    _check_out(out, data)
    rules = Rules.parse(digits, country=country)
    samples, weights = _gather(data, from_reviews, classes, rules, out)
    if base:
        trained = _adapt(base, samples, weights, holdout, target_error, rules, force)
    else:
        choices = method or "combined", features or "gradient", rank, target_error
        trained = _fit(samples, choices, holdout, rules)
    trained.save(out)
    model = trained.model
    say(
        f"Wrote {out}: model {model.hash}, {model.method} on {model.features} features, "
        f"for the digits {model.classes}."
    )


def _check_base(base: str, method: str | None, features: str | None, rank: int | None) -> None:
    model = load_model(base)
    if rank or method not in (None, model.method) or features not in (None, model.features):
        raise UsageError(
            f"An adapted model keeps its base's method ({model.method}), features "
            f"({model.features}) and rank. Leave those options out, or train without --base."
        )


def _check_out(out: Path, data: tuple[Path, ...]) -> None:
    """Find out now, and not after minutes of training."""
    refuse_to_overwrite(out, *data)
    if not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise UsageError(f"Cannot write {out}: its folder does not exist or is read-only.")


def _gather(
    data: tuple[Path, ...], from_reviews: bool, classes: str | None, rules: Rules, out: Path
) -> tuple[Samples, list[float] | None]:
    """The samples, and their weights where reviews are among them."""
    parts = [load_samples(data, "train", rules.lengths, say)] if data else []
    if classes:
        parts = [only_digits(part, classes) for part in parts]
    parts = [cut_out_codes(part, [rules] * len(part), say)[0] for part in parts]
    if not from_reviews:
        return parts[0], None

    with closing(open_database()) as database, database.read() as connection:
        refuse_to_overwrite(out, database.file)
        pieces = [p for p in keyed_pieces(connection) if set(p.code) <= set(classes or p.code)]
    # A keyer saw each piece upright.
    of_jobs = [Rules(rules.lengths, rotate=0, country=piece.country) for piece in pieces]
    keyed, kept = cut_out_codes(keyed_samples(pieces), of_jobs, say)
    weights = [pieces[index].weight for index in kept]
    say(
        f"{len(keyed):,} keyed pieces in {database.name} stand for {sum(weights):,.0f} of the mail."
    )
    return Samples.join([*parts, keyed]), [1.0] * sum(map(len, parts)) + weights


def _fit(
    samples: Samples,
    choices: tuple[str, str, int | None, float | None],
    holdout: float | None,
    rules: Rules,
) -> SavedModel:
    held = None
    if holdout:
        samples, held = map(samples.take, hold_out(samples, holdout))
    say(f"Training on {len(samples):,} samples of {samples.source}.")
    trained = training.train(samples, *choices)
    for note in trained.notes:
        say(note)
    if held:
        held = only_digits(held, trained.model.classes)
        reader = Reader(trained.model, rules_for(held, rules))
        click.echo(
            f"On the {len(held):,} held-out samples, read as {reader.rules.describe_lengths()}:\n"
        )
        click.echo(as_text(Evaluation.of(reader, held)))
    return trained


def _adapt(
    base: str,
    samples: Samples,
    weights: list[float] | None,
    holdout: float | None,
    target_error: float | None,
    rules: Rules,
    force: bool,
) -> SavedModel:
    say(f"Adapting {base} to {len(samples):,} samples of {samples.source}.")
    share = holdout or COMPARED_SHARE
    trained, comparison = adapt_and_compare(base, samples, weights, share, target_error, rules)
    for note in trained.notes:
        say(note)
    click.echo(comparison.as_text())
    if faults := "; ".join(comparison.faults()):
        if not force:
            raise PostsortError(
                f"The new model is worse than {base}, so it was not written: {faults}. "
                "Check the labels, add samples, or use --force."
            )
        say(f"The new model is worse than {base}: {faults}.")
    return trained
