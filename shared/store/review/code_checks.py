"""Check a keyed code against its job's lengths, directory and plan, and find its bin."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa

from postsort.shared.errors import UsageError
from postsort.shared.postal.directory import Directory
from postsort.shared.postal.plan import Plan, default_bin
from postsort.shared.reading.rules import DEFAULT_LENGTHS, LONGEST_CODE
from postsort.shared.store.jobs.records import Job, load_job
from postsort.shared.store.review.review_queue import Piece

Key = TypeVar("Key")
Value = TypeVar("Value")

_WIDEST_CHARACTER = 1.5
_MOST_KEPT = 32


def parse_code(text: str) -> str:
    """The digits of a code as a person writes it, such as 12345-6789."""
    code = re.sub(r"[\s-]", "", text)
    if not re.fullmatch(rf"[0-9]{{1,{LONGEST_CODE}}}", code):
        raise UsageError(f"A code is 1 to {LONGEST_CODE} digits, not {text!r}.")
    return code


@dataclass(frozen=True)
class CheckedCode:
    code: str
    bin: str | None
    """None when the plan lacks the code."""
    place: str | None
    problems: tuple[str, ...]
    """Why the code is doubted, as sentences. A keyer can insist on it all the same."""


@dataclass(frozen=True)
class CodeCheck:
    """What a code for one piece is checked against."""

    job: Job
    lengths: tuple[int, ...]
    directory: Directory | None
    plan: Plan | None

    def __call__(self, code: str) -> CheckedCode:
        problems = []
        bin_name = default_bin(code) if self.plan is None else self.plan.bin_for(code)
        if len(code) not in self.lengths:
            problems.append(f"This job takes {self.job.recipe.rules.describe_lengths()}.")
        else:
            if self.directory is not None and code not in self.directory:
                problems.append(f"{code} is not in the directory.")
            if bin_name is None:
                problems.append(f"The plan has no bin for {code}.")
        place = None if self.directory is None else self.directory.place(code)
        return CheckedCode(code, bin_name, place, tuple(problems))


class CodeChecks:
    """Makes each piece's check. Plans and directories never change, so it keeps the latest."""

    def __init__(self) -> None:
        self._plans: dict[str | None, Plan | None] = {}
        self._directories: dict[str | None, Directory | None] = {}
        self._jobs: dict[int, Job] = {}

    def of(self, connection: sa.Connection, piece: Piece) -> CodeCheck:
        job = _kept(self._jobs, piece.job_id, lambda: load_job(connection, piece.job_id))
        recipe = job.recipe
        return CodeCheck(
            job,
            recipe.rules.lengths or _default_lengths(piece),
            _kept(self._directories, recipe.directory, lambda: recipe.load_directory(connection)),
            _kept(self._plans, recipe.plan, lambda: recipe.load_plan(connection)),
        )


def _kept(kept: dict[Key, Value], key: Key, load: Callable[[], Value]) -> Value:
    try:
        return kept[key]
    except KeyError:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        return kept.setdefault(key, load())


def _default_lengths(piece: Piece) -> tuple[int, ...]:
    """On anything wider than one character, one digit is a slip of the hand."""
    if piece.image_size:
        width, height = piece.image_size
        one_character = width <= _WIDEST_CHARACTER * height
    else:
        one_character = len(piece.guess or "") == 1
    return (1, *DEFAULT_LENGTHS) if one_character else DEFAULT_LENGTHS
