"""A window's samples. Rows are merged from their replicas as they are read, so no second copy is made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.window.replicas import AGGREGATIONS, Groups, aggregate

_SAMPLES_AT_ONCE = 1 << 17  # stay in the processor's cache
_FIRST_SERIES = 32  # nearly always one of them has every sample, which spares a pass over all
_GIVEN = 0  # the recipe of a row that is not merged


@dataclass(frozen=True)
class MergedValues:
    """Reads like an array of shape (series, times) that is indexed by series. It returns copies."""

    samples: Floats  # (columns, times)
    columns: Indices  # as in `Groups`
    starts: Indices  # (series,): where a row's replicas begin in `columns`, or its position in `given`
    recipes: Indices  # (series,): the number of replicas and their aggregation, in one number
    given: Floats  # (rows, times): the rows that were set outright
    zero_is_missing: Mask  # (series,)

    @classmethod
    def of(cls, samples: Floats, groups: Groups, aggregations: Indices) -> Self:
        """`aggregations` has a position in `AGGREGATIONS` for each group."""
        recipes = groups.sizes * len(AGGREGATIONS) + aggregations
        return cls(samples, groups.columns, groups.starts, recipes, samples[:0], np.zeros(len(recipes), bool))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.recipes), self.samples.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.samples.dtype

    def __getitem__(self, rows: int | np.integer[Any] | slice | Sequence[int] | Indices) -> Floats:
        if isinstance(rows, int | np.integer):
            return np.asarray(self._alike(np.array([rows]))[0])
        wanted = (
            np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else np.asarray(rows, np.intp)
        )
        values = np.empty((len(wanted), self.shape[1]), self.dtype)
        for positions in self._batches(wanted):
            values[positions] = self._alike(wanted[positions])
        return values

    def chunks(self) -> Iterator[tuple[Indices, Floats]]:
        """Yield all rows with their values, a few at a time, in the order that is quickest to read."""
        return ((rows, self._alike(rows)) for rows in self._batches(np.arange(self.shape[0])))

    def during(self, times: slice | Mask) -> Self:
        return replace(self, samples=self.samples[:, times], given=self.given[:, times])

    def at(self, time: int) -> Floats:
        """Return (series,): every row's value at one position in time."""
        return self.during(slice(time, time + 1 or None))[:][:, 0]

    def has_samples(self) -> Mask:
        """Return (times,): whether any series has a sample then."""
        filled = np.asarray(~np.isnan(self[:_FIRST_SERIES]).all(axis=0))
        if not filled.all():
            filled[~filled] = self.during(~filled).counts() > 0
        return filled

    def counts(self) -> Indices:
        """Return (times,): how many series have a sample then."""
        none = np.zeros(self.shape[1], np.intp)
        return sum((np.count_nonzero(values == values, axis=0) for _, values in self.chunks()), none)

    def with_rows(self, rows: Mapping[int, Floats]) -> Self:
        """Replace rows, and append those that follow the last one."""
        if not rows:
            return self
        added = (0, max(0, max(rows) + 1 - self.shape[0]))
        starts, recipes = np.pad(self.starts, added), np.pad(self.recipes, added)
        zero_is_missing = np.pad(self.zero_is_missing, added)
        starts[list(rows)], recipes[list(rows)] = len(self.given) + np.arange(len(rows)), _GIVEN
        given = np.vstack([self.given, *rows.values()], dtype=self.dtype)
        return replace(self, starts=starts, recipes=recipes, given=given, zero_is_missing=zero_is_missing)

    def without_zeros(self, rows: Sequence[int]) -> Self:
        """Read a zero in these rows as no sample."""
        marked = self.zero_is_missing.copy()
        marked[rows] = True
        return replace(self, zero_is_missing=marked)

    def _batches(self, rows: Indices) -> Iterator[Indices]:
        """Split the positions in `rows` into small batches, each of one recipe."""
        recipes = self.recipes[rows]
        for recipe in np.unique(recipes).tolist():
            positions = np.flatnonzero(recipes == recipe)
            at_once = 1 + _SAMPLES_AT_ONCE // (1 + max(1, recipe // len(AGGREGATIONS)) * self.shape[1])
            yield from (positions[first : first + at_once] for first in range(0, len(positions), at_once))

    def _alike(self, rows: Indices) -> Floats:
        """Return the values of rows that have one recipe."""
        size, code = divmod(int(self.recipes[rows[0]]), len(AGGREGATIONS))
        if size:
            members = self.columns[self.starts[rows] + np.arange(size)[:, None]]
            values = aggregate(self.samples[members], AGGREGATIONS[code])
        else:
            values = self.given[self.starts[rows]]
        if (marked := self.zero_is_missing[rows]).any() and not values.all():
            values[(values == 0) & marked[:, None]] = np.nan
        return values
