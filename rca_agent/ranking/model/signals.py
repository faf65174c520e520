"""Collapse series to entity and kind, so that twenty memory series do not count as twenty signs."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.moves import Moves
from rca_agent.ranking.evidence.samples import Flags, Indices, Numbers
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.series import Series
from rca_agent.window.window import Window

MOST_SIGNALS = 200  # signals that are reasoned about, since each is compared with each
_COURSE_POINTS, _LEAST_COURSE, _MOST_LAG = 8, 10, 2
_TINY = 1e-9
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
    surprise: Numbers
    abnormal: Numbers  # the chance that it has really moved
    evidence: Numbers  # of all its series together
    relative: Numbers  # the move as a share of the level
    of_all: Flags  # or of all requests, if it is one of failures that are stated as a share
    volume: Numbers  # of a symptom, the share of the alert that its entity's requests can make up
    sign: Numbers
    timing: Numbers  # (onsets, signals, signals): how much of one's course the other's explains

    def of_kind(self, *names: str) -> Flags:
        return np.array([name in names for name in kinds.NAMES])[self.kinds]


def collapse(
    window: Window, moves: Moves, question: Question, volumes: dict[str, Numbers], calls: bool, p: Parameters
) -> Signals:
    """With `calls`, a bad call counts against its server only as far as it is not its client's fault."""
    series = window.series
    measured = [series[row] for row in moves.rows]
    share = _servers_share(series, measured, moves.surprise, p) if calls else np.ones_like(moves.surprise)
    surprise, excess = moves.surprise * share, np.maximum(moves.surprise - p.noise, 0) * share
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
    total = np.stack([*(excess[:, own].sum(axis=1) for own in members), np.zeros(len(surprise))], axis=1)
    sign, size = moves.sign[at], moves.size[at]
    if question.row is not None and series[question.row].harmful:
        sign[:, -1] = series[question.row].harmful
    timing = _timing(moves, positions, sign, p.lag / window.step)
    if question.row is None:
        timing[:, -1] = timing[:, :, -1] = 1
    # Failures that are stated as a share are measured against all requests, like a fall in successes.
    whole = np.array([_WHOLE.get(one.unit, 0) if one.kind == kinds.ERRORS else 0 for one in measured])
    whole = (whole / np.where(moves.level > 0, moves.level, 1))[positions]
    level = np.where(whole, whole, np.abs(moves.reference[at]) + size / p.from_zero + _TINY)
    odds = np.exp(4 / p.noise * (moves.surprise[at] - p.noise))
    full, symptoms = np.ones(len(surprise)), kinds.playing("symptom")
    volume = [volumes.get(entity, full) if kind in symptoms else full for entity, kind in keys]
    return Signals(
        [entity for entity, _ in keys],
        np.array([kinds.NAMES.index(kind) for kind in (*(kind for _, kind in keys), question.kind)]),
        positions,
        surprise[at],
        odds / (1 + odds) * share[at] * (np.arange(len(keys) + 1) < len(keys)),
        np.sqrt(total * excess[at]),  # n series that move alike are worth the square root of n
        size / level + _TINY,
        (whole > 0) | np.array([one.kind == "success" for one in measured])[positions],
        np.stack([*volume, full], axis=1),
        sign,
        timing,
    )


def _timing(moves: Moves, positions: Indices, sign: Numbers, most_lag: float) -> Numbers:
    """Squared correlations of the courses, over the incident and twice as long before it, at the best lag."""
    tables = []
    for onset, (length, own) in enumerate(zip(moves.lengths, positions, strict=True)):
        stride = max(1, length // _COURSE_POINTS)
        rows = moves.values[own, -max(3 * length, _LEAST_COURSE) :: stride]
        away = np.fmax((rows - moves.reference[onset, own, None]) * sign[onset, :, None], 0)
        course = np.arcsinh(away / (moves.size[onset, own, None] + _TINY))
        best: Numbers = np.zeros((len(own),) * 2, np.float32)
        for lag in range(min(int(most_lag // stride), _MOST_LAG) + 1):
            best = np.maximum(best, _standard(course[:, : -lag or None]) @ _standard(course[:, lag:]).T)
        tables.append(np.maximum(best, best.T) ** 2)
    return np.array(tables)


def _standard(course: Numbers) -> Numbers:
    centred = course - course.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + _TINY))


def _servers_share(series: list[Series], measured: list[Series], surprise: Numbers, p: Parameters) -> Numbers:
    """The chance that a call's trouble is its server's. Each other view of either end is a vote."""
    share, symptoms = np.ones_like(surprise), kinds.playing("symptom")
    views = defaultdict(list)
    for position, one in enumerate(measured):
        if (kind := kinds.role(one)) in symptoms:
            views[kind, one.client or one.entity, one.entity].append(position)
    if all(client == server for _, client, server in views):
        return share
    every = {
        (kinds.role(one), one.client, one.entity) for one in series if one.client not in (None, one.entity)
    }
    served = Counter((kind, server) for kind, _, server in every)
    made = Counter((kind, client) for kind, client, _ in every)

    kind, client, server = (np.unique(labels, return_inverse=True)[1] for labels in zip(*views, strict=True))
    is_call = np.array([one != other for _, one, other in views])
    worst = np.stack([surprise[:, own].max(axis=1) for own in views.values()], axis=1)
    for call, ((name, caller, callee), own) in enumerate(views.items()):
        if is_call[call]:
            as_bad = np.minimum(worst / (worst[:, call, None] + _TINY), 1) ** 2 * (kind == kind[call])
            as_bad[:, call] = 0
            for_server = 2 * as_bad @ (server == server[call]) - (served[name, callee] - 1)
            for_client = 2 * as_bad @ ((client == client[call]) & is_call) - (made[name, caller] - 1)
            votes = 1 + for_server - np.maximum(for_client, 0)
            share[:, own] = (1 + np.tanh(p.vote * votes / 2))[:, None] / 2
    return share
