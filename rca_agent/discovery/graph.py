"""The one graph type that every method returns."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from rca_agent.discovery.dependency import Dependency, DependencyMap, Memory, Pair


@dataclass(frozen=True, slots=True)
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

    def edges_among(self, names: Collection[str]) -> list[Edge] | None:
        """Return the edges between the named series, or None if the graph has not seen them all."""
        if not all(
            name in self._edges_by_effect or name in self.duplicates or name in self.set_aside
            for name in names
        ):
            return None
        return [edge for name in names for edge in self._edges_by_effect.get(name, ()) if edge.cause in names]

    @cached_property
    def _edges_by_effect(self) -> dict[str, list[Edge]]:
        edges: dict[str, list[Edge]] = {name: [] for name in self.series}
        for edge in self.edges:
            edges.setdefault(edge.effect, []).append(edge)
        return edges

    def with_map(self, found: DependencyMap) -> "Graph":
        return replace(self, **vars(found))
