"""The bundled digits, written in each form that `train` and `evaluate` take."""

import gzip
import struct

import numpy as np

from postsort.shared.sample import sample_digits
from tests.support.scans import write_page


def some_digits(count, start=0):
    images, labels = sample_digits()
    chosen = np.random.default_rng(0).permutation(len(labels))[start : start + count]
    return images[chosen], labels[chosen]


def write_idx(folder, images, labels, name="train", packed=False):
    folder.mkdir(parents=True, exist_ok=True)
    for kind, array in (("images-idx3", images), ("labels-idx1", labels)):
        data = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()
        path = folder / f"{name}-{kind}-ubyte{'.gz' * packed}"
        path.write_bytes(gzip.compress(data) if packed else data)
    return folder


def write_kaggle(folder, images, labels, name="train"):
    header = ["label", *(f"pixel{number}" for number in range(images[0].size))]
    rows = [header, *([label, *image.flat] for image, label in zip(images, labels, strict=True))]
    return write_text(folder / f"{name}.csv", [",".join(map(str, row)) for row in rows])


def write_usps(folder, images, labels, name="train"):
    lines = [
        f"{label:.4f} " + "".join(f"{value / 127.5 - 1:.4f} " for value in image.flat)
        for image, label in zip(images, labels, strict=True)
    ]
    return write_text(folder / f"zip.{name}", lines)


def write_classes(folder, images, labels, name="train"):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        write_page(folder / name / str(label) / f"{number}.png", image)
    return folder / name


def write_labels_csv(folder, images, labels, name="train"):
    for number, image in enumerate(images):
        write_page(folder / name / f"scan{number}.png", image)
    rows = [f"scan{number}.png,{label}" for number, label in enumerate(labels)]
    return write_text(folder / name / "labels.csv", ["file,label", *rows]).parent


def write_numbered(folder, images, labels, name="train"):
    for number, image in enumerate(images, 1):
        write_page(folder / name.title() / f"{number}.png", image)
    return write_text(folder / name.title() / "The Labels.txt", labels).parent


def write_text(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path
