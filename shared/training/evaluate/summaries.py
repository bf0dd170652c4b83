"""An evaluation in words and as JSON."""

import textwrap
from collections import Counter
from typing import Any

from postsort.shared.exports.text_formats import align
from postsort.shared.intervals import lower_bound, trials_needed, upper_bound
from postsort.shared.training.evaluate.evaluation import ERROR_TARGETS, Evaluation, Tally

REVIEW_HEADINGS = ["error", "review", "--min-margin", "wrong", "95% interval", "pieces needed"]
HINDSIGHT = (
    "Each threshold is picked in hindsight. Unless its interval ends below its error, these pieces "
    "are too few to show that it holds: that takes the pieces needed, accepted with none wrong."
)


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    """Rates are fractions. Rows of `confusion` are true digits, and columns what was read."""
    tally, model, confusion = evaluation.tally(), evaluation.reader.model, evaluation.confusion
    return {
        "count": int(tally.pieces),
        "wrong": int(tally.wrong),
        "accepted": int(tally.accepted),
        "wrongly_accepted": int(tally.wrongly_accepted),
        "error_rate": tally.error_rate,
        "review_rate": tally.review_rate,
        "accepted_error_rate": tally.accepted_error_rate,
        "reasons": review_reasons(evaluation),
        "classes": list(model.classes),
        "digit_accuracy": digit_accuracy(evaluation),
        "confusion": confusion[:, :-1].tolist(),
        "missed": confusion[:, -1].tolist(),
        "review_needed": [review_needed(evaluation, target) for target in ERROR_TARGETS],
        "data": evaluation.samples.source,
        "model": model.hash,
        "lengths": evaluation.reader.rules.lengths,
    }


def as_text(evaluation: Evaluation) -> str:
    tally = evaluation.tally()
    figures = [["pieces", f"{tally.pieces:,.0f}", ""], *headline(tally)]
    figures += ([f"review: {k}", f"{n:,}", ""] for k, n in review_reasons(evaluation).items())
    return "\n\n".join(
        [
            align(figures, [False, True, True]),
            "Confusion matrix (rows: true digit; columns: read as) and accuracy per digit:\n"
            + _right_aligned(_confusion_lines(evaluation)),
            "Review rate needed for each error among accepted pieces, in hindsight:\n"
            + _right_aligned([REVIEW_HEADINGS, *review_lines(evaluation)]),
            textwrap.fill(HINDSIGHT, 100),
        ]
    )


def headline(tally: Tally) -> list[list[str]]:
    """The name, count and share of each main figure."""
    return [
        [name, f"{count:,.0f}", f"{share:.2%}"]
        for name, count, share in (
            ("read exactly", tally.pieces - tally.wrong, 1 - tally.error_rate),
            ("guesses wrong", tally.wrong, tally.error_rate),
            ("accepted", tally.accepted, 1 - tally.review_rate),
            ("wrong among accepted", tally.wrongly_accepted, tally.accepted_error_rate),
        )
    ]


def review_reasons(evaluation: Evaluation) -> dict[str, int]:
    return dict(Counter(each.reason for each in evaluation.readings if each.reason).most_common())


def digit_accuracy(evaluation: Evaluation) -> dict[str, float]:
    """For each digit that the labels hold."""
    rows = enumerate(zip(evaluation.reader.model.classes, evaluation.confusion, strict=True))
    return {digit: float(row[k] / row.sum()) for k, (digit, row) in rows if row.any()}


def review_needed(evaluation: Evaluation, target: float) -> dict[str, Any]:
    needed = evaluation.review_needed(target)
    accepted = round((1 - needed.review_rate) * len(evaluation.samples))
    wrong = round(needed.accepted_error_rate * accepted)
    return {
        "target": target,
        **needed._asdict(),
        "accepted": accepted,
        "wrongly_accepted": wrong,
        "interval": [lower_bound(wrong, accepted), upper_bound(wrong, accepted)],
        "pieces_needed": trials_needed(target),
    }


def review_lines(evaluation: Evaluation) -> list[list[str]]:
    """The cells under REVIEW_HEADINGS."""
    return [
        [
            f"{needed['target'] * 100:g}%",
            f"{needed['review_rate']:.2%}",
            "" if needed["min_margin"] is None else f"{needed['min_margin']}",
            "{wrongly_accepted:,} of {accepted:,}".format(**needed),
            "{:.2%} to {:.2%}".format(*needed["interval"]),
            f"{needed['pieces_needed']:,}",
        ]
        for needed in (review_needed(evaluation, target) for target in ERROR_TARGETS)
    ]


def _confusion_lines(evaluation: Evaluation) -> list[list[str]]:
    classes, accuracy = evaluation.reader.model.classes, digit_accuracy(evaluation)
    columns = [*classes, "missed"] if evaluation.confusion[:, -1].any() else list(classes)
    return [["", *columns, "accuracy"]] + [
        [digit, *map(str, row[: len(columns)]), f"{accuracy[digit]:.2%}"]
        for digit, row in zip(classes, evaluation.confusion, strict=True)
        if digit in accuracy
    ]


def _right_aligned(lines: list[list[str]]) -> str:
    return align(lines, [True] * len(lines[0]))
