"""The answer to "what caused this?". Its JSON has the same field names. Times are in UTC."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from connectors.context import Change, Gap, Origin
from rca_agent.report.details import Details, Source, Span
from rca_agent.report.details import Movement as Movement
from rca_agent.report.faults import FaultKind as FaultKind
from rca_agent.window.vocabulary import Unit

Verdict = Literal["cause_found", "cause_unknown", "no_anomaly", "insufficient_data"]
Measure = Literal["typical", "peak", "latest"]
Joined = Literal["all", "worst"]
Basis = Literal["known", "learned", "same_entity", "assumed"]

RIVAL = 0.1  # the confidence from which another suspect is a serious alternative
MAX_AFFECTED = 12  # how many affected entities a report lists


@dataclass(frozen=True)
class Evidence:
    """How one series deviated from its baseline."""

    series: str
    entity: str
    kind: str  # latency, errors, traffic, cpu, memory, ... or unknown
    movement: Movement
    usual: float | None  # the baseline
    current: float | None  # a sample of its chart; `measure` says which
    unit: Unit
    sigmas: float  # the distance from the baseline, in units of the series' own spread
    onset: datetime
    instance: str | None = None  # the pod or instance, where one stands out
    measure: Measure | None = None
    latest: float | None = None  # its newest sample
    ended: datetime | None = None  # when it returned to its baseline, if it has


@dataclass(frozen=True)
class Link:
    """One step of a path, between two series. `assumed` means that only their timing connects them."""

    cause: str
    effect: str
    basis: Basis
    lag: int | None = None
    weight: float | None = None
    support: float | None = None
    marks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Diagnosis:
    """What went wrong at a cause."""

    kind: FaultKind
    confidence: float  # the probability that the kind is right, given that the entity is
    summary: str  # what happened, as words to follow the entity's name: "ran out of connections"
    series: str | None = None  # the one measurement that shows it, from the report's evidence
    checks: list[str] = field(default_factory=list)  # up to three sentences; a command stands in backticks


@dataclass(frozen=True)
class Cause:
    entity: str
    series: str
    confidence: float
    path: list[str]  # series names from `series` to the target
    evidence: list[Evidence]  # the entity's abnormal series, that of `series` first
    links: list[Link] = field(default_factory=list)  # one between each two neighbours of `path`
    changes: list[Change] = field(default_factory=list)  # what happened to the entity around the onset
    independent: bool = False  # a further fault, rather than another guess at the first
    share: float | None = None  # the share of the target's change that it accounts for, if known
    explains: list[str] = field(default_factory=list)  # which of the target and the symptoms it explains
    diagnosis: Diagnosis | None = None  # older reports have none


@dataclass(frozen=True)
class Unrelated:
    """An anomaly that was set aside."""

    evidence: Evidence
    reason: str


@dataclass(frozen=True)
class Chart:
    """A series at `Report.times`, so that a stored report can be drawn without its window."""

    entity: str
    unit: Unit
    values: list[float | None]
    usual_range: tuple[float, float] | None
    origin: Origin | None = None
    joined: Joined | None = None  # the values are of all replicas together, or of the worst at each time
    joined_query: str | None = None  # the query for the joined values; `origin` has that of one replica
    limit: float | None = None  # the value at which the resource is exhausted

    @property
    def query(self) -> str | None:
        return self.joined_query or (self.origin.query if self.origin else None)


@dataclass(frozen=True)
class GraphUse:
    """Which graph the ranking used. `given` is one learned earlier, as on the daemon's schedule."""

    source: Literal["given", "learned", "none"] = "none"
    method: str | None = None  # that gave the equations, if any were learned
    learned_edges: int = 0
    known_edges: int = 0


@dataclass(frozen=True)
class Period:
    """The periods that one detail compared, if it was read earlier than the rest of the details."""

    source: Source
    entity: str
    quiet: Span
    incident: Span


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    at: datetime
    target: str | None = None
    onset: datetime | None = None
    causes: list[Cause] = field(default_factory=list)  # best first, one per entity
    affected: list[Evidence] = field(default_factory=list)  # the first cause's victims, one series each
    unrelated: list[Unrelated] = field(default_factory=list)
    graph: GraphUse = field(default_factory=GraphUse)
    data_age: float = 0.0  # seconds from the last sample to `at`
    gaps: list[Gap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # sentences on what limits this answer
    times: list[float] = field(default_factory=list)  # Unix seconds, shared by all charts
    charts: dict[str, Chart] = field(default_factory=dict)  # by series name
    observed: list[Evidence] = field(default_factory=list)  # the target and the steps of paths, if they moved
    target_change: Literal["clear", "faint", "none"] | None = None
    ended: datetime | None = None  # when both the first cause and the target were back at their baselines
    details: Details | None = None  # added after the first answer
    detail_periods: list[Period] = field(default_factory=list)

    @property
    def evidence(self) -> list[Evidence]:
        """The evidence on every series that changed."""
        of_causes = (evidence for cause in self.causes for evidence in cause.evidence)
        return [*of_causes, *self.affected, *(other.evidence for other in self.unrelated), *self.observed]

    @property
    def top_cause(self) -> Cause | None:
        """The one that the verdict names."""
        return self.causes[0] if self.verdict == "cause_found" and self.causes else None


def blamed(report: Report | None) -> str | None:
    return report.top_cause.entity if report and report.top_cause else None
