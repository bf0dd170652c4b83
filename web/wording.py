"""Words that the page and the terminal share."""

from pathlib import PurePath

from postsort.shared.store.jobs.records import Job

_REASONS = {
    "low_margin": "Close call",
    "not_a_digit": "Not digits",
    "blank": "Blank page",
    "crowded": "Crowded page",
}
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def job_title(job: Job) -> str:
    return job.name or PurePath(job.path).name or job.path


def reason_title(reason: str | None) -> str:
    return _REASONS.get(reason or "") or (reason or "audit").replace("_", " ").capitalize()


def duration(seconds: float) -> str:
    """In its two largest units, such as `3 h 20 min`."""
    parts: list[str] = []
    for unit, size in _UNITS:
        count, seconds = divmod(max(seconds, 0), size)
        if count or parts:
            parts.append(f"{count:.0f} {unit}" if count else "")
    return " ".join(parts[:2]).strip() or "under a minute"
