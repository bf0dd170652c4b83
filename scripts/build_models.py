"""Rebuild the bundled models: python -m scripts.build_models DATA

DATA holds the data sets that scripts/data_sets.csv names, and a folder `fonts` with the files of
scripts/typefaces.csv. Only training splits are read, and the bundled sample is left out.
"""

import string
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from postsort.shared.exports.output import whole_file
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import rescale
from postsort.shared.reading.model.files import BUNDLED
from postsort.shared.reading.model.model import DIGITS
from postsort.shared.reading.text.text_model import TEXT_MODEL
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.fit.saved_model import SavedModel
from postsort.shared.training.fit.text import fit_text_model
from postsort.shared.training.fit.train import Effort, Extras, calibrated, train
from postsort.shared.training.synthesis.fields import Characters, compose_overwritten
from postsort.shared.training.synthesis.pens import trim
from postsort.shared.training.synthesis.strokes import FORMS, draw_strokes
from postsort.shared.training.synthesis.writers import Typeface
from scripts.training_data import TrainingData

# How often each set's digits count. Those of USPS are from real envelopes, and the others here
# are the few in European hands.
REPEATS = {"usps": 3, "swiss": 2, "optdigits": 2, "semeion": 4}
# The same in the fields that calibrate codes, which stand for mail.
IN_FIELDS = {"usps": 3}
EFFORTS = {
    "combined": Effort(500_000, (600, 3000, 80_000), 24_000, 12_000, components=111),
    "svd": Effort(40_000, (600, 4000), 3000),
    "lsq": Effort(40_000, (600, 4000), 3000),
}
TEXT_ROUNDS = (1500, 3000, 14_000)
SMALL_EFFORT, SMALL_TEXT_ROUNDS = Effort(600, (40, 80), 60, 0), (40, 40)
_STROKE_DIGITS, _STROKE_LETTERS = 160, 60
"""Drawings of each form."""
_OVERWRITTEN = 3000

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_MODELS = (*BUNDLED, "text")


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=_FOLDER)
@click.option("--model", "names", type=click.Choice(_MODELS), multiple=True, default=_MODELS)
@click.option("--out", type=_FOLDER, default=TEXT_MODEL.parent, help="Where the files go.")
@click.option("--manifests", type=_FOLDER, default=Path(__file__).parent, help="Other manifests.")
@click.option("--small", is_flag=True, help="Make little practice material, to try the script.")
@click.option("--calibrate", is_flag=True, help="Keep the weights, and only pick the thresholds.")
def build(
    folder: Path, names: tuple[str, ...], out: Path, manifests: Path, small: bool, calibrate: bool
) -> None:
    data = TrainingData(folder, manifests)
    data.verify()
    for name in names:
        path = out / f"{name}.model"
        if name in BUNDLED:
            _build_digits(data, name, small, SavedModel.load(path) if calibrate else None, path)
        elif not calibrate:
            _build_text(data, SMALL_TEXT_ROUNDS if small else TEXT_ROUNDS, path)


def _build_text(data: TrainingData, rounds: Sequence[int], path: Path) -> None:
    model = fit_text_model(data.writers(), data.words, rounds, click.echo)
    with whole_file(path) as file:
        file.write(replace(model, trained_on=data.titles).to_bytes())


def _build_digits(
    data: TrainingData, method: str, small: bool, fitted: SavedModel | None, path: Path
) -> None:
    sets, effort = data.digit_sets, SMALL_EFFORT if small else EFFORTS[method]
    samples = Samples.join(list(sets.values()))
    names = [name for name, part in sets.items() for _ in range(len(part))]
    repeats = [REPEATS.get(name, 1) for name in names]
    sources = [
        np.flatnonzero((np.array(names) == name) & ~data.mislabelled).repeat(IN_FIELDS.get(name, 1))
        for name in sets
    ]
    if fitted:
        trained = calibrated(fitted, samples, effort, sources)
    else:
        extras = _extras(data, thinning=30 if small else 1)
        trained = train(
            samples,
            method,
            effort=effort,
            extras=extras,
            repeats=repeats,
            sources=sources,
        )
    trained.save(path)
    model = trained.model
    click.echo(
        f"{method}: {model.hash}, thresholds {model.digit_threshold:.3f} for digits and "
        f"{model.code_threshold:.3f} for codes, {model.listed_threshold:.3f} for listed ones. "
        f"{' '.join(trained.notes)}"
    )


def _extras(data: TrainingData, thinning: int) -> Extras:
    printed, by_hand = data.typefaces("printed"), data.typefaces("handwritten")
    rng = np.random.default_rng(0)

    def strokes(characters: str, copies: int) -> list[tuple[Grey, str]]:
        forms = [(form, each) for each in characters for form in FORMS.get(each, ())]
        return [(draw_strokes(form, rng), each) for form, each in forms * (copies // thinning)]

    letters = _set(printed + 2 * by_hand, string.ascii_letters + "#&")
    letters += strokes(string.ascii_letters, _STROKE_LETTERS)
    letters += 2 * list(zip(data.letters.inks, data.letters.labels, strict=True))
    fitted = data.characters(held_out=False)
    letters += [(compose_overwritten(fitted, rng), "#") for _ in range(_OVERWRITTEN // thinning)]
    digits = 5 * _set(by_hand, DIGITS) + strokes(DIGITS, _STROKE_DIGITS)
    return Extras(
        _characters(_set(printed, DIGITS))._replace(printed=True),
        _characters(letters),
        _characters(digits),
    )


def _set(typefaces: Sequence[Typeface], characters: str) -> list[tuple[Grey, str]]:
    inks = [(trim(face.glyph(each).ink), each) for face in typefaces for each in characters]
    return [(rescale(ink, 32 / max(ink.shape)), each) for ink, each in inks]


def _characters(drawn: list[tuple[Grey, str]]) -> Characters:
    return Characters([ink for ink, _ in drawn], [name for _, name in drawn])


if __name__ == "__main__":
    build()
