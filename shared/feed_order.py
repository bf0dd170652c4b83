"""Feed order, the order in which the letters lie, and the trays that they lie in.

It is by path, a folder at a time, with runs of digits compared as numbers, and then by page.
Sources are stored names, as `stored_name` gives them.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

TOP_TRAY = "."
"""The tray of the one-page files that lie in the job's folder itself."""

_DIGITS = re.compile(r"([0-9]+)")
_SPECIAL = re.compile(r"\\x([0-9a-f]{2})|[\x01\x02]")
_END_OF_NAME = "\x01"
_INDEXED_CHARACTERS = 640
"""Postgres indexes no entry past 2,700 bytes, and a character may take four."""
_RAW_BYTES = 0x10FF00
"""Bytes that are not UTF-8 take the last code points, so they come after all text."""


def feed_order(source: str, page: int = 1) -> tuple[str, str, int]:
    """The sort key of a piece. Of scan01 and scan1, which have one `feed_key`, scan01 is first."""
    return feed_key(source), source, page


def feed_key(source: str) -> str:
    """Text whose order, character by character or in UTF-8 bytes, is feed order."""
    return feed_keys([source])[0]


def feed_keys(sources: Iterable[str]) -> list[str]:
    """`feed_key` of each source. All names are searched in one go, which is twice as fast."""
    paths = [source.rpartition("/") for source in sources]
    names = _sortable("\0".join([path[2] for path in paths])).split("\0")
    return [_folder_key(path[0]) + name for path, name in zip(paths, names, strict=False)]


def queue_key(source: str, page: int) -> str:
    """`feed_order` as one text, short enough for an index."""
    file = f"{feed_key(source)}{_END_OF_NAME}{source.rpartition('/')[2]}"
    return f"{file[:_INDEXED_CHARACTERS]}{_END_OF_NAME}{_sortable_number(str(page))}"


def tray_of(source: str, many_pages: bool) -> str:
    """A file is a tray if it has `many_pages`: a piece past page 1. Otherwise its folder is."""
    return source if many_pages else source.rpartition("/")[0] or TOP_TRAY


@lru_cache(maxsize=256)
def _folder_key(folder: str) -> str:
    """The digits follow as they are written, so that the files of 01/ and 1/ do not mix."""
    return "".join(
        f"{_sortable(name)}{_END_OF_NAME}{' '.join(_DIGITS.findall(name))}{_END_OF_NAME}"
        for name in folder.split("/")
        if name
    )


def _sortable(text: str) -> str:
    if "\\" in text or "\x01" in text or "\x02" in text:
        text = _SPECIAL.sub(_sortable_character, text)
    parts = _DIGITS.split(text)
    parts[1::2] = map(_sortable_number, parts[1::2])
    return "".join(parts)


def _sortable_character(match: re.Match[str]) -> str:
    r"""The digits of an escape such as \x80 are no number, and nothing sorts below a name's end."""
    if match[1] is None:
        return f"\x02{match[0]}"
    return "\\" if match[1] == "5c" else chr(_RAW_BYTES + int(match[1], 16))


def _sortable_number(digits: str) -> str:
    """The number after its length, so that a longer one is later: 7 is 17, and 0012 is 212."""
    number = digits.lstrip("0")
    if len(number) < 9:
        return "012345678"[len(number)] + number
    return f"9{_sortable_number(str(len(number)))}{number}"
