"""What an estimator learns from: rows of a table, each with the rows before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError
from rca_agent.discovery.regression import EXACT, correlation, dependent_columns, select

_FEWEST_ROWS = 8
_REMEDY = "rca_agent.discover prepares such data by itself."

Cell = TypeVar("Cell", bound=np.generic)


@dataclass(frozen=True)
class Sample:
    """The centred `values` at `rows`. Leaving rows out or repeating them never disturbs their lags."""

    values: Floats  # (time, variables); quickest with each variable contiguous
    rows: Indices
    lags: int

    @classmethod
    def of(cls, values: Floats, lags: int, present: Mask | None = None) -> "Sample":
        """Every row that is present along with its `lags` predecessors."""
        usable = np.ones(len(values), bool) if present is None else present
        rows = np.flatnonzero(usable[lags:]) + lags
        for lag in range(1, lags + 1):
            rows = rows[usable[rows - lag]]
        return cls(values, rows, lags)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def design(self) -> Floats:
        """Shape (rows, (lags + 1) * width): variable j at lag k is column k * width + j."""
        series = self.values.T
        if len(self.rows) and (np.diff(self.rows) == 1).all():
            first, last = self.rows[0], self.rows[-1] + 1
            blocks = [series[:, first - lag : last - lag] for lag in range(self.lags + 1)]
        else:
            blocks = [series.take(self.rows - lag, axis=1) for lag in range(self.lags + 1)]
        return (np.vstack(blocks) if self.lags else blocks[0]).T

    @cached_property
    def moments(self) -> Floats:
        return np.asarray(self.design.T @ self.design / len(self.rows))

    @cached_property
    def covariances(self) -> Floats:
        mean = self.design.mean(axis=0)
        return np.asarray(self.moments - mean * mean[:, None])

    def by_lag(self, rows: NDArray[Cell]) -> NDArray[Cell]:
        """From shape (variables, columns of the design) to (lags + 1, effect, cause)."""
        return np.ascontiguousarray(rows.reshape(self.width, -1, self.width).transpose(1, 0, 2))

    def oldest_first(self, order: Indices | None = None) -> Indices:
        """Columns of the design so that causes precede effects: the past, then the present in `order`."""
        past = np.arange(self.width * (self.lags + 1)).reshape(-1, self.width)[:0:-1].ravel()
        return np.concatenate([past, np.arange(self.width) if order is None else order])

    def determined(self, tolerance: float = EXACT) -> Mask:
        """Variables that follow linearly from earlier ones and the past, so that they have no noise."""
        dependent = dependent_columns(select(self.covariances, self.oldest_first()), tolerance)
        flat = np.diagonal(self.covariances) <= EXACT * np.diagonal(self.moments)
        return np.asarray((dependent.reshape(-1, self.width) | flat.reshape(-1, self.width)).any(axis=0))

    def resampled(self, random: np.random.Generator, block: int) -> "Sample":
        """Circular blocks of consecutive rows, which keep whatever dependence the lags do not cover."""
        count = len(self.rows)
        starts = random.integers(count, size=-(-count // block))
        return replace(self, rows=self.rows[(starts[:, None] + np.arange(block)).ravel()[:count] % count])


@dataclass(frozen=True)
class Table:
    """A table that was checked and standardised for one of the bare estimators."""

    values: Floats
    spread: Floats
    names: Sequence[str]

    @classmethod
    def of(cls, table: ArrayLike) -> "Table":
        try:
            values = np.array(table, dtype=np.float64, order="F")
        except (TypeError, ValueError) as error:
            raise InputError(f"Only numbers can be fitted, {_first_text(table)}: {error}.") from None
        if values.ndim != 2 or not values.size:
            raise InputError(f"Expected a table of shape (rows, columns), not of shape {values.shape}.")
        names = [repr(name) for name in getattr(table, "columns", range(values.shape[1]))]
        lowest, highest = values.min(axis=0), values.max(axis=0)
        _refuse(names, ~(np.isfinite(lowest) & np.isfinite(highest)), "has missing or infinite values")
        _refuse(names, lowest == highest, "is constant")
        size = np.maximum(-lowest, highest)  # dividing by it keeps squares from overflowing
        values /= size
        values -= values.mean(axis=0)
        spread = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
        values /= spread
        return cls(values, spread * size, names)

    def sample(self, lags: int, rows_per_coefficient: int = 2) -> Sample:
        """Refused if the rows are too few: just above one per coefficient, a fit finds edges everywhere."""
        count, width = self.values.shape
        coefficients = (lags + 1) * width
        needed = max(rows_per_coefficient * coefficients, _FEWEST_ROWS) + lags
        if count < needed:
            raise InputError(
                f"{width} columns with {lags} lags need at least {needed} rows, not {count}. {_REMEDY}"
            )
        sample = Sample.of(self.values, lags)
        if len(sample.rows) > coefficients:
            dependent = sample.determined()
        else:  # every column is then a function of all the others, so only copies can be told
            copies = np.tril(correlation(sample.covariances) ** 2 >= 1 - EXACT, -1)
            dependent = np.asarray(copies[:width].any(axis=1))
        past = " and of earlier rows" if lags else ""
        _refuse(self.names, dependent, f"is a linear function of other columns{past}")
        return sample

    def in_raw_units(self, matrices: Floats) -> Floats:
        return matrices * self.spread[:, None] / self.spread


def _refuse(names: Sequence[str], faulty: Mask, fault: str) -> None:
    if faulty.any():
        raise InputError(f"Column {names[int(faulty.argmax())]} {fault}. {_REMEDY}")


def _first_text(table: ArrayLike) -> str:
    cells = np.array(table, dtype=object)
    names = getattr(table, "columns", range(cells.shape[-1] if cells.ndim == 2 else 0))
    for name, column in zip(names, cells.T if cells.ndim == 2 else (), strict=True):
        try:
            column.astype(np.float64)
        except (TypeError, ValueError):
            return f"and column {name!r} holds something else"
    return "in rows of equal length"
