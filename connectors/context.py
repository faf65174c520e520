"""What is known beside the numbers.

Times are Unix seconds. An entity is written `name`, `namespace/name` or `cluster/namespace/name`.
"""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, order=True)
class Placement:
    """A pod of `entity` ran on `node`."""

    entity: str
    pod: str
    node: str


@dataclass(frozen=True, order=True)
class Change:
    """Something happened to an entity: a `rollout`, `restart`, `oom_kill`, `scaling` or any other kind."""

    time: float
    entity: str
    kind: str
    detail: str = ""


@dataclass(frozen=True, order=True)
class Gap:
    """Data that could not be read, so its absence says nothing about the system."""

    start: float
    end: float
    reason: str
    metrics: tuple[str, ...] = ()  # empty: any metric may be affected


@dataclass(frozen=True)
class Origin:
    """Where a series can be looked at."""

    query: str
    url: str = ""  # base address of the server, without credentials


@dataclass(frozen=True)
class SeriesInfo:
    """What a series is. A field left at None is guessed from the series' name and labels."""

    entity: str | None = None  # of a call, the callee; of a probe, what it looks at
    kind: str | None = None  # such as latency, errors, traffic or cpu
    unit: str | None = None
    harmful: Literal["up", "down", "both"] | None = None
    role: Literal["own", "call", "probe"] | None = None
    caller: str | None = None  # of a call


@dataclass(frozen=True)
class Context:
    calls: tuple[tuple[str, str], ...] = ()  # (caller, callee)
    placement: tuple[Placement, ...] = ()
    changes: tuple[Change, ...] = ()
    gaps: tuple[Gap, ...] = ()
    origins: dict[str, Origin] = field(default_factory=dict)  # by series name
    scope: dict[str, str] = field(default_factory=dict)  # the alert's labels
    past_incidents: tuple[tuple[float, float], ...] = ()  # (start, end), kept out of baseline and learning
    series: dict[str, SeriesInfo] = field(default_factory=dict)  # by series name
