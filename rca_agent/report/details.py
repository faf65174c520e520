"""What is added to a report after its first answer. Times are Unix seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from connectors.context import Origin, Unit
from connectors.logs.model import LogComparison
from connectors.traces.results import OperationComparison

Movement = Literal["rose", "fell", "appeared", "vanished"]
Source = Literal["look_back", "parts", "logs", "traces"]
Span = tuple[float, float]


@dataclass(frozen=True)
class Part:
    """The label values that hold most of a series' change."""

    entity: str
    series: str
    labels: dict[str, str]
    share: float  # its share of the series' change
    traffic_share: float | None  # its share of the requests, if the series is a mean or a ratio
    usual: float | None  # the baseline of this part alone; None if the part is new
    current: float
    unit: Unit
    is_mean: bool  # the figures are means, even if the series is a quantile
    query: str


@dataclass(frozen=True)
class Move:
    """A change in a series, with the query that fetches the series again."""

    entity: str
    series: str
    movement: Movement
    onset: float
    origin: Origin


@dataclass(frozen=True)
class Recurrence:
    """A move that also happened at the same hour on earlier days."""

    move: Move
    days_ago: list[int]
    target: Literal["moved", "well", "unknown"]  # what the symptom did on those days
    symptom: Move | None = None  # the target's move or, if there is no target, that of the first victim


@dataclass(frozen=True)
class Logs:
    entity: str
    comparison: LogComparison


@dataclass(frozen=True)
class Missing:
    source: Source | Literal["second_look"]
    entity: str | None  # None if the source as a whole failed
    reason: str


@dataclass(frozen=True)
class Details:
    """Each source of details has a field of the same name."""

    at: float  # when the sources were asked
    suspects: dict[str, str]  # the entities asked about, best first, each with its main series
    quiet: Span
    incident: Span
    look_back: list[Recurrence] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    logs: list[Logs] = field(default_factory=list)
    traces: list[OperationComparison] = field(default_factory=list)
    missing: list[Missing] = field(default_factory=list)
    pending: list[Source] = field(default_factory=list)  # still being asked
    unsearched: int = 0  # how many series the second look skipped because of its limits

    @property
    def has_failed(self) -> bool:
        """Whether a source as a whole could not be read."""
        return any(one.entity is None for one in self.missing)

    def about(self, suspects: Mapping[str, str]) -> Self:
        """Keeps what concerns these suspects, and the look-back, which says why others were ruled out."""
        return replace(
            self,
            suspects=dict(suspects),
            parts=[one for one in self.parts if one.entity in suspects],
            logs=[one for one in self.logs if one.entity in suspects],
            traces=[one for one in self.traces if one.entity in suspects],
            missing=[one for one in self.missing if one.entity is None or one.entity in suspects],
        )
