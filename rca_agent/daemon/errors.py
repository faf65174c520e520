"""Errors that have an HTTP status of their own."""

from connectors.errors import InputError, RcaError


class NotFound(InputError):
    """404: there is no such incident, revision or graph."""


class Overloaded(RcaError):
    """503: nothing was changed, and the same request may succeed later."""


def status_code(error: RcaError) -> int:
    """Alertmanager retries a 5xx at once, and nothing else."""
    return 404 if isinstance(error, NotFound) else 400 if isinstance(error, InputError) else 503
