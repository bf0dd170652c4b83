"""Catch codes whose leading zeros a spreadsheet dropped, by their length."""

from collections.abc import Collection

from postsort.shared.reading.rules import DEFAULT_LENGTHS

ZIP_DIGITS = 5
ZIP_PLUS_4_DIGITS = 9

KEEP_ZEROS = "Format the column as text, put the zeros back and save it again"


def listed_lengths(lengths: Collection[int] | None) -> frozenset[int]:
    """The lengths of code that a list may hold for a job: a ZIP and its ZIP+4 go together."""
    allowed = frozenset(lengths or DEFAULT_LENGTHS)
    pair = frozenset((ZIP_DIGITS, ZIP_PLUS_4_DIGITS))
    return allowed | pair if allowed & pair else allowed


def wrong_length(code: str, lengths: Collection[int] | None) -> str:
    """In words, what is wrong with a code of another length than the job's."""
    allowed = sorted(lengths or DEFAULT_LENGTHS)
    problem = (
        f"{code} has {len(code)} digit{'s' * (len(code) > 1)}, "
        f"but codes here have {' or '.join(map(str, allowed))} (see --digits)."
    )
    longer = [length for length in listed_lengths(lengths) if length > len(code)]
    if not longer:
        return problem
    return (
        f"{problem} Did a spreadsheet drop the leading zeros of {code.zfill(min(longer))}? "
        f"{KEEP_ZEROS}."
    )


def is_same_code(one: str, other: str) -> bool:
    """A ZIP+4 and its first five digits lead to the same place."""
    shorter, longer = sorted((one, other), key=len)
    is_zip_pair = (len(shorter), len(longer)) == (ZIP_DIGITS, ZIP_PLUS_4_DIGITS)
    return one == other or (is_zip_pair and longer.startswith(shorter))
