"""The window's samples with earlier incidents blanked out, so that those set no baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.parameters import MIN_INCIDENT, MIN_LEARNED
from rca_agent.window.merged import MergedValues
from rca_agent.window.window import Window


@dataclass(frozen=True)
class History:
    """Rows are blanked as they are read, since an analysis reads few of a large window's."""

    values: MergedValues  # (series, times), as in the window
    excluded: Mask  # (times,)

    @classmethod
    def of(cls, window: Window, incidents: Sequence[tuple[float, float]]) -> Self:
        """The incidents are (start, end). They stay in if too little would be left without them."""
        excluded = np.zeros(len(window.times), dtype=bool)
        for start, end in incidents:
            if end < window.times[-1 - MIN_INCIDENT]:
                excluded |= (window.times >= start) & (window.times <= end)
        return cls(window.values, excluded & (np.count_nonzero(~excluded) >= MIN_LEARNED))

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def until(self, end: int) -> Self:
        return type(self)(self.values.during(slice(end)), self.excluded[:end])

    def __getitem__(self, rows: int | slice | Sequence[int] | Indices) -> Floats:
        values = self.values[rows]
        return np.where(self.excluded, np.nan, values) if self.excluded.any() else values
