"""The user or program behind the current request."""

from contextvars import ContextVar
from dataclasses import dataclass

from rca_agent.daemon.interfaces.secret import Role


@dataclass(frozen=True)
class Visitor:
    role: Role | None  # None on the routes that are open to all
    name: str | None = None  # as a trusted proxy gave it
    has_session: bool = False


VISITOR = ContextVar[Visitor]("visitor")
