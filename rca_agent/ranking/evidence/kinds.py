"""The part that each kind of signal plays in an incident."""

from rca_agent.window.series import Series

LATENCY, ERRORS, TRAFFIC, DOWN, UNKNOWN = "latency", "errors", "traffic", "down", "unknown"
VANISHED, APPEARED = "vanished", "appeared"
SYMPTOMS = (LATENCY, ERRORS)  # what callers feel
RESOURCES = ("cpu", "memory", "disk", "network", "saturation", "kernel")  # what traffic uses up
BACKLOG = ("memory", "saturation")  # what waiting requests fill

_SAME_ROLE = {"success": ERRORS, "alive": DOWN, "restarts": DOWN, VANISHED: DOWN}
# These move in bursts in healthy systems too, and in every victim of a fault.
_INCIDENTAL = frozenset({TRAFFIC, UNKNOWN, APPEARED, "network", "disk", "saturation", "kernel"})
INCIDENTAL_WEIGHT = 0.5
DOWN_WEIGHT = 1.5  # nothing is worse, though a 0/1 series cannot show how bad it is


def role(series: Series) -> str:
    return _SAME_ROLE.get(series.kind, series.kind)


def weight(kind: str) -> float:
    return DOWN_WEIGHT if kind == DOWN else INCIDENTAL_WEIGHT if kind in _INCIDENTAL else 1.0
