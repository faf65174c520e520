"""Series that are computed as they are read, so that a large window needs no second copy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices

_CHUNK = 256  # series at once, so that only the result takes much memory


def chunks(count: int) -> list[Indices]:
    """Split the positions of `count` series into runs that are small enough to read at once."""
    return [np.arange(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK)]


class Rows(Protocol):
    """An array of shape (series, times), or something that computes its rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: Indices, /) -> Floats:
        """Return a copy of the series at these positions."""


@dataclass(frozen=True)
class LazyGrid:
    """Named `Rows` on a time grid."""

    names: list[str]
    times: pd.Index
    dtype: np.dtype[Any]
    read: Callable[[Indices], Floats]

    @classmethod
    def of(cls, grid: pd.DataFrame) -> Self:
        values = grid.to_numpy().T
        return cls(grid.columns.tolist(), grid.index, values.dtype, lambda rows: values[rows])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.names), len(self.times)

    def __getitem__(self, rows: Indices) -> Floats:
        return self.read(rows)

    def take(self, order: Indices) -> Self:
        return replace(self, names=[self.names[i] for i in order], read=lambda rows: self[order[rows]])

    def map(self, function: Callable[[Floats], Floats]) -> Self:
        """Apply a function that treats each series on its own, and keeps the shape and the type."""
        return replace(self, read=lambda rows: function(self[rows]))

    def to_frame(self) -> pd.DataFrame:
        values = np.empty(self.shape, self.dtype)
        for chunk in chunks(len(self.names)):
            values[chunk] = self[chunk]
        return pd.DataFrame(values.T, self.times, self.names, copy=False)
