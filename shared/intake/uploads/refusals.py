"""Why an upload is not taken. Nothing of a refused upload is stored."""

from postsort.shared.errors import UsageError


class FolderJob(UsageError):
    """The name belongs to a job that reads a folder."""


class JobCancelled(UsageError):
    """The job takes and sorts nothing until it is resumed."""

    def __init__(self, name: str) -> None:
        super().__init__(f"The job {name!r} was cancelled. Resume it, or send to another job.")


class OptionsDiffer(UsageError):
    """The job has other reading options, from its first request or from a `redo`."""


class OptionsUnusable(UsageError):
    """Nothing can be read with these options, or with their plan or directory."""


class TooManyBytes(UsageError):
    """The pages of the files, cut apart, take more room than an upload may."""
