"""Labelled pages: what training and evaluation take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.decode import decode_red
from postsort.shared.training.datasets.encoded_pages import EncodedPages


@dataclass(frozen=True, eq=False)
class Samples:
    pages: Sequence[Grey]
    """2-D images, in either polarity."""
    labels: Sequence[str]
    """A digit or a whole code for each page."""
    names: Sequence[str]
    source: str
    """Where the pages came from, as a model file will tell it."""

    def __len__(self) -> int:
        return len(self.labels)

    def red(self, index: int) -> Grey | None:
        """The red channel of a page that came from a file in colour."""
        return decode_red(self.pages.files[index]) if isinstance(self.pages, EncodedPages) else None

    def take(self, indices: Iterable[int]) -> Self:
        chosen = list(indices)
        return type(self)(
            EncodedPages([self.pages.files[index] for index in chosen])
            if isinstance(self.pages, EncodedPages)
            else [self.pages[index] for index in chosen],
            [self.labels[index] for index in chosen],
            [self.names[index] for index in chosen],
            self.source,
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        encoded = [part.pages for part in parts if isinstance(part.pages, EncodedPages)]
        return cls(
            EncodedPages([file for pages in encoded for file in pages.files])
            if len(encoded) == len(parts)
            else [page for part in parts for page in part.pages],
            [label for part in parts for label in part.labels],
            [name for part in parts for name in part.names],
            "; ".join(dict.fromkeys(part.source for part in parts)),
        )

    def held_out(self, share: float, seed: int = 0) -> NDArray[np.bool_]:
        """Mark a random `share` of each class: of each digit, and of the codes of each length."""
        rng = np.random.default_rng(seed)
        classes = np.array(
            [label if len(label) == 1 else f"x{len(label)}" for label in self.labels]
        )
        held = np.zeros(len(self), bool)
        for name in np.unique(classes):
            members = rng.permutation(np.flatnonzero(classes == name))
            held[members[: min(round(share * len(members)), len(members) - 1)]] = True
        return held

    def split(self, share: float, seed: int = 0) -> tuple[Self, Self]:
        """The samples to fit, and the `share` of each class that is kept back."""
        held = self.held_out(share, seed)
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held))
