"""Folders of scans, written from the bundled sample. Each writer returns {file name: label}."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from postsort.shared.sample import compose_code, sample_digits, sample_pieces


def write_page(path, page):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(page).save(path)
    return path


def write_scans(folder, count=20):
    """Single digits and composed five-digit codes in turn, as the demo has them."""
    labels = {}
    for name, page, label in sample_pieces(count):
        write_page(Path(folder, name), page)
        labels[name] = label
    return labels


def write_digits(folder, count, start=0):
    """Single digits of 28×28, the cheapest pieces to read."""
    images, digits = sample_digits()
    labels = {}
    for number in range(start, start + count):
        name, index = f"digit-{number:06}.png", number % len(images)
        write_page(Path(folder, name), 255 - images[index])
        labels[name] = str(digits[index])
    return labels


def write_codes(folder, codes, seed=0):
    """One composed field for each of `codes`."""
    rng = np.random.default_rng(seed)
    labels = {f"code-{number:06}.png": code for number, code in enumerate(codes)}
    for name, code in labels.items():
        write_page(Path(folder, name), compose_code(code, rng))
    return labels


def write_blanks(folder, count):
    """Blank pages, which always go to review."""
    labels = {f"blank-{number:06}.png": "" for number in range(count)}
    for name in labels:
        write_page(Path(folder, name), np.full((80, 300), 255, np.uint8))
    return labels


def file_of_codes(form, codes):
    """The bytes of an image file with a page for each code. The same codes give the same pages."""
    first, *rest = (Image.fromarray(compose_code(code, np.random.default_rng(1))) for code in codes)
    file = io.BytesIO()
    first.save(file, form, **{"save_all": True, "append_images": rest} if rest else {})
    return file.getvalue()
