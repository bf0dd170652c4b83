"""Rebuild the bundled models: python scripts/build_models.py DATA [--fonts DIR]

DATA holds the folders mnist, usps, swiss, optdigits and semeion. Only their training splits are
read, and the digits of the bundled sample are left out.

Printed digits, and the letters that teach a model what is no digit, are drawn from the fonts
under DIR and from strokes.py. Without --fonts, those that the present `combined` model keeps
are used again. The fonts come in these Debian packages: fonts-breip fonts-bwht fonts-comic-neue
fonts-crosextra-carlito fonts-dancingscript fonts-dejavu-core fonts-dkg-handwriting
fonts-ecolier-court fonts-humor-sans fonts-kaushanscript fonts-klee fonts-kristi
fonts-leckerli-one fonts-liberation fonts-ocr-b fonts-open-sans fonts-rufscript fonts-sjfonts
fonts-smc-chilanka fonts-tlwg-purisa-ttf fonts-tomsontalks fonts-urw-base35 fonts-yusei-magic
"""

import string
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np
import strokes
from PIL import Image, ImageDraw, ImageFont

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import grey, rescale
from postsort.shared.reading.model.files import BUNDLED
from postsort.shared.reading.model.model import DIGITS
from postsort.shared.sample import sample_digits
from postsort.shared.training.datasets import load_samples
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.fit.train import Effort, train
from postsort.shared.training.synthesis.fields import Characters
from postsort.shared.training.synthesis.pens import trim

# Each set's name, and how often its digits count in the fit and in the fields that calibrate codes.
# USPS digits are from real envelopes. Codes are ZIP codes by default, so US hands calibrate them.
DATA_SETS = {
    "mnist": ("MNIST training set without the bundled sample", 1, 1),
    "usps": ("USPS training set", 3, 3),
    "swiss": ("Swiss digits", 1, 0),
    "optdigits": ("UCI optdigits", 1, 0),
    "semeion": ("UCI Semeion", 1, 0),
}
EFFORTS = {
    "combined": Effort(400_000, (600, 3000, 60_000), 12_000, 12_000),
    "svd": Effort(40_000, (600, 4000), 3000),
    "lsq": Effort(40_000, (600, 4000), 3000),
}
HANDWRITING = (
    "BecauseWe Breip Chilanka ComicNeue DancingScript Delphine dkg Ecolier Humor Kaushan Klee "
    "Kristi Leckerli Purisa Rufscript SteveHand Tomson Yusei Z003"
)
PRINT = "C059 Carlito DejaVu Liberation Nimbus OCRB. OpenSans P052 URW"


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--fonts", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--method", "methods", type=click.Choice(BUNDLED), multiple=True, default=BUNDLED)
@click.option(
    "--out", type=click.Path(path_type=Path), default=Path(__file__).parents[1] / "shared/models"
)
def build(data: Path, fonts: Path | None, methods: tuple[str, ...], out: Path) -> None:
    parts = [_data_set(data, name) for name in DATA_SETS]
    counts = np.array([counts for _, *counts in DATA_SETS.values()])
    in_fit, in_fields = np.repeat(counts, [len(part) for part in parts], axis=0).T.tolist()
    typefaces = _typefaces(fonts) if fonts else None
    for method in methods:
        trained = train(
            Samples.join(parts),
            method,
            effort=EFFORTS[method],
            typefaces=typefaces,
            repeats=(in_fit, in_fields),
        )
        trained.save(out / f"{method}.model")
        model = trained.model
        click.echo(
            f"{method}: {model.hash}, thresholds {model.digit_threshold:.3f} for digits and "
            f"{model.code_threshold:.3f} for codes. {' '.join(trained.notes)}"
        )


def _data_set(data: Path, name: str) -> Samples:
    samples = load_samples([data / name], "train")
    shipped = {image.tobytes() for image in sample_digits()[0]}
    samples = samples.take(
        i for i, page in enumerate(samples.pages) if page.tobytes() not in shipped
    )
    if name == "semeion":
        # These were stretched to a square; give them back the proportions of a digit.
        pages = [
            np.pad(grey(cv2.resize(page, (16, 24))), ((2, 2), (6, 6))) for page in samples.pages
        ]
        samples = replace(samples, pages=pages)
    return replace(samples, source=DATA_SETS[name][0])


def _typefaces(folder: Path) -> tuple[Characters, Characters]:
    """Printed and European digits, and letters."""
    drawn: list[tuple[Grey, str]] = []
    for path in sorted(folder.rglob("*.[ot]tf"), key=lambda path: path.name):
        handwriting = path.name.startswith(tuple(HANDWRITING.split()))
        if path.is_file() and (handwriting or path.name.startswith(tuple(PRINT.split()))):
            font = ImageFont.truetype(path, 64)
            characters = DIGITS + string.ascii_letters * (3 if handwriting else 1)
            drawn += [(_draw(font, character), character) for character in characters]
    if not drawn:
        raise click.ClickException(f"None of the fonts is under {folder}.")
    rng = np.random.default_rng(0)
    for character, forms in strokes.FORMS.items():
        copies = 25 if character.isdigit() else 80
        drawn += [(strokes.draw_strokes(form, rng), character) for form in forms * copies]
    everything = Characters([ink for ink, _ in drawn], [name for _, name in drawn])
    digits = np.array([name.isdigit() for name in everything.labels])
    printed = everything.take(np.flatnonzero(digits))._replace(printed=True)
    return printed, everything.take(np.flatnonzero(~digits))


def _draw(font: ImageFont.FreeTypeFont, character: str) -> Grey:
    image = Image.new("L", (160, 160))
    ImageDraw.Draw(image).text((40, 30), character, font=font, fill=255)
    ink = trim(np.array(image))
    return rescale(ink, 32 / max(ink.shape))


if __name__ == "__main__":
    build()
