"""Series that no signal reads, as a search through all that an entity shows finds them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from connectors.arrays import Floats
from connectors.context import SeriesInfo
from connectors.redaction.policy import STRICT, Policy


@dataclass(frozen=True)
class Lead:
    """One series, with enough to read it again at any step."""

    name: str
    info: SeriesInfo
    source: int  # which of the servers has it
    template: str  # PromQL, with the placeholders of a profile
    job: str  # whose pace fills those
    sparse: bool = False  # it exists only while there is something to count, and is 0 otherwise


@dataclass(frozen=True)
class Candidate:
    lead: Lead
    metric: str  # as its exporter names it
    values: Floats  # (times,): NaN where there is no sample
    grain: float = 0.0  # what one more event adds to a row, if it counts events


@dataclass(frozen=True)
class SearchRequest:
    """Each group of entities is read before the next, for as long as the bounds allow."""

    groups: Sequence[Sequence[str]]
    start: float
    end: float
    step: float
    policy: Policy = STRICT  # says which labels' values may stand in a name


@dataclass
class SearchResult:
    candidates: list[Candidate] = field(default_factory=list)  # on the multiples of the step
    series: int = 0  # raw ones that went into them
    left_out: int = 0  # raw ones beyond the bounds
    failure: str = ""  # of some of the servers
