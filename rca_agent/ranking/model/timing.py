"""Whether two signals keep time with each other, and whether one came too late to cause the other."""

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.ranking.evidence.moves import Moves
from rca_agent.ranking.evidence.samples import TINY, arcsinh, carried_forward
from rca_agent.ranking.parameters import Parameters

_COURSE_POINTS, _LEAST_COURSE, _MOST_LAG = 8, 10, 2
# A cause has begun once it stirs, and an effect only when it is plain: at these shares of its move, or at
# two and four times its usual spread if that comes sooner.
_BEGUN, _UNMISTAKABLE = 0.25, 0.45


def timing(
    moves: Moves, positions: Indices, sign: Floats, step: float, p: Parameters
) -> tuple[Floats, Floats]:
    """Both are (onsets, cause, effect), over the incident and as long before it.

    The first is the squared correlation of the courses at the best lag. The second falls from 1 as the cause
    begins later than the effect.
    """
    correlations, orders, lag_rows = [], [], p.lag / step
    for onset, (length, own) in enumerate(zip(moves.lengths.tolist(), positions, strict=True)):
        stride = max(1, length // _COURSE_POINTS)
        # A latency has no samples while no request ends, which is no return to usual.
        rows = carried_forward(moves.values[own, -max(2 * length, _LEAST_COURSE) :])[:, ::stride]
        away = np.fmax((rows - moves.reference[onset, own, None]) * sign[onset, :, None], 0)
        course = arcsinh(np.minimum(away / (moves.size[onset, own, None] + TINY), 1 / TINY))
        spread = moves.spread[onset, own, None] / (moves.size[onset, own, None] + TINY)
        leading = _correlations(course, min(int(lag_rows // stride), _MOST_LAG))
        correlations.append(np.maximum(leading, p.reverse * leading.T) ** 2)
        late = (
            _age(course, np.minimum(_UNMISTAKABLE, 4 * spread))
            - _age(course, np.minimum(_BEGUN, 2 * spread))[:, None]
            - 1
        ) * np.float32(stride / max(lag_rows, 1))
        orders.append(1 / (1 + np.maximum(late, 0) ** 2))
    return np.array(correlations), np.array(orders)


def _correlations(course: Floats, most_lag: int) -> Floats:
    """The best of each pair, where the first leads."""
    best: Floats = np.zeros((len(course),) * 2, np.float32)
    for lag in range(most_lag + 1):
        best = np.maximum(best, _standard(course[:, : -lag or None]) @ _standard(course[:, lag:]).T)
    return best


def _standard(course: Floats) -> Floats:
    centred = course - course.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + TINY))


def _age(course: Floats, threshold: Floats) -> Floats:
    """For how many points each has mostly been above the threshold."""
    above = np.cumsum(np.minimum(course[:, ::-1], 1) - threshold, axis=1)
    return np.asarray(above.argmax(axis=1), np.float32)
