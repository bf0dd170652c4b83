"""What the caller wants of a data set, and which of its parts that is."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from postsort.shared.reading.rules import DEFAULT_LENGTHS

Split = Literal["train", "test"]

_NAMES = {
    "train": re.compile(r"(?<![a-z])(train|learn)"),
    "test": re.compile(r"(?<![a-z])(test|t10k)"),
    "validation": re.compile(r"(?<![a-z])(val|valid|validation|dev)(?![a-z])"),
}
_PREFERENCES = {"train": ("train",), "test": ("test", "validation")}


@dataclass(frozen=True)
class Wanted:
    split: Split
    lengths: Collection[int] | None
    """The lengths that the user says labels have."""
    say: Callable[[str], None]
    """Told of each thing that is left out."""

    def choose(self, parts: list[Path]) -> list[Path]:
        """Of parts that hold both a training and a test split, only the one that is wanted."""
        splits = {part: split_of(part) for part in parts}
        if len(set(splits.values()) - {None}) < 2:
            return parts
        for split in _PREFERENCES[self.split]:
            if chosen := [part for part in parts if splits[part] == split]:
                others = [part for part in parts if part not in chosen]
                word = "training" if split == "train" else split
                self.say(f"Using only the {word} split, {_list(chosen)}; not {_list(others)}.")
                return chosen
        return parts

    def strays(self, labels: Sequence[str]) -> Iterator[tuple[int, str]]:
        """The index and fault of each 10 or 77 among single digits: a slip, not a code."""
        lengths = Counter(map(len, labels))
        if 2 * lengths[1] <= len(labels):
            return
        remedy = f"If the labels are right, add --digits {','.join(map(str, sorted(lengths)))}."
        for index, label in enumerate(labels):
            if len(label) not in (1, *(self.lengths or DEFAULT_LENGTHS)):
                yield index, f"the label {label} is not one digit, as most here are. {remedy}"


def split_of(part: Path) -> str | None:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", part.name).lower()
    return next((split for split, pattern in _NAMES.items() if pattern.search(name)), None)


def _list(parts: list[Path]) -> str:
    return ", ".join(part.name for part in parts)
