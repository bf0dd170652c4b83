"""IDX files, as MNIST comes in: one of images and one of labels."""

import math
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from postsort.shared.errors import UsageError
from postsort.shared.postal.sheets import read_bytes
from postsort.shared.scans.tones import eight_bits
from postsort.shared.training.datasets.samples import Samples

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def idx_dimensions(head: bytes) -> int:
    """1 for a file of labels, more for one of images, 0 for what is no IDX file."""
    is_idx = len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _TYPES and head[3] <= 4
    return head[3] if is_idx else 0


def set_name(path: Path) -> str:
    """What a file of images and its file of labels have in common: `train`, `t10k`."""
    return re.sub(r"images?|labels?|idx\d?|ubyte|\.gz$|[\W_]", "", path.name.lower())


def partner_of(path: Path, candidates: Sequence[Path], only_one: bool) -> Path:
    """The labels of a file of images, or the reverse. A lone pair needs no matching names."""
    for candidate in candidates:
        if set_name(candidate) == set_name(path):
            return candidate
    if only_one and len(candidates) == 1:
        return candidates[0]
    raise UsageError(
        f"{path} has no partner beside it. IDX files come in pairs, such as "
        "train-images-idx3-ubyte and train-labels-idx1-ubyte."
    )


def load_idx(images_file: Path, labels_file: Path) -> Samples:
    images, labels = _read_array(images_file), _read_array(labels_file)
    if images.ndim == 2 and (side := math.isqrt(images.shape[1])) ** 2 == images.shape[1]:
        images = images.reshape(len(images), side, side)
    if images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    if images.ndim != 3 or not images.size:
        raise UsageError(f"{images_file} holds no grey images: its shape is {images.shape}.")
    if len(images) != len(labels):
        raise UsageError(
            f"{images_file} holds {len(images):,} images, but {labels_file} {len(labels):,} labels."
        )
    if len(bad := np.flatnonzero(~np.isin(labels, range(10)))):
        raise UsageError(f"{labels_file}, label {bad[0] + 1}: {labels[bad[0]]} is not a digit.")
    pages = eight_bits(images.reshape(len(images), -1)).reshape(images.shape)
    if images_file.name.lower().startswith("emnist"):
        pages = np.ascontiguousarray(pages.transpose(0, 2, 1))  # EMNIST stores them by column.
    names = [f"{images_file.name} #{number}" for number in range(1, len(pages) + 1)]
    source = f"{images_file.resolve().parent.name}/{images_file.name}"
    return Samples(list(pages), list(map(str, labels.astype(int).tolist())), names, source)


def _read_array(path: Path) -> NDArray[Any]:
    data = read_bytes(path)
    start = 4 + 4 * data[3]
    if len(data) < start:
        raise UsageError(f"{path} is cut short in its header.")
    shape, kind = struct.unpack(f">{data[3]}I", data[4:start]), np.dtype(_TYPES[data[2]])
    if (stated := math.prod(shape) * kind.itemsize) != len(data) - start:
        raise UsageError(
            f"{path} states {shape[0]:,} items in {stated:,} bytes, "
            f"but holds {len(data) - start:,} bytes."
        )
    return np.frombuffer(data, kind, offset=start).reshape(shape)
