"""Compare the time courses of two signals, and the order of their onsets."""

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.evidence.statistics import arcsinh, carried_forward
from rca_agent.ranking.parameters import COURSE_POINTS, MAX_LAG, MIN_COURSE_POINTS, TINY, Parameters


def timing(
    deviations: Deviations, positions: Indices, sign: Floats, step: float, p: Parameters
) -> tuple[Floats, Floats]:
    """Return two (spans, cause, effect) arrays, measured over each span and as long before it.

    The first is the squared correlation at the best lag. The second falls from 1 as the cause begins later
    than the effect.
    """
    correlations, orders, lag_rows = [], [], p.lag_seconds / step
    for span, ((start, end, *_), own) in enumerate(zip(deviations.spans, positions, strict=True)):
        stride, first = (
            max(1, (end - start) // COURSE_POINTS),
            max(0, min(2 * start - end, end - MIN_COURSE_POINTS)),
        )
        # A latency has no samples while no request ends, which is no recovery.
        rows = carried_forward(deviations.values[own, first:end])[:, ::stride]
        away = np.fmax((rows - deviations.reference[span, own, None]) * sign[span, :, None], 0)
        course = arcsinh(np.minimum(away / (deviations.size[span, own, None] + TINY), 1 / TINY))
        spread = deviations.spread[span, own, None] / (deviations.size[span, own, None] + TINY)
        leading = _correlations(course, min(int(lag_rows // stride), MAX_LAG))
        correlations.append(np.maximum(leading, p.reverse_weight * leading.T) ** 2)
        # A cause counts as begun at its first rise, and an effect only once it is clear.
        # A calm point outweighs a high one, so that a spike before the effect is no early onset.
        clear = np.clip(2 * 2 * spread, p.residue_share, p.effect_begun)
        late = (
            _age(np.minimum(course, clear + clear / 2), clear)
            - _age(course, np.minimum(p.cause_begun, 2 * spread))[:, None]
            - 1
        ) * np.float32(stride / max(lag_rows, 1))
        orders.append(1 / (1 + np.maximum(late, 0) ** 2) ** 2)
    return np.array(correlations), np.array(orders)


def _correlations(course: Floats, most_lag: int) -> Floats:
    """Return the best correlation of each pair, over the lags at which the first leads."""
    best: Floats = np.zeros((len(course),) * 2, np.float32)
    for lag in range(most_lag + 1):
        best = np.maximum(best, _standard(course[:, : -lag or None]) @ _standard(course[:, lag:]).T)
    return best


def _standard(course: Floats) -> Floats:
    centred = course - course.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + TINY))


def _age(course: Floats, threshold: Floats) -> Floats:
    """Return for how many points each series has mostly been above its threshold."""
    above = np.cumsum(np.minimum(course[:, ::-1], 1) - threshold, axis=1)
    return np.asarray(above.argmax(axis=1), np.float32)
