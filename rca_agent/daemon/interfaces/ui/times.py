"""Parses a time that a user typed, or that an alert's template put into a link."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from connectors.errors import InputError
from rca_agent.daemon.incident import utc


def read_time(text: str) -> datetime | None:
    """ISO 8601, in UTC unless it says otherwise, or Unix seconds."""
    if not text:
        return None
    # In an address, a plus that was not escaped arrives as a space. Go's templates add the zone's name.
    iso = re.sub(r"(:\d\d(?:\.\d+)?) +([-+]?)(\d\d:?\d\d)(?: \w+)?$", _offset, text.strip()[:100])
    with suppress(ValueError, OverflowError, OSError):
        moment = utc(float(iso)) if iso.replace(".", "").isdecimal() else datetime.fromisoformat(iso)
        if moment.year > 1970:
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise InputError(f"{text[:40]!r} is not a time. Write it as 2026-01-31T03:15, in UTC.")


def _offset(found: re.Match[str]) -> str:
    return f"{found[1]}{found[2] or '+'}{found[3]}"
