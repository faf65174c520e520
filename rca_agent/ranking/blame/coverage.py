"""How much it means that no arrow leads from an anomaly to the alert."""

from math import sqrt

from rca_agent.ranking.arrows.arrow import LIKELY, POSSIBLE, Arrow
from rca_agent.ranking.arrows.assumed import loose_entities
from rca_agent.ranking.arrows.doubts import covers
from rca_agent.ranking.arrows.history import SIGNIFICANT
from rca_agent.ranking.arrows.known import Structure
from rca_agent.ranking.evidence.kinds import TRAFFIC
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import CLEAR
from rca_agent.ranking.evidence.signals import Key, Signals

UNREACHED = 0.2  # no map of a system is complete


def without_route(
    focus: Key, arrows: list[Arrow], structure: Structure, signals: Signals, anomalies: Anomalies
) -> float:
    """A missing route rules a signal out only as far as a route would have been seen."""
    if covers(structure, signals, focus) or any(focus.entity == node for node, _ in structure.placement):
        return UNREACHED
    learned = {arrow.effect for arrow in arrows if arrow.basis == "learned"}
    if not learned:
        return 1.0
    abnormal = {key.entity for key, signal in signals.items() if signal.strength > CLEAR} - structure.machines
    # The graph is blind here if the target is in trouble and half of the troubled have no tie at all,
    # or if the target, like a probe, has no tie and no load that would show in what it calls.
    blind = focus.entity in abnormal and 2 * len(loose_entities(abnormal, arrows)) >= len(abnormal)
    blind |= focus not in learned and Key(focus.entity, TRAFFIC) not in signals
    return min(max(weakest_visible(anomalies), POSSIBLE if blind else UNREACHED), LIKELY)


def weakest_visible(anomalies: Anomalies) -> float:
    """The weakest correlation that this much quiet history can show."""
    return SIGNIFICANT / sqrt(max(anomalies.quiet_samples, 1))
