"""How a few series moved together before the incident."""

from math import isnan

import numpy as np
import pandas as pd

from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import CLEAR, quantiles
from rca_agent.window.window import Floats

SIGNIFICANT = 4.0  # standard errors: chance gives that to under one pair in ten thousand
_TYPICAL_CHANGE = 0.7  # a quantile; the median would be zero for a series that often stands still
_DIGITS = 9  # of a change relative to its level


class History:
    """Of the window's given rows. It compares ranks, since one shared spike can fake a correlation."""

    def __init__(self, anomalies: Anomalies, rows: list[int]) -> None:
        self._place = {row: place for place, row in enumerate(rows)}
        quiet, shifts = anomalies.quiet[rows], anomalies.shifts
        levels = _levels(quiet)
        # Free of units and rounded, so that equal changes tie whatever the unit.
        changes = (np.diff(quiet) / levels[:, None]).round(_DIGITS)
        (typical,) = quantiles(np.abs(changes), _TYPICAL_CHANGE)
        self._variation = np.log(typical + 10.0**-_DIGITS)
        moved = np.abs(shifts.current - shifts.reference)[rows] / levels
        self._loudness = np.log(np.where(anomalies.strength[rows] > CLEAR, moved, np.nan)) - self._variation
        ranks = pd.DataFrame(changes.T).rank()
        self._centred = (ranks - ranks.mean()).to_numpy().T

    def correlation(self, cause: int, effect: int, lag: int) -> tuple[float, float]:
        """Of their changes, and the same in standard errors."""
        before, after = self._centred[self._place[cause]], self._centred[self._place[effect]]
        before, after = before[: len(before) - lag], after[lag:]
        both = ~np.isnan(before + after)
        before, after = before[both], after[both]
        size = np.sqrt((before @ before) * (after @ after)) or 1.0
        correlation = round(float(before @ after / size), 4)
        return correlation, correlation * len(before) ** 0.5

    def closest(self, one: int, other: int) -> tuple[float, float]:
        """The same at the best lag. Targets are scraped in turn, so either may seem a row ahead."""
        return max(self.correlation(*at) for at in ((one, other, 0), (one, other, 1), (other, one, 1)))

    def livelier(self, one: int, other: int) -> float:
        """The log of how much more the first varies, each relative to its level."""
        return self._lead(self._variation, one, other)

    def louder(self, one: int, other: int) -> float:
        """The same for their moves in the incident, relative to that variation; 0 unless both moved."""
        return self._lead(self._loudness, one, other)

    def _lead(self, measure: Floats, one: int, other: int) -> float:
        lead = float(measure[self._place[one]] - measure[self._place[other]])
        return 0.0 if isnan(lead) else round(lead, 4)


def _levels(values: Floats) -> Floats:
    size = np.abs(values)
    (typical,) = quantiles(size, 0.5)
    return np.where(typical > 0, typical, np.fmax.reduce(size, axis=1, initial=np.finfo(float).tiny))
