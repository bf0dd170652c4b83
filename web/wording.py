"""Words that the page and the terminal share."""

import re
from pathlib import PurePath

from postsort.shared.store.jobs.records import Job

_REASONS = {
    "low_margin": "Close call",
    "not_a_digit": "Not digits",
    "blank": "Blank page",
    "crowded": "Crowded page",
    "no_address": "No address found",
    "no_code": "No code found",
    "conflict": "Conflict",
    "struck_out": "Crossed out",
    "side_unreadable": "One side is missing",
}
_ADVICE = {
    "blank": "If you see a code, key it. Otherwise press X, or B for all blank pages.",
    "crowded": "Find the destination's code among the rest, and key it.",
    "no_address": "Key the destination's code, never the sender's. Without one it is unreadable.",
    "no_code": "Key the destination's code if you see one. Without one it is unreadable.",
    "struck_out": "Key the code that was written in its place, if there is one.",
    "side_unreadable": "Key the destination's code if it is on this side, and never the sender's.",
}
"""These stand in for the row's detail."""
_NEXT_STEPS = {
    "conflict": "Key the code where the piece should go.",
    "not_a_digit": "Key the code, or press X if there is none.",
    "not_in_directory": "Key the right code, or press I if this one is right.",
    "upside_down": "R turns it.",
    "wrong_length": "Key the whole code, or press X.",
}
"""These follow the row's detail, which alone says what is in doubt."""
_FOR_THE_OPERATOR = re.compile(r"(?<![\w-])--[a-z]|`|POSTSORT_")
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def job_title(job: Job) -> str:
    return job.name or PurePath(job.path).name or job.path


def reason_title(reason: str | None) -> str:
    return _REASONS.get(reason or "") or (reason or "audit").replace("_", " ").capitalize()


def keyer_detail(reason: str | None, detail: str | None) -> str:
    """What a keyer can do about a reason. The row's own detail is written for the operator."""
    if reason in _ADVICE:
        return _ADVICE[reason]
    sentences = re.split(r"(?<=\.)\s+", detail or "")
    facts = " ".join(one for one in sentences if not _FOR_THE_OPERATOR.search(one))
    if step := _NEXT_STEPS.get(reason or ""):
        return f"{facts.rstrip('.')}. {step}" if facts else step
    return facts or "Key the code that you see."


def duration(seconds: float) -> str:
    """In its two largest units, such as `3 h 20 min`."""
    parts: list[str] = []
    for unit, size in _UNITS:
        count, seconds = divmod(max(seconds, 0), size)
        if count or parts:
            parts.append(f"{count:.0f} {unit}" if count else "")
    return " ".join(parts[:2]).strip() or "under a minute"
