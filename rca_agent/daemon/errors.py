"""The daemon's own errors, and the HTTP status of each error."""

from connectors.errors import InputError, RcaError


class NotFound(InputError):
    """404: there is no such incident, revision or graph."""


class Conflict(InputError):
    """409: someone else has changed it meanwhile."""


class Overloaded(RcaError):
    """503: nothing was changed, and the same request may succeed later."""


class Crashed(RcaError):
    """503: a worker's process ended in the middle of a call."""


def status_code(error: RcaError) -> int:
    """Errors that may pass get 503, since Alertmanager retries only after a 5xx."""
    statuses = {NotFound: 404, Conflict: 409, InputError: 400}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 503)
