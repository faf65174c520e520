"""The one graph type that every method returns."""

from dataclasses import dataclass, field, replace

from rca_agent.discovery.dependency import Dependency, DependencyMap, Memory, Pair


@dataclass(frozen=True)
class Edge:
    """`cause` and `effect` are the same series where it depends on its own past."""

    cause: str
    effect: str
    lag: int = 0  # in rows
    weight: float = 0.0  # in standard deviations
    directed: bool = True  # an undirected edge is listed once
    support: float | None = None  # share of bootstrap samples that have it
    marks: tuple[str, ...] = ()  # assumptions that it fails, in words


@dataclass(frozen=True)
class SeriesCheck:
    """Whether one series meets the assumptions."""

    series: str
    shapiro_w: float  # of its residual: 1 is Gaussian, which hides directions
    shapiro_p: float
    dickey_fuller: float  # of the series as given: the more negative, the more surely stationary
    stationary: bool


@dataclass(frozen=True)
class PairCheck:
    """How two series depend on each other."""

    first: str
    second: str
    hsic: float  # between their residuals, from 0 to 1: more than 0 hints at a hidden common cause
    hsic_p: float
    partial_correlation: float  # at the same time, given the other series and the past


@dataclass(frozen=True)
class Graph:
    method: str
    series: tuple[str, ...]
    edges: tuple[Edge, ...]
    rows: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)  # series -> why it was left out
    duplicates: dict[str, str] = field(default_factory=dict)  # series -> the one that stands for it
    spread: dict[str, float] = field(default_factory=dict)  # one standard deviation, in the series' own unit
    noise: dict[str, float] = field(default_factory=dict)  # mean size of its residual, in its own unit
    settings: str = ""  # what it was learned with, as JSON
    updates: int = 0  # times that only its changed parts were learned again
    series_checks: tuple[SeriesCheck, ...] = ()
    pair_checks: tuple[PairCheck, ...] = ()
    # The fields of a `DependencyMap`:
    dependencies: tuple[Dependency, ...] = ()
    possible: tuple[Dependency, ...] = ()
    completeness: dict[str, float] = field(default_factory=dict)
    absent: tuple[Pair, ...] = ()
    stores: tuple[str, ...] = ()
    memory: Memory = field(default_factory=Memory)

    def with_map(self, found: DependencyMap) -> "Graph":
        return replace(self, **vars(found))
