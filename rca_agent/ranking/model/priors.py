"""The log odds of each suspect and each span before any fitted weight."""

from collections.abc import Collection, Mapping
from math import ceil

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.moves import Moves
from rca_agent.ranking.evidence.samples import Stretches
from rca_agent.ranking.model.propagation import MAYBE_SYMPTOMS, OUTAGES
from rca_agent.ranking.model.question import Question
from rca_agent.ranking.model.signals import abnormal
from rca_agent.ranking.parameters import MIN_INCIDENT, TINY, Parameters
from rca_agent.window.window import Window


def of_entities(
    window: Window, entities: list[str], inferred: Collection[str], question: Question, p: Parameters
) -> Floats:
    """An entity that is known only through probes, or only by the symptom that alerts, is no suspect.

    To be down is a fault in itself, whoever saw it.
    """
    target = None if window.target is None else window.series[window.target]
    restated = target and (question.kind in MAYBE_SYMPTOMS or "alertname" in target.labels) and target.name
    down = question.entities if question.kind in OUTAGES else ()

    def is_suspect(entity: str) -> bool:
        series = map(window.series.__getitem__, window.by_entity.get(entity, ()))
        return entity in down or any(not one.probe and one.name != restated for one in series)

    searched = len(question.entities) or sum(map(is_suspect, window.by_entity))
    # Among a handful of series a coincidence is rare, and among thousands of entities it is the rule.
    odds = np.log1p(np.sqrt(p.fleet) / len(window.series)) - np.log1p(searched / p.fleet)
    return np.array([odds if is_suspect(entity) or entity in inferred else -np.inf for entity in entities])


def of_known_faults(onsets: Mapping[str, int], entities: list[str], moves: Moves, p: Parameters) -> Floats:
    """(spans, entities). `onsets` are rows, by the entity that is known to be at fault."""
    known = np.array([onsets.get(entity, -np.inf) for entity in entities])
    slack = p.same_span * (moves.ends - moves.starts) + p.step_samples * moves.hold
    return np.asarray(np.log(p.known_fault) * (np.abs(moves.starts[:, None] - known) <= slack[:, None]))


def lateness(moves: Moves, question: Question, p: Parameters) -> Floats:
    """(spans,): how far the target had already moved at each onset, as it has in the middle of a ramp."""
    if question.row is None:
        return np.zeros(len(moves.spans))
    at = moves.position(question.row)
    before = Stretches(moves.values[[at]]).mean(moves.starts - ceil(2 * moves.hold), moves.starts)[0]
    # By (span, earlier span).
    gone = (before[:, None] - moves.reference[:, at]) * moves.sign[:, at] - p.abnormal_sigmas * moves.spread[
        :, at
    ]
    earlier = (moves.starts < moves.starts[:, None] - 2 * moves.hold) & (moves.ends >= moves.ends[:, None])
    as_plain = np.minimum(moves.surprise[:, at] / (moves.surprise[:, [at]] + TINY), 1) ** 2
    share = np.clip(np.nan_to_num(gone / (p.begun * moves.size[:, at] + TINY)), 0, 1)
    return np.asarray((share * earlier * as_plain * abnormal(moves.surprise[:, at], p)).max(axis=1))


def of_spans(moves: Moves, step: float, question: Question, p: Parameters) -> Floats:
    """People ask soon after a fault, and about the latest one.

    With no alert, two rows may be one spike that a rate has smeared.
    """
    over = (moves.values.shape[1] - moves.ends) * min(step / p.over, 1 / p.over_rows)
    if question.row is None:
        odds = np.where((moves.ends - moves.starts == MIN_INCIDENT) | (over > 0), p.spike, 1) * np.exp(-over)
    else:
        since = moves.surprise[:, moves.position(question.row)] * (moves.starts >= moves.ends[:, None])
        odds = np.where(over > 0, 1 - abnormal(since.max(axis=1).astype(np.float64), p), 1) / (1 + over)
    # One that is over was picked from as many stretches of its length as fit the time since.
    picked_from = (moves.values.shape[1] - moves.starts) / (moves.ends - moves.starts)
    return np.asarray(np.log(odds / picked_from + TINY))
