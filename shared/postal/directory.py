"""The directory: the codes that exist, and the place that each names."""

import json
from collections.abc import Collection, KeysView, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Self

from postsort.shared.errors import PostsortError
from postsort.shared.postal.lengths import ZIP_DIGITS, ZIP_PLUS_4_DIGITS

# Workers get the directory from the database, and need not load what reads spreadsheets.
lazy from postsort.shared.postal.directory_files import read_places

_FORMAT = 1


class Directory:
    """A ZIP+4 is listed, and looked up, by its first five digits."""

    def __init__(self, places: Mapping[str, str]) -> None:
        self._places: dict[str, str] = {}
        for code, place in places.items():
            self._places.setdefault(listed_as(code), place)

    @classmethod
    def load(cls, path: str | Path, lengths: Collection[int] | None = None) -> Self:
        """Read a list for a job whose codes have `lengths` (`Rules.lengths`), or say its fault."""
        return cls(read_places(Path(path), lengths))

    def to_bytes(self) -> bytes:
        """The same bytes for the same codes and places, however their file was laid out."""
        stored = {"format": _FORMAT, "places": self._places}
        return json.dumps(stored, sort_keys=True, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        stored = json.loads(data)
        if stored["format"] > _FORMAT:
            raise PostsortError(
                "The job's directory was stored by a newer postsort. Upgrade this one."
            )
        return cls(stored["places"])

    @property
    def codes(self) -> KeysView[str]:
        return self._places.keys()

    @property
    def places(self) -> Mapping[str, str]:
        """The name of each code's place, which is empty where the list gave none."""
        return MappingProxyType(self._places)

    def __contains__(self, code: str) -> bool:
        return listed_as(code) in self._places

    def place(self, code: str) -> str | None:
        """Such as "Holtsville, NY"; None where the code is not listed or has no name."""
        return self._places.get(listed_as(code)) or None


def listed_as(code: str) -> str:
    return code[:ZIP_DIGITS] if len(code) == ZIP_PLUS_4_DIGITS else code
