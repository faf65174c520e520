"""The model without each of its parts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rca_agent.analysis import Examined
from rca_agent.discovery.dependency import DependencyMap
from rca_agent.ranking.model.observed import Observed


@dataclass(frozen=True)
class Ablation:
    terms: tuple[str, ...] = ()  # whose weights are held at zero
    parameters: dict[str, float] = field(default_factory=dict)
    change: Callable[[Observed], Observed] = lambda observed: observed

    def applied(self, examined: Examined) -> Examined:
        return replace(examined, observed=examined.observed and self.change(examined.observed))


def _known_calls_only(observed: Observed) -> Observed:
    assert observed.structure
    whole = observed.structure.map
    known = tuple(one for one in whole.dependencies if one.confidence == 1)
    completeness = {entity: whole.completeness[entity] for one in known for entity in one.pair}
    return replace(
        observed, structure=replace(observed.structure, map=DependencyMap(known, (), completeness))
    )


ABLATIONS = {
    "any graph": Ablation(
        change=lambda observed: replace(observed, structure=None, equations=None, volumes={})
    ),
    "the series graph": Ablation(change=lambda observed: replace(observed, equations=None)),
    "learned calls": Ablation(change=_known_calls_only),
    "places that show nothing": Ablation(parameters={"most_inferred": 0}),
    "volume": Ablation(change=lambda observed: replace(observed, volumes={})),
    "calls that the map lacks": Ablation(parameters={"unmapped": 0.03}),
    "the size of symptoms": Ablation(parameters={"amplification": 0}),
    "moving at once as a sign of a call": Ablation(parameters={"coincidence": 1}),
    "which one leads": Ablation(parameters={"reverse": 1}),
    "lag": Ablation(parameters={"lag": 0}),
    "votes on a bad call": Ablation(parameters={"vote": 0}),
    **{
        f"the term {term}": Ablation(terms=(term,))
        for term in (
            "own",
            "largest",
            "record",
            "victims",
            "fault",
            "late",
            "reach",
            "alert",
            "change",
            "recent",
            "carried",
        )
    },
}
