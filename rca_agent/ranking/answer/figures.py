"""Which of a move's samples is quoted."""

from typing import NamedTuple

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.course import Course
from rca_agent.ranking.evidence.samples import quantile
from rca_agent.ranking.parameters import FELT, GROWING, Parameters
from rca_agent.report.model import Measure


class Figure(NamedTuple):
    row: int
    measure: Measure


def figure_of(
    values: Floats, course: Course, shown: int, climbs: bool, hold: float, p: Parameters
) -> Figure | None:
    """Among the rows from `shown` on, which are charted. None if none of those shows the move.

    What `climbs` to a limit is quoted where it is nearest to it.
    """
    span, sign, usual = course
    first = max(span.start, shown)
    rows = first + np.flatnonzero(np.isfinite(values[first : span.end]))
    moves = sign * (values[rows] - usual.level)
    if not (moves > 0).any():
        return None
    if climbs:
        is_latest = span.end == len(values) and moves[-1] >= moves.max() - usual.sigma
        return Figure(int(rows[-1]), "latest") if is_latest else Figure(int(rows[moves.argmax()]), "peak")
    typical = int(np.argsort(moves, kind="stable")[len(moves) // 2])
    (recent,) = quantile(moves[-max(round(p.calm_samples * hold), int(FELT * len(moves))) :], 1 / 2)
    if span.end == len(values) and min(recent, moves[-1]) > GROWING * moves[typical] > usual.sigma:
        return Figure(int(rows[-1]), "latest")
    if moves[typical] > max(usual.sigma, FELT * moves.mean()):
        return Figure(int(rows[typical]), "typical")
    return Figure(int(rows[moves.argmax()]), "peak")
