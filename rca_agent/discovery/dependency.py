"""Who depends on whom: the map between entities that the ranker, the pages and the API read."""

from dataclasses import dataclass, field
from typing import Literal

Basis = Literal["confirmed", "declared", "found", "incident", "learned"]
"""From a person's edit, a topology, series that measure the call, past incidents, or quiet history."""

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
        """Several times quicker than `dataclasses.replace`, and large maps are joined for every alert."""
        return Dependency(self.caller, self.callee, self.directed, self.basis, confidence, self.reasons)


@dataclass(frozen=True)
class DependencyMap:
    """Cycles and mutual calls may occur."""

    dependencies: tuple[Dependency, ...] = ()
    possible: tuple[Dependency, ...] = ()  # directed, each too unlikely to be among the dependencies
    # By entity, the probability that a call which it makes or receives is among the dependencies.
    completeness: dict[str, float] = field(default_factory=dict)
    absent: tuple[Pair, ...] = ()  # known to be no call, since a person removed them
    stores: tuple[str, ...] = ()  # databases and caches, which make none but the known calls


@dataclass(frozen=True)
class Memory:
    """What quiet history has shown so far."""

    estimates: tuple[Dependency, ...] = ()  # each an average over the stretches of history
    rows: dict[str, float] = field(default_factory=dict)  # by entity, how many that stands for
    stretch: int = 0  # rows in the newest stretch
    until: float = 0.0  # the time of the last of them
    changed_at: dict[str, float] = field(default_factory=dict)  # by entity
