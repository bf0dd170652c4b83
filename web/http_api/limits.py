"""Where the API is, and the most that a client may ask of it."""

from postsort.shared.scans.limits import MEBIBYTE

PREFIX = "/api/v1"

LARGEST_UPLOAD_BYTES = 64 * MEBIBYTE
"""The whole body of one upload."""
LARGE_UPLOAD_BYTES = 4 * MEBIBYTE
MOST_LARGE_UPLOADS = 2
"""The large uploads that are in memory at once. The others wait their turn on disk."""
MOST_FILES = 1000
LONGEST_JOB_NAME = 200
LONGEST_WAIT_SECONDS = 300
MOST_WAITING = 32
"""The requests that may wait for their rows at once. Any more get their answer without waiting."""
USUAL_PAGE_ROWS = 1000
MOST_PAGE_ROWS = 5000
MOST_FILTER_VALUES = 100


def is_api(path: str) -> bool:
    return path == PREFIX or path.startswith(f"{PREFIX}/")


def is_upload(method: str, path: str) -> bool:
    return method == "POST" and is_api(path) and path.endswith("/scans")
