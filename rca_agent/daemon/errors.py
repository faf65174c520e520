"""Errors that have an HTTP status of their own."""

from connectors.errors import InputError, RcaError


class NotFound(InputError):
    """404: there is no such incident, revision or graph."""


class Overloaded(RcaError):
    """503: nothing was changed, and the same request may succeed later."""
