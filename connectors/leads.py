"""The types of the second look, which searches the series that no profile reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from connectors.arrays import Floats
from connectors.context import SeriesInfo
from connectors.redaction.policy import STRICT, Policy


@dataclass(frozen=True)
class Lead:
    """A series that a search has found, with what is needed to read it again at any step."""

    name: str
    info: SeriesInfo
    source: int  # the position of its server among the Prometheus sources
    template: str  # PromQL, with the placeholders of a profile
    job: str  # the job whose scrape interval fills the placeholders
    sparse: bool = False  # it exists only while there is something to count, and is 0 otherwise


@dataclass(frozen=True)
class Candidate:
    """A lead with its samples over the period that was searched."""

    lead: Lead
    metric: str  # as its exporter names it
    values: Floats  # (times,): NaN where there is no sample
    grain: float = 0.0  # for a counter of events, how much one more event adds to a sample; otherwise 0


@dataclass(frozen=True)
class SearchRequest:
    """The entities to search. Their groups are read in order, until a limit on size or time is reached."""

    groups: Sequence[Sequence[str]]
    start: float
    end: float
    step: float
    policy: Policy = STRICT  # says which labels' values may stand in a name


@dataclass
class SearchResult:
    candidates: list[Candidate] = field(default_factory=list)  # sampled at the multiples of the step
    series: int = 0  # the number of raw series that the candidates were made from
    left_out: int = 0  # the number of raw series that the limits left unread
    failure: str = ""  # the errors of servers that failed while others answered
