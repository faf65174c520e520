"""The log odds of each suspect and each span before any fitted weight."""

from collections.abc import Collection, Mapping
from math import ceil

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.evidence.statistics import IntervalMeans
from rca_agent.ranking.model.propagation import MAYBE_SYMPTOMS, OUTAGES
from rca_agent.ranking.model.question import Question
from rca_agent.ranking.model.signals import abnormal
from rca_agent.ranking.parameters import MIN_INCIDENT, TINY, Parameters
from rca_agent.window.window import Window


def of_entities(
    window: Window, entities: list[str], inferred: Collection[str], question: Question, p: Parameters
) -> Floats:
    """Return the prior log odds of each entity.

    One that is known only through probes, or only by the alerting symptom, is no suspect. One that is down
    is a suspect, whoever saw it.
    """
    target = None if window.target is None else window.series[window.target]
    restated = target and (question.kind in MAYBE_SYMPTOMS or "alertname" in target.labels) and target.name
    down = question.entities if question.kind in OUTAGES else ()

    def is_suspect(entity: str) -> bool:
        series = map(window.series.__getitem__, window.by_entity.get(entity, ()))
        return entity in down or any(not one.probe and one.name != restated for one in series)

    searched = len(question.entities) or sum(map(is_suspect, window.by_entity))
    # Among a handful of series a coincidence is rare, and among thousands of entities it is the rule.
    odds = np.log1p(np.sqrt(p.fleet_half) / len(window.series)) - np.log1p(searched / p.fleet_half)
    return np.array([odds if is_suspect(entity) or entity in inferred else -np.inf for entity in entities])


def of_known_faults(
    onsets: Mapping[str, int], entities: list[str], deviations: Deviations, p: Parameters
) -> Floats:
    """Return (spans, entities) log odds. `onsets` has the row at which each known fault began, by entity."""
    known = np.array([onsets.get(entity, -np.inf) for entity in entities])
    slack = p.same_span * (deviations.ends - deviations.starts) + p.step_samples * deviations.oversampling
    return np.asarray(np.log(p.known_fault) * (np.abs(deviations.starts[:, None] - known) <= slack[:, None]))


def lateness(deviations: Deviations, question: Question, p: Parameters) -> Floats:
    """Return (spans,): how far the target had already moved at each onset, as in the middle of a ramp."""
    if question.row is None:
        return np.zeros(len(deviations.spans))
    at = deviations.position(question.row)
    before = IntervalMeans(deviations.values[[at]]).mean(
        deviations.starts - ceil(2 * deviations.oversampling), deviations.starts
    )[0]
    # By (span, earlier span).
    gone = (before[:, None] - deviations.reference[:, at]) * deviations.sign[
        :, at
    ] - p.abnormal_sigmas * deviations.spread[:, at]
    earlier = (deviations.starts < deviations.starts[:, None] - 2 * deviations.oversampling) & (
        deviations.ends >= deviations.ends[:, None]
    )
    as_plain = np.minimum(deviations.score[:, at] / (deviations.score[:, [at]] + TINY), 1) ** 2
    share = np.clip(np.nan_to_num(gone / (p.cause_begun * deviations.size[:, at] + TINY)), 0, 1)
    return np.asarray((share * earlier * as_plain * abnormal(deviations.score[:, at], p)).max(axis=1))


def of_spans(deviations: Deviations, step: float, question: Question, p: Parameters) -> Floats:
    """Return the prior log odds of each span. People ask soon after a fault, and about the latest one.

    With no alert, two rows may be one spike that a rate has smeared.
    """
    over = (deviations.values.shape[1] - deviations.ends) * min(step / p.ended_seconds, 1 / p.ended_rows)
    if question.row is None:
        odds = np.where(
            (deviations.ends - deviations.starts == MIN_INCIDENT) | (over > 0), p.spike, 1
        ) * np.exp(-over)
    else:
        since = deviations.score[:, deviations.position(question.row)] * (
            deviations.starts >= deviations.ends[:, None]
        )
        odds = np.where(over > 0, 1 - abnormal(since.max(axis=1).astype(np.float64), p), 1) / (1 + over)
    # A span that has ended was picked from as many of its length as fit the time since.
    picked_from = (deviations.values.shape[1] - deviations.starts) / (deviations.ends - deviations.starts)
    return np.asarray(np.log(odds / picked_from + TINY))
