"""Group series into signals, one per entity and kind, so that twenty memory series count as one."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.model.call_blame import servers_share
from rca_agent.ranking.model.question import Question
from rca_agent.ranking.model.timing import timing
from rca_agent.ranking.parameters import DIGITS, MAX_SIGNALS, TINY, Parameters
from rca_agent.window.window import Window

ALERT = -1  # the place of the alert among the signals


@dataclass(frozen=True)
class Signals:
    """The arrays are (spans, signals). The last signal is the alert, which is no evidence against anyone."""

    entities: list[str]  # without one for the alert
    kinds: Indices  # into `kinds.NAMES`
    positions: Indices  # in `Moves`, of the series that shows each best
    score: Floats
    abnormal: Floats  # the chance that it has really moved
    evidence: Floats  # of all its series together
    largest: Floats  # their evidence, as far as each is the largest move of its metric
    novelty: Floats  # the log of how far any of its series went beyond its past
    relative: Floats  # the move as a share of the level
    seconds: Floats  # the move of a series that states a unit of time, else NaN
    is_share: Mask  # failures stated as a share, whose `relative` is therefore a share of all requests
    volume: Floats  # of a symptom, the share of the alert that its entity's requests can make up
    sign: Floats
    exhausted: Floats  # how near to its limit it came, from 0 to 1
    outside: Floats  # the probability that callers see it while the entity's own series does not
    inferred: Mask  # (signals,): its series is another entity's
    metric: Indices  # equal for signals that one metric shows
    timing: Floats  # (spans, cause, effect): how much of one's course the other's explains
    order: Floats  # (spans, cause, effect): the probability that the cause began in time
    symptoms: Indices  # the signal of each further alert; `ALERT` if it did not move

    def of_kind(self, *names: str) -> Mask:
        return np.array([name in names for name in kinds.NAMES])[self.kinds]


def abnormal(score: Floats, p: Parameters) -> Floats:
    """Turn an anomaly score into the probability that the series has really moved."""
    return np.asarray(expit(p.steepness * (score / p.noise - 1)))


def build_signals(
    window: Window,
    deviations: Deviations,
    question: Question,
    volumes: dict[str, Floats],
    changed: dict[str, Floats],
    calls: bool,
    p: Parameters,
) -> Signals:
    """Build the strongest signals. With `calls`, a bad call counts against its server only as far as it is
    to blame.
    """
    series = window.series
    measured = [series[row] for row in deviations.rows]
    share = (
        servers_share(window.calls, measured, deviations.score, changed, p)
        if calls
        else np.ones_like(deviations.score)
    )
    score, excess = deviations.score * share, np.maximum(deviations.score - p.noise, 0) * share
    # Figures are rounded before sorting, so that rounding errors break no ties.
    groups, strongest = defaultdict(list), score.max(axis=0).round(DIGITS)
    for position in np.argsort(-strongest, kind="stable").tolist():
        one = measured[position]
        if one.kind != kinds.VANISHED or not one.probe:  # that a target has stopped only restates the alert
            groups[one.entity, kinds.role(one)].append(position)
    keys = [key for key, members in groups.items() if strongest[members[0]] > p.noise / 2]
    keys = sorted(keys, key=lambda key: {key[0]} != question.entities)[:MAX_SIGNALS]
    members = [np.array(groups[key]) for key in keys]

    alert = 0 if question.row is None else deviations.position(question.row)
    best = [own[score[:, own].round(DIGITS).argmax(axis=1)] for own in members]
    positions = np.stack([*best, np.full(len(score), alert)], axis=1)
    at = np.arange(len(score))[:, None], positions
    metric = np.unique([one.metric for one in measured], return_inverse=True)[1]

    novelty = np.log1p(deviations.novelty) * abnormal(deviations.score, p) * share

    def summed(values: Floats) -> Floats:
        return np.stack([*(values[:, own].sum(axis=1) for own in members), 0 * values[:, alert]], axis=1)

    def largest(values: Floats) -> Floats:
        return np.stack([*(values[:, own].max(axis=1) for own in members), 0 * values[:, alert]], axis=1)

    is_own = np.array([not (one.client or one.probe) for one in measured])
    nearby = (series[row] for row in window.rows_of(entity for entity, _ in keys))
    owned = {(one.entity, kinds.role(one)) for one in nearby if not (one.client or one.probe)}
    sign, size = deviations.sign[at], deviations.size[at]
    if question.row is not None and series[question.row].harmful:
        sign[:, ALERT] = series[question.row].harmful
    together, order = timing(deviations, positions, sign, window.step, p)
    if question.row is None:
        together[:, ALERT] = together[:, :, ALERT] = order[:, :, ALERT] = 1
    # Failures that are stated as a share are measured against all requests, like a fall in successes.
    whole = np.array([kinds.WHOLE.get(one.unit, 0) if one.kind == kinds.ERRORS else 0 for one in measured])
    whole = (whole / np.where(deviations.level > 0, deviations.level, 1)).astype(np.float32)[positions]
    level = np.where(whole, whole, np.abs(deviations.reference[at]) + size / p.from_zero + TINY)
    seconds = np.array([kinds.SECONDS.get(one.unit, np.nan) for one in measured]) * deviations.level
    asking = [(series[row].entity, kinds.role(series[row])) for row in question.symptoms.values()]
    full, symptoms = np.ones(len(score), np.float32), kinds.with_part("symptom")
    volume = [volumes.get(entity, full) if kind in symptoms else full for entity, kind in keys]
    return Signals(
        [entity for entity, _ in keys],
        np.array([kinds.NAMES.index(kind) for kind in (*(kind for _, kind in keys), question.kind)]),
        positions,
        score[at],
        abnormal(deviations.score[at], p) * share[at] * (np.arange(len(keys) + 1) < len(keys)),
        np.sqrt(summed(excess) * excess[at]),  # n series that move alike are worth the square root of n
        summed(excess * _against_peers(deviations, metric, p)),
        largest(novelty),
        (size + TINY) / level,
        size * seconds[positions],
        (whole > 0) | np.array([one.kind in kinds.SUCCESSES for one in measured])[positions],
        np.stack([*volume, full], axis=1),
        sign,
        largest(deviations.exhausted * abnormal(deviations.score, p)),
        (1 - np.minimum(largest(score * is_own) / (score[at] + TINY), 1) ** 2)
        * np.array([*(key in owned for key in keys), False]),
        np.zeros(len(keys) + 1, bool),
        metric[positions],
        together,
        order,
        np.array([keys.index(key) if key in keys else ALERT for key in asking], np.intp),
    )


def _against_peers(deviations: Deviations, metric: Indices, p: Parameters) -> Floats:
    """Return each deviation over the largest of its metric, beside which an idle service's may be
    negligible.
    """
    sizes = deviations.size * deviations.level * abnormal(deviations.score, p)
    largest = np.zeros((len(sizes), metric.max() + 1))
    np.maximum.at(largest.T, metric, sizes.T)
    return np.asarray(sizes / np.where(largest > 0, largest, 1)[:, metric], np.float32)
