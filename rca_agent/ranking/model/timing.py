"""Whether two signals keep time with each other, and whether one came too late to cause the other."""

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.ranking.evidence.moves import Moves
from rca_agent.ranking.evidence.samples import arcsinh, carried_forward
from rca_agent.ranking.parameters import COURSE_POINTS, LEAST_COURSE, MOST_LAG, TINY, Parameters


def timing(
    moves: Moves, positions: Indices, sign: Floats, step: float, p: Parameters
) -> tuple[Floats, Floats]:
    """Both are (spans, cause, effect), over the incident and as long before it.

    The first is the squared correlation of the courses at the best lag. The second falls from 1 as the cause
    begins later than the effect.
    """
    correlations, orders, lag_rows = [], [], p.lag / step
    for span, ((start, end, *_), own) in enumerate(zip(moves.spans, positions, strict=True)):
        stride, first = (
            max(1, (end - start) // COURSE_POINTS),
            max(0, min(2 * start - end, end - LEAST_COURSE)),
        )
        # A latency has no samples while no request ends, which is no return to usual.
        rows = carried_forward(moves.values[own, first:end])[:, ::stride]
        away = np.fmax((rows - moves.reference[span, own, None]) * sign[span, :, None], 0)
        course = arcsinh(np.minimum(away / (moves.size[span, own, None] + TINY), 1 / TINY))
        spread = moves.spread[span, own, None] / (moves.size[span, own, None] + TINY)
        leading = _correlations(course, min(int(lag_rows // stride), MOST_LAG))
        correlations.append(np.maximum(leading, p.reverse * leading.T) ** 2)
        # A cause has begun once it stirs, and an effect only when it is plain, by its move or by its spread.
        late = (
            _age(course, np.clip(2 * 2 * spread, p.trace, p.unmistakable))
            - _age(course, np.minimum(p.begun, 2 * spread))[:, None]
            - 1
        ) * np.float32(stride / max(lag_rows, 1))
        orders.append(1 / (1 + np.maximum(late, 0) ** 2) ** 2)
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
