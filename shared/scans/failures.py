"""Why no image could be had from a file."""

from typing import Literal

from postsort.shared.errors import PostsortError

Failure = Literal["undecodable", "unsupported", "too_large", "unreadable_file"]


class ScanError(PostsortError):
    """A file or page that gives no image. Trying the same bytes again would not help."""

    def __init__(self, reason: Failure, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason: Failure = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


def damaged(what: str, cause: object) -> ScanError:
    """The error for an image in a supported format that does not decode."""
    return ScanError("undecodable", f"the {what} is damaged: {cause}")


def cut_short(what: str) -> ScanError:
    """The error for an image whose end is missing."""
    return ScanError("undecodable", f"the {what} is cut short")


def archive() -> ScanError:
    """The error for a zip or the like, which may hold many scans."""
    return ScanError("unsupported", "the file is an archive; unpack it, and submit the scans in it")


def animated(format_name: str) -> ScanError:
    """The error for an animation: to read one frame would lose the others."""
    return ScanError(
        "unsupported", f"the {format_name} is an animation; save many pages as TIFF or PDF"
    )
