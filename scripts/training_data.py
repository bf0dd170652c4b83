"""Load what the bundled models learn from, and check it against its manifests.

data_sets.csv and typefaces.csv name each file with its source, licence and checksum.
"""

import csv
import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import click
import cv2
import numpy as np

from postsort.shared.reading.arrays import Flags, Grey
from postsort.shared.reading.image.ink import grey
from postsort.shared.sample import sample_digits
from postsort.shared.scans.decode import decode_file
from postsort.shared.training.datasets import load_samples
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.fit.digits import digit_inks
from postsort.shared.training.fit.train import HELD_OUT
from postsort.shared.training.synthesis.fields import Characters
from postsort.shared.training.synthesis.writers import Typeface, Writers

MISLABELLED = Path(__file__).with_name("mislabelled.csv")
"""Held-out digits that plainly show another digit than their label, or none. The index counts
within a set, without the bundled sample."""


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def checksum(path: Path) -> str:
    """Of a file, or of a folder's files one after another in the order of their names."""
    digest = hashlib.sha256()
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class TrainingData:
    folder: Path
    manifests: Path = Path(__file__).parent

    def verify(self) -> None:
        for manifest, within in ("data_sets.csv", ""), ("typefaces.csv", "fonts"):
            for row in _rows(self.manifests / manifest):
                path = self.folder / within / row["file"]
                if not path.exists() or checksum(path) != row["sha256"]:
                    raise click.ClickException(
                        f"{path} is missing, or differs from {manifest}. Source: {row['source']}."
                    )

    @cached_property
    def digit_sets(self) -> dict[str, Samples]:
        rows = _rows(self.manifests / "data_sets.csv")
        return {row["file"]: self._digit_set(row) for row in rows if "digits" in row["kind"]}

    @cached_property
    def mislabelled(self) -> Flags:
        """Of all digits in turn, those that mislabelled.csv names. That list is model-labelled."""
        named = {(row["file"], int(row["index"])) for row in _rows(MISLABELLED)}
        sets = self.digit_sets.items()
        return np.array([(name, at) in named for name, part in sets for at in range(len(part))])

    @property
    def titles(self) -> tuple[str, ...]:
        sets = (row["title"] for row in _rows(self.manifests / "data_sets.csv"))
        return *sets, "the typefaces of scripts/typefaces.csv"

    @cached_property
    def letters(self) -> Characters:
        pages, labels = self._labelled("photographed-letters", "label")
        return Characters(digit_inks(pages), labels)

    @cached_property
    def words(self) -> Samples:
        pages, labels = self._labelled("place-names", "text")
        return Samples(pages, labels, labels, "DHSD place names")

    def typefaces(self, kind: str, held_out: bool = False) -> list[Typeface]:
        """`kind` is printed or handwritten."""
        return [
            Typeface(self.folder / "fonts" / row["file"])
            for row in _rows(self.manifests / "typefaces.csv")
            if row["kind"] == kind and (row["use"] == "held out") == held_out
        ]

    def characters(self, held_out: bool) -> Characters:
        """The digits that the bundled models are fitted to, or those that are kept from them."""
        samples = Samples.join(list(self.digit_sets.values())).split(HELD_OUT)[held_out]
        return Characters(digit_inks(samples.pages), samples.labels)

    def writers(self, held_out: bool = False) -> Writers:
        """With `held_out`, only typefaces and digits that no bundled model is fitted to."""
        return Writers(
            self.typefaces("printed", held_out),
            self.typefaces("handwritten", held_out),
            self.characters(held_out),
            None if held_out else self.letters,
        )

    def _labelled(self, name: str, column: str) -> tuple[list[Grey], list[str]]:
        rows = _rows(self.folder / name / "labels.csv")
        pages = [next(decode_file(self.folder / name / row["file"])) for row in rows]
        return pages, [row[column] for row in rows]

    def _digit_set(self, row: dict[str, str]) -> Samples:
        samples = load_samples([self.folder / row["file"]], "train")
        shipped = {image.tobytes() for image in sample_digits()[0]}
        samples = samples.take(
            i for i, page in enumerate(samples.pages) if page.tobytes() not in shipped
        )
        if row["kind"] == "stretched digits":
            # These were stretched to a square; give them back the proportions of a digit.
            pages = [
                np.pad(grey(cv2.resize(page, (16, 24))), ((2, 2), (6, 6))) for page in samples.pages
            ]
            samples = replace(samples, pages=pages)
        return replace(samples, source=row["title"])
