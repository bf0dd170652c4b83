"""Check a keyed code against its job's lengths, directory and plan, and find its bin."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from postsort.shared.errors import UsageError
from postsort.shared.postal.directory import Directory
from postsort.shared.postal.plan import Plan, default_bin
from postsort.shared.reading.rules import LONGEST_CODE, Rules
from postsort.shared.store.jobs.records import Job, load_directory, load_job, load_plan
from postsort.shared.store.review.review_queue import Piece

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

    def of(self, connection: sa.Connection, piece: Piece) -> CodeCheck:
        job = load_job(connection, piece.job_id)  # Not kept, since `redo` changes a job.
        recipe = job.recipe
        return CodeCheck(
            job,
            _lengths(piece, recipe.rules),
            _kept(self._directories, recipe.directory, lambda: load_directory(connection, recipe)),
            _kept(self._plans, recipe.plan, lambda: load_plan(connection, recipe)),
        )


def _kept[Key, Value](kept: dict[Key, Value], key: Key, load: Callable[[], Value]) -> Value:
    try:
        return kept[key]
    except KeyError:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        return kept.setdefault(key, load())


def _lengths(piece: Piece, rules: Rules) -> tuple[int, ...]:
    """On anything but a crop of one character, one digit is a slip of the hand."""
    never_queued = piece.one_character is None
    one_character = len(piece.guess or "") == 1 if never_queued else piece.one_character
    return (1, *rules.code_lengths) if one_character and not rules.lengths else rules.code_lengths
