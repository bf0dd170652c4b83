"""The bundled sample, as files."""

from pathlib import Path

from PIL import Image

from postsort.shared.errors import UsageError
from postsort.shared.sample import sample_pieces


def write_images(folder: Path, count: int) -> dict[str, str]:
    """Returns each file's label."""
    labels = {}
    for name, page, label in sample_pieces(count):
        Image.fromarray(page).save(folder / name)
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
