"""The input of the estimators: a validated table, and the design matrix of its rows and their lags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from connectors.arrays import Floats, Indices, Mask
from connectors.errors import InputError
from rca_agent.discovery.regression import EXACT, Cell, correlation, dependent_columns, select

_MIN_ROWS = 8
_BLOCK_ROWS = 1024
_MAX_VARIANCE = 1e100  # between this and its inverse, products of variances neither overflow nor vanish
_REMEDY = "rca_agent.discover prepares such data by itself."


@dataclass(frozen=True)
class Sample:
    """The `rows` of a centred time series to learn from, each with its `lags` preceding rows.

    Lags are looked up in `values`, so they stay correct when rows are left out or repeated.
    """

    values: Floats  # (time, variables); quickest with each variable contiguous
    rows: Indices
    lags: int

    @classmethod
    def of(cls, values: Floats, lags: int, present: Mask | None = None) -> "Sample":
        """Take every row that is `present`, if its `lags` preceding rows are present too."""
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
        """The uncentred second moments of the design's columns."""
        return np.asarray(self.design.T @ self.design / len(self.rows))

    @cached_property
    def covariances(self) -> Floats:
        mean = self.design.mean(axis=0)
        return np.asarray(self.moments - mean * mean[:, None])

    def by_lag(self, rows: NDArray[Cell]) -> NDArray[Cell]:
        """Reshape from (variables, columns of the design) to (lags + 1, effect, cause)."""
        return np.ascontiguousarray(rows.reshape(self.width, -1, self.width).transpose(1, 0, 2))

    def oldest_first(self, order: Indices | None = None) -> Indices:
        """Order the design's columns causally: first the past, and then the present in `order`."""
        past = np.arange(self.width * (self.lags + 1)).reshape(-1, self.width)[:0:-1].ravel()
        return np.concatenate([past, np.arange(self.width) if order is None else order])

    def determined(self, tolerance: float = EXACT) -> Mask:
        """Mark the variables that are constant, or a linear function of earlier columns and the past."""
        dependent = dependent_columns(select(self.covariances, self.oldest_first()), tolerance)
        flat = np.diagonal(self.covariances) <= EXACT * np.diagonal(self.moments)
        return np.asarray((dependent.reshape(-1, self.width) | flat.reshape(-1, self.width)).any(axis=0))

    def resampled(self, random: np.random.Generator, block: int) -> "Sample":
        """Draw a circular block bootstrap sample, which keeps the dependence that the lags do not cover."""
        count = len(self.rows)
        starts = random.integers(count, size=-(-count // block))
        return replace(self, rows=self.rows[(starts[:, None] + np.arange(block)).ravel()[:count] % count])


@dataclass(frozen=True)
class Table:
    """A table that was passed to an estimator's `fit`, validated and standardised."""

    values: Floats  # (rows, columns), each column with mean 0 and variance 1
    spread: Floats  # each column's standard deviation in its original unit
    names: Sequence[str]

    @classmethod
    def of(cls, table: ArrayLike) -> "Table":
        numbers, names = _numbers(table)
        values = np.array(numbers, order="F")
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
        """Return all rows as a sample, or refuse a table with too few rows or with collinear columns.

        With barely more rows than coefficients, a regression finds edges everywhere.
        """
        count, width = self.values.shape
        needed = max(rows_per_coefficient * (lags + 1) * width, _MIN_ROWS) + lags
        if count < needed:
            raise InputError(
                f"{width} columns with {lags} lags need at least {needed} rows, not {count}. {_REMEDY}"
            )
        sample = Sample.of(self.values, lags)
        past = " and of earlier rows" if lags else ""
        _refuse(self.names, _collinear(sample), f"is a linear function of other columns{past}")
        return sample

    def in_raw_units(self, matrices: Floats) -> Floats:
        """Convert coefficients of shape (..., effect, cause) from standardised to original units."""
        return matrices * self.spread[:, None] / self.spread


def sample_of_moments(table: ArrayLike, lags: int) -> tuple[Sample, Sequence[str]]:
    """Validate a table for an estimator that reads only covariances. Returns its sample and column names.

    Standardising a copy of a tall table takes as long as the covariances do, so the table is read just once.
    Only if the result is suspect does `Table` rescale the columns, or name the one that is at fault.
    """
    values, names = _numbers(table)
    if len(values) >= _MIN_ROWS + lags:
        sample = _RawSample(values, np.arange(lags, len(values)), lags)
        with np.errstate(all="ignore"):
            variances = np.diagonal(sample.covariances)
        lowest = np.maximum(1 / _MAX_VARIANCE, EXACT * np.diagonal(sample.moments))
        if ((lowest < variances) & (variances < _MAX_VARIANCE)).all() and not _collinear(sample).any():
            return sample, names
    return Table.of(table).sample(lags, rows_per_coefficient=0), names


class _RawSample(Sample):
    """All rows of `values` that are not centred. Its moments are about the mean of the first block."""

    @cached_property
    def _block_averages(self) -> tuple[Floats, Floats]:
        """The design's first and second moments, summed over blocks of rows that stay in the cache."""
        lags, columns = self.lags, self.width * (self.lags + 1)
        step = max(_BLOCK_ROWS, 4 * columns)
        centre, ones = self.values[:step].mean(axis=0), np.ones(step)
        sums, products = np.zeros(columns), np.zeros((columns, columns))
        for start in range(0, len(self.rows), step):
            design = self.values[start : start + step + lags] - centre
            if lags:
                design = Sample.of(design, lags).design
            sums += ones[: len(design)] @ design
            products += design.T @ design
        return sums / len(self.rows), products / len(self.rows)

    @cached_property
    def moments(self) -> Floats:
        return self._block_averages[1]

    @cached_property
    def covariances(self) -> Floats:
        mean, moments = self._block_averages
        return moments - mean * mean[:, None]


def _numbers(table: ArrayLike) -> tuple[Floats, list[str]]:
    """Return the table as floats of shape (rows, columns), and the columns' names as errors quote them."""
    try:
        values = np.asarray(table, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Only numbers can be fitted, {_non_numeric_part(table)}: {error}.") from None
    if values.ndim != 2 or not values.size:
        raise InputError(f"Expected a table of shape (rows, columns), not of shape {values.shape}.")
    return values, [repr(name) for name in getattr(table, "columns", range(values.shape[1]))]


def _collinear(sample: Sample) -> Mask:
    if len(sample.rows) > len(sample.covariances):
        return sample.determined()
    # With so few rows every column is a function of all the others, so only copies can be detected.
    copies = np.tril(correlation(sample.covariances) ** 2 >= 1 - EXACT, -1)
    return np.asarray(copies[: sample.width].any(axis=1))


def _refuse(names: Sequence[str], faulty: Mask, fault: str) -> None:
    if faulty.any():
        raise InputError(f"Column {names[int(faulty.argmax())]} {fault}. {_REMEDY}")


def _non_numeric_part(table: ArrayLike) -> str:
    """Say what kept the table from being converted to numbers, as a clause of the error message."""
    cells = np.array(table, dtype=object)
    names = getattr(table, "columns", range(cells.shape[-1] if cells.ndim == 2 else 0))
    for name, column in zip(names, cells.T if cells.ndim == 2 else (), strict=True):
        try:
            column.astype(np.float64)
        except (TypeError, ValueError):
            return f"and column {name!r} holds something else"
    return "in rows of equal length"
