"""Which of two troubled entities is the callee, by the size of their symptoms.

This compares series with each other, so it speaks only where their names state the same unit.
"""

from collections import defaultdict
from math import log
from statistics import fmean

from rca_agent.ranking.evidence.kinds import ERRORS, LATENCY, SYMPTOMS, TRAFFIC, role
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import CLEAR
from rca_agent.ranking.evidence.signals import ramp
from rca_agent.window.window import Window

DECISIVE = 0.25  # a log ratio or an edge's weight this large is a whole vote
_UNITS = {LATENCY: ("seconds", "milliseconds"), ERRORS: ("ratio", "percent")}
_USUAL_UNITS = {LATENCY: _UNITS[LATENCY], TRAFFIC: ("per_second",)}


class Sizes:
    def __init__(self, window: Window, anomalies: Anomalies) -> None:
        shifts = anomalies.shifts
        self._moves: dict[str, dict[tuple[str, str], tuple[float, float]]] = defaultdict(dict)
        for row in (anomalies.strength > CLEAR).nonzero()[0].tolist():
            one, move = window.series[row], abs(shifts.current[row] - shifts.reference[row])
            kind = role(one)
            if (
                kind in SYMPTOMS
                and one.unit in _UNITS[kind]
                and one.client is None
                and row not in window.worst
            ):
                self._moves[one.entity][kind, one.metric] = float(shifts.reference[row]), float(move)
        self._usual: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        for row, (one, level) in enumerate(zip(window.series, shifts.reference.tolist(), strict=True)):
            if (
                one.unit in _USUAL_UNITS.get(one.kind, ())
                and not one.client
                and row not in window.worst
                and level > 0
            ):
                self._usual[one.entity, one.kind][one.metric] = level

    def usual_vote(self, callee: str, caller: str) -> float:
        """The same in quiet times. A caller waits for its callee, so it is slower unless it calls rarely."""
        slower = self._usual_ratio(caller, callee, LATENCY)
        rarer = max(self._usual_ratio(caller, callee, TRAFFIC), 0.0)
        return _clipped(slower if slower > 0 else min(slower + rarer, 0.0))

    def _usual_ratio(self, one: str, other: str, kind: str) -> float:
        first, second = self._usual.get((one, kind), {}), self._usual.get((other, kind), {})
        return fmean([log(first[metric] / second[metric]) for metric in first.keys() & second.keys()] or [0])

    def vote(self, callee: str, caller: str) -> float:
        """From -1 to 1; above zero if the first seems the callee."""
        first, second = self._moves.get(callee, {}), self._moves.get(caller, {})
        votes = []
        for kind, metric in sorted(first.keys() & second.keys()):
            (usual, move), (other_usual, other_move) = first[kind, metric], second[kind, metric]
            larger = log(move / other_move)
            if kind == ERRORS:  # callers pass on a share of the failures
                votes.append(_within(larger, 10) * _clipped(larger))
            elif min(usual, other_usual) > 0:  # the caller's own time dilutes a delay that it passes on
                votes.append(_within(larger, 2) * _clipped(larger + log(other_usual / usual)))
        return sum(votes) / len(votes) if votes else 0.0

    def minor_failures(self, entities: set[str]) -> set[str]:
        """Those whose share of failures rose less than half as much as another's."""
        moves = [
            (entity, metric, move)
            for entity in entities
            for (kind, metric), (_, move) in self._moves.get(entity, {}).items()
            if kind == ERRORS
        ]
        worst = {metric: move for _, metric, move in sorted(moves, key=lambda one: one[2])}
        return {entity for entity, metric, move in moves if move < worst[metric] / 2}


def _within(log_ratio: float, factor: float) -> float:
    """Fades to 0 as two moves come to differ by this factor, and so are not the same trouble passed on."""
    return 1 - ramp(abs(log_ratio), 0.6 * log(factor), log(factor))


def _clipped(log_ratio: float) -> float:
    return max(-1.0, min(log_ratio / DECISIVE, 1.0))
