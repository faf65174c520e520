"""A kept case as the list shows it. The command line imports this, so it needs no heavy library."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Entry:
    id: str  # as a rule, that of its incident
    at: datetime
    target: str | None
    cause: str | None  # None once the confirmation has been taken back
    bytes: int
    kind: str | None = None  # of fault
