"""The errors that users are meant to read. Each message names the cause and the remedy."""


class RcaError(Exception):
    """Base of the errors that end in one message instead of a traceback."""

    exit_code = 1


class InputError(RcaError, ValueError):
    """A file, setting, name or request is wrong; trying again unchanged cannot help."""

    exit_code = 2


class SourceError(RcaError):
    """A server is unreachable or answers wrongly; trying again later may help."""
