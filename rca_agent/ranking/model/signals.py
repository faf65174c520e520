"""Collapse series to entity and kind, so that twenty memory series do not count as twenty signs."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.moves import Moves
from rca_agent.ranking.evidence.samples import TINY
from rca_agent.ranking.model.calls import servers_share
from rca_agent.ranking.model.timing import timing
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.window import Window

MOST_SIGNALS = 64  # signals that are reasoned about, since each is compared with each
ALERT = -1  # the place of the alert among the signals
_STEEPNESS = 4  # log odds that a series has moved, per `noise` of surprise
_WHOLE = {"ratio": 1, "percent": 100}


@dataclass(frozen=True)
class Question:
    """What the hypotheses must account for."""

    row: int | None = None  # the alert's series
    kind: str = kinds.UNKNOWN
    entities: frozenset[str] = frozenset()  # none where the question is "what broke?"


@dataclass(frozen=True)
class Signals:
    """The arrays are (onsets, signals). The last signal is the alert, which is no evidence against anyone."""

    entities: list[str]  # without one for the alert
    kinds: Indices  # into `kinds.NAMES`
    positions: Indices  # in `Moves`, of the series that shows each best
    surprise: Floats
    abnormal: Floats  # the chance that it has really moved
    evidence: Floats  # of all its series together
    relative: Floats  # the move as a share of the level
    is_share: Mask  # failures stated as a share, whose `relative` is therefore a share of all requests
    volume: Floats  # of a symptom, the share of the alert that its entity's requests can make up
    sign: Floats
    metric: Indices  # equal for signals that one metric shows
    timing: Floats  # (onsets, cause, effect): how much of one's course the other's explains
    order: Floats  # likewise: the chance that the cause began in time

    def of_kind(self, *names: str) -> Mask:
        return np.array([name in names for name in kinds.NAMES])[self.kinds]


def collapse(
    window: Window,
    moves: Moves,
    question: Question,
    volumes: dict[str, Floats],
    changed: dict[str, Floats],
    calls: bool,
    p: Parameters,
) -> Signals:
    """With `calls`, a bad call counts against its server only as far as it is not its client's fault."""
    series = window.series
    measured = [series[row] for row in moves.rows]
    share = (
        servers_share(series, measured, moves.surprise, changed, p) if calls else np.ones_like(moves.surprise)
    )
    surprise, excess = moves.surprise * share, np.maximum(moves.surprise - p.noise, 0) * share
    # Figures are rounded before sorting, so that rounding errors break no ties.
    groups, strongest = defaultdict(list), surprise.max(axis=0).round(4)
    for position in np.argsort(-strongest, kind="stable").tolist():
        one = measured[position]
        if one.kind != kinds.VANISHED or not one.probe:  # that a target has stopped only restates the alert
            groups[one.entity, kinds.role(one)].append(position)
    keys = [key for key, members in groups.items() if strongest[members[0]] > p.noise / 2]
    keys = sorted(keys, key=lambda key: {key[0]} != question.entities)[:MOST_SIGNALS]
    members = [np.array(groups[key]) for key in keys]

    alert = 0 if question.row is None else moves.position(question.row)
    best = [own[surprise[:, own].round(4).argmax(axis=1)] for own in members]
    positions = np.stack([*best, np.full(len(surprise), alert)], axis=1)
    at = np.arange(len(surprise))[:, None], positions
    total = np.stack(
        [*(excess[:, own].sum(axis=1) for own in members), np.zeros(len(surprise), np.float32)], axis=1
    )
    sign, size = moves.sign[at], moves.size[at]
    if question.row is not None and series[question.row].harmful:
        sign[:, ALERT] = series[question.row].harmful
    together, order = timing(moves, positions, sign, window.step, p)
    if question.row is None:
        together[:, ALERT] = together[:, :, ALERT] = order[:, :, ALERT] = 1
    # Failures that are stated as a share are measured against all requests, like a fall in successes.
    whole = np.array([_WHOLE.get(one.unit, 0) if one.kind == kinds.ERRORS else 0 for one in measured])
    whole = (whole / np.where(moves.level > 0, moves.level, 1)).astype(np.float32)[positions]
    level = np.where(whole, whole, np.abs(moves.reference[at]) + size / p.from_zero + TINY)
    odds = np.exp(_STEEPNESS / p.noise * (moves.surprise[at] - p.noise))
    full, symptoms = np.ones(len(surprise), np.float32), kinds.playing("symptom")
    volume = [volumes.get(entity, full) if kind in symptoms else full for entity, kind in keys]
    return Signals(
        [entity for entity, _ in keys],
        np.array([kinds.NAMES.index(kind) for kind in (*(kind for _, kind in keys), question.kind)]),
        positions,
        surprise[at],
        odds / (1 + odds) * share[at] * (np.arange(len(keys) + 1) < len(keys)),
        np.sqrt(total * excess[at]),  # n series that move alike are worth the square root of n
        (size + TINY) / level,
        (whole > 0) | np.array([one.kind == "success" for one in measured])[positions],
        np.stack([*volume, full], axis=1),
        sign,
        np.unique([one.metric for one in measured], return_inverse=True)[1][positions],
        together,
        order,
    )
