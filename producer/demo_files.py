"""The bundled sample, as files."""

from itertools import chain
from pathlib import Path

from PIL import Image

from postsort.shared.errors import UsageError
from postsort.shared.sample import sample_pieces
from postsort.shared.sample.envelopes import sample_envelopes

MOST_ENVELOPES = 48
"""Composing one takes several times as long as reading it."""


def write_images(folder: Path, count: int) -> dict[str, str]:
    """Returns the label of each file that has a code."""
    labels = {}
    envelopes = min(count // 2, MOST_ENVELOPES)
    for name, page, label in chain(sample_pieces(count - envelopes), sample_envelopes(envelopes)):
        Image.fromarray(page).save(folder / name)
        if label:
            labels[name] = label
    return labels


def save_sample(folder: Path, count: int) -> None:
    """Write the images with their labels.csv, unless that would overwrite someone's own."""
    header, labels_file = "file,label\n", folder / "labels.csv"
    if labels_file.exists() and not labels_file.read_bytes().startswith(f"{header}digit-".encode()):
        raise UsageError(f"{labels_file} exists and is not the sample's. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lines = [f"{name},{label}\n" for name, label in write_images(folder, count).items()]
    labels_file.write_text(header + "".join(lines))
