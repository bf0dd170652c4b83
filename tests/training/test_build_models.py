"""The script that makes the bundled models, on a little data."""

import csv
import hashlib
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageFont

from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.text.text_model import TextModel, bundled_text_model
from scripts.training_data import checksum
from tests.reading import pages
from tests.support.programs import ROOT
from tests.support.scans import write_page
from tests.training.data_sets import some_digits, write_idx, write_text


@pytest.fixture
def data(tmp_path):
    images, labels = some_digits(400)
    # Moved by a pixel, since the script leaves out the bundled sample itself.
    write_idx(tmp_path / "digits", np.roll(images, 1, axis=2), labels)
    for name, column, texts in (
        ("photographed-letters", "label", "AEK"),
        ("place-names", "text", ["Ulm"]),
    ):
        for text in texts:
            write_page(tmp_path / name / f"{text}.png", pages.typeset(text))
        write_text(
            tmp_path / name / "labels.csv", [f"file,{column}", *(f"{t}.png,{t}" for t in texts)]
        )
    font = ImageFont.load_default(10).font_bytes
    (tmp_path / "fonts").mkdir()
    (tmp_path / "fonts/plain.ttf").write_bytes(font)
    kinds = {"digits": "digits", "photographed-letters": "letters", "place-names": "words"}
    sets = [
        f"{name},{kind},{kind},here,{checksum(tmp_path / name)}" for name, kind in kinds.items()
    ]
    write_text(tmp_path / "data_sets.csv", ["file,kind,title,source,sha256", *sets])
    faces = [
        f"plain.ttf,{kind},fitted,here,{hashlib.sha256(font).hexdigest()}"
        for kind in ("printed", "handwritten")
    ]
    write_text(tmp_path / "typefaces.csv", ["file,kind,use,source,sha256", *faces])
    return tmp_path


def build(data, *models):
    chosen = [word for model in models for word in ("--model", model)]
    arguments = [data, "--manifests", data, "--out", data, "--small", *chosen]
    command = [sys.executable, "-m", "scripts.build_models", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_small_build_gives_models_that_read(data):
    built = build(data, "combined", "text")
    assert built.returncode == 0, built.stderr
    images, labels = some_digits(200, start=400)
    readings = Reader(load_model(data / "combined.model")).read(list(images))
    assert (
        np.mean([r.guess == str(label) for r, label in zip(readings, labels, strict=True)]) > 0.85
    )
    text = TextModel.from_bytes((data / "text.model").read_bytes())
    assert text.characters.forms.shape == bundled_text_model().characters.forms.shape


def test_data_that_differs_from_its_manifest_is_refused(data):
    (data / "fonts/plain.ttf").write_bytes(b"another")
    refused = build(data, "lsq")
    assert (refused.returncode, "plain.ttf is missing, or differs" in refused.stderr) == (1, True)


def test_the_bundled_models_name_the_data_of_the_manifest():
    with (ROOT / "scripts/data_sets.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert all(row["title"] in bundled_text_model().trained_on for row in rows)
    digit_sets = "; ".join(row["title"] for row in rows if "digits" in row["kind"])
    for name in "combined", "svd", "lsq":
        assert load_model(name).trained_on[0].startswith(digit_sets)
