"""The one graph type that every method returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Edge:
    cause: str
    effect: str
    lag: int = 0  # in rows
    weight: float = 0.0  # in standard deviations
    directed: bool = True  # an undirected edge is listed once
    support: float | None = None  # share of bootstrap samples that have it
    marks: tuple[str, ...] = ()  # assumptions that it fails, in words


@dataclass(frozen=True)
class Graph:
    method: str
    series: tuple[str, ...]
    edges: tuple[Edge, ...]
    rows: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)  # series -> why it was left out
    duplicates: dict[str, str] = field(default_factory=dict)  # series -> the one that stands for it
