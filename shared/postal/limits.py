"""The largest plan, directory or list of labels that is read. Each is far above any real one."""

from pathlib import Path

from postsort.shared.errors import UsageError

MAX_TABLE_BYTES = 128 << 20
"""Unpacked. GeoNames' file for the United States takes 3 MiB."""
MAX_ROWS = 2_000_000
MAX_CELLS = 12_000_000
"""A cell takes about 60 bytes of memory while its file is read."""
MAX_PLAN_ENTRIES = 500_000
"""A plan that named every possible ZIP code would have 100,000."""


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise _too_large(path, f"{MAX_TABLE_BYTES >> 20} MiB, unpacked")


def check_extent(path: Path, rows: int, cells: int) -> None:
    """Empty rows and cells count too."""
    if rows > MAX_ROWS:
        raise _too_large(path, f"{MAX_ROWS:,} rows")
    if cells > MAX_CELLS:
        raise _too_large(path, f"{MAX_CELLS:,} cells")


def check_plan_entries(path: Path, count: int) -> None:
    if count > MAX_PLAN_ENTRIES:
        raise UsageError(
            f"{path} is past the limit of {MAX_PLAN_ENTRIES:,} entries. Join codes into ranges."
        )


def _too_large(path: Path, limit: str) -> UsageError:
    return UsageError(f"{path} is past the limit of {limit}. Keep only what the job needs.")
