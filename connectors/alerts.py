"""Alerts, as the server that evaluates their rules records them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Firing:
    """An unbroken period in which an alert's condition held, and in which it fired or may still fire."""

    labels: dict[str, str]
    start: float  # time of the first row at which it was pending or firing
    end: float  # time of the last such row


@dataclass(frozen=True)
class FiringAlert:
    labels: dict[str, str]
    active_since: float | None = None  # Unix seconds at which the condition began to hold, before `for`
