"""An alert, as the server that evaluated it remembers it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Firing:
    """One unbroken stretch in which an alert's condition held, and in which it fired or still may."""

    labels: dict[str, str]
    start: float  # the first row at which it was pending or firing
    end: float  # the last


@dataclass(frozen=True)
class FiringAlert:
    labels: dict[str, str]
    active_since: float | None = None  # Unix seconds at which the condition began to hold, before `for`
