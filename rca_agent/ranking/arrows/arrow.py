"""An arrow is one way in which a signal can move another."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from rca_agent.discovery.graph import Edge
from rca_agent.ranking.evidence.kinds import DOWN, LATENCY, SYMPTOMS, TRAFFIC
from rca_agent.ranking.evidence.signals import Key
from rca_agent.report.model import Basis

# Degrees of trust in an arrow that is not certain.
LIKELY, PLAUSIBLE, POSSIBLE, REMOTE = 0.9, 0.7, 0.5, 0.25


@dataclass(frozen=True, slots=True)
class Arrow:
    cause: Key
    effect: Key
    basis: Basis
    carries: float  # how surely trouble can travel along it
    explains: float  # how much of the effect's blame a fitting cause takes over
    edge: Edge | None = None


def dependency(
    callee: str, caller: str, basis: Basis, carries: float, explains: float, edge: Edge | None = None
) -> Iterator[Arrow]:
    """Latency and errors travel from callee to caller, and load the other way."""
    for cause, effect in product((*SYMPTOMS, DOWN), SYMPTOMS):
        # Latency turns into errors only past a timeout, and errors into latency only with retries.
        crossing = 1.0 if cause in (effect, DOWN) else POSSIBLE
        share = explains if cause == LATENCY else explains * crossing
        yield Arrow(Key(callee, cause), Key(caller, effect), basis, carries * crossing, share, edge)
    yield Arrow(Key(caller, TRAFFIC), Key(callee, TRAFFIC), basis, carries, explains, edge)
