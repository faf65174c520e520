"""What is particular to each kind of signal."""

from dataclasses import dataclass
from typing import Literal

from rca_agent.window.series import Series

LATENCY, ERRORS, TRAFFIC, DOWN, UNKNOWN = "latency", "errors", "traffic", "down", "unknown"
VANISHED, APPEARED, FEWER = "vanished", "appeared", "fewer"  # of an entity, and of its replicas

Part = Literal["symptom", "outage", "load", "resource", "other"]


@dataclass(frozen=True)
class Kind:
    part: Part  # that it plays in the mechanisms
    strain: bool = False  # its rise is a fault in itself, and seldom another's symptom
    also: tuple[str, ...] = ()  # kinds of series that are the same signal
    exact: tuple[str, ...] = ()  # those that live next to a ceiling, where a tenth of a percent matters


# The most telling first: a suspect's evidence is headed by the first kind that is strong.
KINDS = {
    DOWN: Kind("outage", also=("alive", "restarts", VANISHED), exact=("alive", VANISHED)),
    FEWER: Kind("load"),
    TRAFFIC: Kind("load"),
    "cpu": Kind("resource", strain=True),
    "memory": Kind("resource", strain=True),
    "saturation": Kind("resource"),
    "disk": Kind("resource"),
    ERRORS: Kind("symptom", also=("success",), exact=("success",)),
    LATENCY: Kind("symptom"),
    UNKNOWN: Kind("other", also=("setting",)),
    "network": Kind("resource"),
    "kernel": Kind("resource"),
    APPEARED: Kind("other"),
}
NAMES = tuple(KINDS)
STRAINS = tuple(name for name, kind in KINDS.items() if kind.strain)
_ROLES = {alias: name for name, kind in KINDS.items() for alias in (name, *kind.also)}
_EXACT = {alias for kind in KINDS.values() for alias in kind.exact}
_EXACT_MOVE = 0.001


def role(series: Series) -> str:
    return _ROLES[series.kind]


def playing(*parts: Part) -> tuple[str, ...]:
    return tuple(name for name, kind in KINDS.items() if kind.part in parts)


def least_move(series: Series, usual: float) -> float:
    """The share of its level that is no move, however steady it was."""
    return _EXACT_MOVE if series.kind in _EXACT else usual
