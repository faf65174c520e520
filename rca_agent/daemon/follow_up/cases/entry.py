"""A case as the list shows it. It has its own module, so that the command line imports no heavy library."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Entry:
    id: str  # usually that of its incident
    at: datetime
    target: str | None
    cause: str | None  # None once the confirmation has been withdrawn
    bytes: int
    kind: str | None = None  # of fault
