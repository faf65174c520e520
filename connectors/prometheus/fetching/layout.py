"""How the rows of the query results become the columns of a batch, worked out once for a set of series."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.prometheus.naming.series import Column

# A column has several parts if it is one call, measured by several replicas or at several addresses.
Part = tuple[str, ...]
Row = tuple[int, int]  # the position of a query's result, and of a series in it
Join = Literal["min", "max", "sum", "weighted_mean"]


class Layout:
    """Index arrays that move all samples to their columns without a Python loop over the series."""

    def __init__(
        self, columns: Mapping[str, Column], rows: Mapping[str, Mapping[Part, Sequence[Row]]]
    ) -> None:
        """`rows` lists, for each column and each of its parts, the series that report that part."""
        names = sorted(columns)
        self.names = pd.Index(names)
        # The work array has a slot for each column, followed by one for each part of the joined columns.
        self._size = len(names)
        part_slots: dict[str, dict[Part, int]] = defaultdict(dict)
        copies: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for slot, name in enumerate(names):
            for part, duplicates in (parts := rows[name]).items():
                if len(parts) > 1:
                    slot = part_slots[name][part] = self._size
                    self._size += 1
                for number, (result, row) in enumerate(duplicates):
                    copies[number, result].append((slot, row))
        self._copies = [(*key, *np.array(pairs).T) for key, pairs in sorted(copies.items())]

        joins: dict[tuple[Join, int], list[list[int]]] = defaultdict(list)
        for name, slots in part_slots.items():
            join, weights = _join_of(columns[name], part_slots)
            joins[join, len(slots)].append([bisect_left(names, name), *slots.values(), *weights])
        self._joins = [(join, count, np.array(slots)) for (join, count), slots in joins.items()]

    def assemble(self, results: Sequence[Floats], times: int) -> Floats:
        """Return the samples as (columns, times). Each result is (series, times)."""
        values = np.empty((self._size, times))
        for number, result, slots, rows in self._copies:
            # Duplicates come from double scrapes, or from both ends of a call, and must not add up.
            values[slots] = np.fmax(values[slots], results[result][rows]) if number else results[result][rows]
        for join, count, slots in self._joins:
            parts, weights = values[slots[:, 1 : 1 + count]], values[slots[:, 1 + count :]]
            values[slots[:, 0]] = _join(join, parts, weights)
        return values[: len(self.names)].copy() if self._joins else values


def _join_of(column: Column, part_slots: Mapping[str, Mapping[Part, int]]) -> tuple[Join, list[int]]:
    """Return how a column's parts are joined and, for a mean, the slots of their request rates."""
    if column.info.kind == "alive":
        return "min", []
    if column.info.unit not in ("seconds", "ratio"):
        return "sum", []
    metric, brace, labels = column.name.partition("{")
    prefix = metric.removesuffix("latency_seconds").removesuffix("error_ratio")
    parts, requests = (
        part_slots[column.name],
        part_slots.get(f"{prefix}requests_per_second{brace}{labels}", {}),
    )
    if parts.keys() <= requests.keys():
        return "weighted_mean", [requests[part] for part in parts]
    return "max", []


def _join(join: Join, parts: Floats, weights: Floats) -> Floats:
    """Reduce `parts` from (columns, parts, times) to (columns, times). `weights` has the same shape."""
    if join in ("min", "max"):
        return np.asarray((np.fmin if join == "min" else np.fmax).reduce(parts, axis=1))
    present = ~np.isnan(parts)
    if join == "sum":
        return np.where(present.any(axis=1), np.nansum(parts, axis=1), np.nan)
    weights = np.nan_to_num(weights) * present
    total = weights.sum(axis=1)
    return np.asarray(np.nansum(parts * weights, axis=1) / np.where(total > 0, total, np.nan))
