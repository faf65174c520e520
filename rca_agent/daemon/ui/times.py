"""A time as a person or an alert's template writes it."""

from contextlib import suppress
from datetime import UTC, datetime

from connectors.errors import InputError
from rca_agent.daemon.incident import utc


def read_time(text: str) -> datetime | None:
    """ISO 8601, in UTC unless it says otherwise, or Unix seconds."""
    if not text:
        return None
    with suppress(ValueError, OverflowError, OSError):
        moment = utc(float(text)) if text.replace(".", "").isdecimal() else datetime.fromisoformat(text)
        if moment.year > 1970:
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise InputError(f"{text[:40]!r} is not a time. Write it as 2026-01-31T03:15, in UTC.")
