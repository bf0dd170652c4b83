"""Fill in the report's template."""

from pathlib import Path

import jinja2
import numpy as np

from postsort.shared.errors import PostsortError
from postsort.shared.exports.output import whole_file
from postsort.shared.reading.frame import frame_page
from postsort.shared.training.evaluate import summaries
from postsort.shared.training.evaluate.evaluation import Evaluation
from postsort.shared.training.evaluate.report import charts

_MISTAKES_SHOWN = 36


def write_report(evaluation: Evaluation, model_name: str, folder: Path) -> Path:
    """Write index.html into `folder`, and return its path."""
    page = _render(evaluation, model_name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PostsortError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    with whole_file(path := folder / "index.html") as file:
        file.write(page.encode(errors="replace"))
    return path


def _render(evaluation: Evaluation, model_name: str) -> str:
    model, rules, samples = evaluation.reader.model, evaluation.reader.rules, evaluation.samples
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    confusion = evaluation.confusion
    mistakes = [
        {
            "picture": charts.page_picture(frame_page(samples.pages[index], rules)),
            "name": samples.names[index],
            "label": samples.labels[index],
            "reading": evaluation.readings[index],
        }
        for index in evaluation.confident_mistakes(_MISTAKES_SHOWN)
    ]
    return environment.get_template("page.html").render(
        model=model,
        model_name=model_name,
        source=samples.source,
        count=len(samples),
        lengths=rules.describe_lengths(),
        headline=summaries.headline(evaluation.tally()),
        reasons=summaries.review_reasons(evaluation),
        confusion=confusion.tolist(),
        worst=int((confusion * (1 - np.eye(*confusion.shape))).max()),
        accuracy=summaries.digit_accuracy(evaluation),
        review_headings=summaries.REVIEW_HEADINGS,
        hindsight=summaries.HINDSIGHT,
        review_lines=summaries.review_lines(evaluation),
        trade_off=charts.trade_off_chart(evaluation),
        singular_values=charts.singular_value_chart(model.classes, model.singular_values),
        singular_images=[list(map(charts.vector_picture, row)) for row in model.singular_images],
        mistakes=mistakes,
        width=charts.WIDTH,
        height=charts.HEIGHT,
    )
