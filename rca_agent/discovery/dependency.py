"""The types of the dependency map, which the ranker, the pages and the API read."""

from dataclasses import dataclass, field
from typing import Literal

Basis = Literal["confirmed", "declared", "found", "incident", "learned"]
"""The source of a call: a person's edit, a topology, series or traces, past incidents, or quiet history."""

Pair = tuple[str, str]  # caller, callee

# The confidence from which a dependency is on the map. F1 is highest with a threshold of half of itself.
LIKELY = 1 / 3


@dataclass(frozen=True, slots=True)
class Dependency:
    """Load flows from `caller` to `callee`; delay and failure flow back."""

    caller: str
    callee: str
    directed: bool = True  # if not, it is listed once and may be either way round
    basis: Basis = "learned"
    confidence: float = 1.0  # the probability that it exists, and this way round if it is directed
    reasons: tuple[str, ...] = ()  # in words

    @property
    def pair(self) -> Pair:
        return self.caller, self.callee

    def with_confidence(self, confidence: float) -> "Dependency":
        """Return a copy. `dataclasses.replace` is several times slower, which matters in a large map."""
        return Dependency(self.caller, self.callee, self.directed, self.basis, confidence, self.reasons)


@dataclass(frozen=True)
class DependencyMap:
    """The calls between entities. It may have cycles, and two entities may call each other."""

    dependencies: tuple[Dependency, ...] = ()
    possible: tuple[Dependency, ...] = ()  # directed, each too unlikely to be among the dependencies
    # By entity, the probability that a call which it makes or receives is among the dependencies.
    completeness: dict[str, float] = field(default_factory=dict)
    absent: tuple[Pair, ...] = ()  # known to be no call, since a person removed them
    stores: tuple[str, ...] = ()  # databases and caches, which make none but the known calls


@dataclass(frozen=True)
class Memory:
    """The evidence on calls that all windows of quiet history have given so far."""

    estimates: tuple[Dependency, ...] = ()  # each an average over the stretches of history
    rows: dict[str, float] = field(default_factory=dict)  # by entity, the number of rows behind its estimates
    stretch: int = 0  # rows in the newest stretch
    until: float = 0.0  # the time of the last of them
    changed_at: dict[str, float] = field(default_factory=dict)  # by entity, the time of its last rollout
