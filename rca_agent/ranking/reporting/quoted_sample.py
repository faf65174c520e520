"""Choose the sample that a report quotes for an anomaly: the typical one, the peak or the latest."""

from typing import NamedTuple

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.anomaly import Anomaly
from rca_agent.ranking.evidence.statistics import quantile
from rca_agent.ranking.parameters import GROWING, NOTABLE, Parameters
from rca_agent.report.model import Measure


class QuotedSample(NamedTuple):
    row: int
    measure: Measure


def quoted_sample(
    values: Floats, anomaly: Anomaly, shown: int, climbs: bool, oversampling: float, p: Parameters
) -> QuotedSample | None:
    """Choose among the charted rows, from `shown` on. Return None if none of them shows the anomaly.

    A series that `climbs` to a limit is quoted where it is nearest to it.
    """
    span, sign, baseline = anomaly
    first = max(span.start, shown)
    rows = first + np.flatnonzero(np.isfinite(values[first : span.end]))
    deviations = sign * (values[rows] - baseline.level)
    if not (deviations > 0).any():
        return None
    if climbs:
        is_latest = span.end == len(values) and deviations[-1] >= deviations.max() - baseline.sigma
        return (
            QuotedSample(int(rows[-1]), "latest")
            if is_latest
            else QuotedSample(int(rows[deviations.argmax()]), "peak")
        )
    typical = int(np.argsort(deviations, kind="stable")[len(deviations) // 2])
    (recent,) = quantile(
        deviations[-max(round(p.calm_samples * oversampling), int(NOTABLE * len(deviations))) :], 1 / 2
    )
    if (
        span.end == len(values)
        and min(recent, deviations[-1]) > GROWING * deviations[typical] > baseline.sigma
    ):
        return QuotedSample(int(rows[-1]), "latest")
    if deviations[typical] > max(baseline.sigma, NOTABLE * deviations.mean()):
        return QuotedSample(int(rows[typical]), "typical")
    return QuotedSample(int(rows[deviations.argmax()]), "peak")
