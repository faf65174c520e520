"""The model without each of its parts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rca_agent.analysis import PreparedAnalysis
from rca_agent.discovery.dependency import DependencyMap
from rca_agent.ranking.model.observations import Observations


@dataclass(frozen=True)
class Ablation:
    terms: tuple[str, ...] = ()  # whose weights are held at zero
    parameters: dict[str, float] = field(default_factory=dict)
    change: Callable[[Observations], Observations] = lambda observations: observations

    def applied(self, prepared: PreparedAnalysis) -> PreparedAnalysis:
        return replace(prepared, observations=prepared.observations and self.change(prepared.observations))


def _known_calls_only(observations: Observations) -> Observations:
    assert observations.structure
    whole = observations.structure.map
    known = tuple(one for one in whole.dependencies if one.confidence == 1)
    completeness = {entity: whole.completeness[entity] for one in known for entity in one.pair}
    return replace(
        observations, structure=replace(observations.structure, map=DependencyMap(known, (), completeness))
    )


ABLATIONS = {
    "any graph": Ablation(
        change=lambda observations: replace(observations, structure=None, equations=None, volumes={})
    ),
    "the series graph": Ablation(change=lambda observations: replace(observations, equations=None)),
    "learned calls": Ablation(change=_known_calls_only),
    "places that show nothing": Ablation(parameters={"max_inferred": 0}),
    "volume": Ablation(change=lambda observations: replace(observations, volumes={})),
    "calls that the map lacks": Ablation(parameters={"unmapped": 0.03}),
    "the size of symptoms": Ablation(parameters={"amplification": 0}),
    "moving at once as a sign of a call": Ablation(parameters={"coincidence": 1}),
    "which one leads": Ablation(parameters={"reverse_weight": 1}),
    "lag_seconds": Ablation(parameters={"lag_seconds": 0}),
    "votes on a bad call": Ablation(parameters={"vote": 0}),
    **{
        f"the term {term}": Ablation(terms=(term,))
        for term in (
            "own_evidence",
            "peer_evidence",
            "novelty",
            "victims",
            "fault_fit",
            "late_onset",
            "reach",
            "alert",
            "change",
            "recency",
            "propagated",
        )
    },
}
