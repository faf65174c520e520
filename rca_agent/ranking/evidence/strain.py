"""Series with a limit are judged by how close they are to it.

A share u of the limit counts as u / (1 - u), like the length of a queue, so a slow climb ends in a jump.
"""

from collections.abc import Iterator

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.limits import room, used
from rca_agent.window.window import Window


def strain(share: Floats, p: Parameters) -> Floats:
    return share / (1 + p.headroom - share)


class Strained:
    """The window's rows, with those that have a limit transformed as they are read."""

    def __init__(self, window: Window, excluded: Mask, p: Parameters) -> None:
        self.window, self.excluded, self._p = window, excluded, p
        self._limits = np.full(len(window.series), np.nan, window.values.dtype)
        self._limits[list(window.limits)] = list(window.limits.values())

    def __getitem__(self, rows: Indices) -> Floats:
        return self._transformed(rows, self.window.values[rows])

    def chunks(self) -> Iterator[tuple[Indices, Floats]]:
        return ((rows, self._transformed(rows, values)) for rows, values in self.window.values.chunks())

    def _transformed(self, rows: Indices, values: Floats) -> Floats:
        if np.isnan(limits := self._limits[rows]).all():
            return values
        upper = limits[limits > 0, None]
        values[limits > 0] = strain(np.clip(values[limits > 0] / upper, 0, 1), self._p) * upper
        for position, row in zip(np.flatnonzero(limits == 0), rows[limits == 0], strict=True):
            values[position] = self._running_out(row)
        return values

    def _running_out(self, row: int) -> Floats:
        """Room that is left still falls as it runs out. A certificate counts as valid or expired."""
        values = np.where(self.excluded, np.nan, self.window.values[row])
        if kinds.role(self.window.series[row]) == kinds.CERTIFICATE:
            return np.asarray(np.heaviside(values, 0))
        return strain(used(values, 0), self._p) * -room(values)
