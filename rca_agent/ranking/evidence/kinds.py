"""The kinds of signal that the model knows, and the part that each plays."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from rca_agent.ranking.parameters import Parameters
from rca_agent.window.series import Series
from rca_agent.window.vocabulary import signs_of

LATENCY, ERRORS, TRAFFIC, DOWN, UNKNOWN = "latency", "errors", "traffic", "down", "unknown"
VANISHED, APPEARED, FEWER = EVENTS = "vanished", "appeared", "fewer"  # of an entity, and of its replicas
ASKED, AT_CEILING = "asked", "at_ceiling"  # inferred for metrics of unknown kind
UNREADY, CERTIFICATE, LOCK, LOSS = "unready", "certificate", "lock", "loss"
BACKLOG, MISSES = "backlog", "misses"
CALLING = "calling"  # more calls for each of its own requests

Part = Literal["symptom", "outage", "load", "resource", "other"]


@dataclass(frozen=True)
class Kind:
    part: Part  # its part in the mechanisms
    strain: bool = False  # its rise is a fault in itself, and seldom another's symptom
    also: tuple[str, ...] = ()  # kinds of series that are the same signal
    among: tuple[str, ...] = ()  # kinds of series that are this signal if the words of their name say so
    exact: tuple[str, ...] = ()  # kinds of series that stay near a ceiling, where 0.1% matters
    coarse: bool = False  # a change of a percent or two is noise, even in the target


SUCCESSES = ("success", AT_CEILING)
SECONDS = {"seconds": 1.0, "milliseconds": 1e-3}  # in one of each unit of time
WHOLE = {"ratio": 1.0, "percent": 100.0}  # in each unit of a share


# The most specific first: a suspect's evidence starts with the first kind that is strong.
KINDS = {
    CERTIFICATE: Kind("outage", among=("alive", UNKNOWN)),
    DOWN: Kind("outage", also=("alive", "restarts", VANISHED), exact=("alive", VANISHED)),
    FEWER: Kind("load"),
    CALLING: Kind("load", among=(UNKNOWN, TRAFFIC)),
    TRAFFIC: Kind("load", coarse=True),
    "cpu": Kind("resource", strain=True, coarse=True),
    "memory": Kind("resource", strain=True, coarse=True),
    LOCK: Kind("resource", among=("saturation", ERRORS, LATENCY)),
    LOSS: Kind("resource", among=("saturation", "network")),
    MISSES: Kind("resource", among=(UNKNOWN, TRAFFIC, ERRORS, "saturation", "memory")),
    "saturation": Kind("resource"),
    "disk": Kind("resource"),
    UNREADY: Kind("outage", among=("alive", "restarts")),
    BACKLOG: Kind("resource", among=("saturation", UNKNOWN, ASKED, TRAFFIC)),
    ERRORS: Kind("symptom", also=SUCCESSES, exact=SUCCESSES),
    LATENCY: Kind("symptom", also=(ASKED,), coarse=True),
    UNKNOWN: Kind("other", also=("setting",)),
    "network": Kind("resource", coarse=True),
    "kernel": Kind("resource"),
    APPEARED: Kind("other"),
}
NAMES = tuple(KINDS)
STRAINS = tuple(name for name, kind in KINDS.items() if kind.strain)
_ROLES = {alias: name for name, kind in KINDS.items() for alias in (name, *kind.also)}
_EXACT = {alias for kind in KINDS.values() for alias in kind.exact}


def role(series: Series) -> str:
    """Return the kind of signal, a key of `KINDS`, that a series counts as."""
    return _role(series.kind, series.metric)


@lru_cache(maxsize=4096)
def _role(kind: str, metric: str) -> str:
    return next((sign for sign in signs_of(metric) if kind in KINDS[sign].among), _ROLES[kind])


def stated(series: Series) -> str:
    """Return the kind that a report shows for a series."""
    return UNKNOWN if series.kind in (ASKED, AT_CEILING) else series.kind


def with_part(*parts: Part) -> tuple[str, ...]:
    """Return the kinds that play any of these parts."""
    return tuple(name for name, kind in KINDS.items() if kind.part in parts)


def noise_floor(series: Series, p: Parameters, asked: bool = False) -> float:
    """Return the noise floor of a series, as a share of its level.

    A target (`asked`) gets a lower floor, since it may be a disk's last free space.
    """
    if asked and (series.kind == ASKED or not KINDS[role(series)].coarse):
        return p.target_noise_floor
    return p.exact_noise_floor if series.kind in _EXACT else p.noise_floor
