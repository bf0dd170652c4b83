"""Errors that a user can act on. Each carries the exit status that the command ends with."""


class PostsortError(Exception):
    """The work could not be finished. The message names the cause and the fix."""

    exit_status = 1


class UsageError(PostsortError):
    """An option, or a file that an option names, is wrong."""

    exit_status = 2
