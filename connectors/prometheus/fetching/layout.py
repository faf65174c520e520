"""How the rows of the query results become the columns of a batch, worked out once for a set of series."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices
from connectors.prometheus.naming.series import Column

# A column has several parts if it is one call, measured by several replicas or at several addresses.
Part = tuple[str, ...]
Join = Literal["min", "max", "sum", "weighted_mean"]


class Chosen(NamedTuple):
    """The series of one query result that are to be read. The lists have the same length."""

    rows: list[int]  # their positions in the result
    columns: list[Column]
    parts: list[Part]


class Layout:
    """Index arrays that move all samples to their columns without a Python loop over the series."""

    def __init__(self, results: Sequence[Chosen]) -> None:
        # Nothing here makes a container for each series: the garbage collector would triple the time.
        series = [column for result in results for column in result.columns]
        self.columns: dict[str, Column] = {}
        for column in series:
            self.columns.setdefault(column.name, column)
        names = sorted(self.columns)
        self.names = pd.Index(names)
        positions = dict(zip(names, range(len(names)), strict=True))
        slots = np.array([positions[column.name] for column in series], np.intp)

        # The work array has a slot for each column, followed by one for each part of a column with several.
        parts = [part for result in results for part in result.parts]
        shared = np.flatnonzero(np.bincount(slots)[slots] > 1).tolist()
        first_parts: dict[str, Part] = {}
        joined = {
            series[at].name
            for at in shared
            if first_parts.setdefault(series[at].name, parts[at]) != parts[at]
        }
        part_slots: dict[str, dict[Part, int]] = defaultdict(dict)
        self._size = len(names)
        for at in shared:
            if (name := series[at].name) in joined:
                slots[at] = slot = part_slots[name].setdefault(parts[at], self._size)
                self._size += slot == self._size

        # Each pass copies, from one result, at most one series into each slot.
        self._copies: list[tuple[int, int, Indices, Indices]] = []
        repeats, first = _repeats(slots), 0
        for number, result in enumerate(results):
            own, rows = slice(first, first + len(result.rows)), np.array(result.rows, np.intp)
            first = own.stop
            for repeat in np.unique(repeats[own]).tolist():
                now = repeats[own] == repeat
                self._copies.append((repeat, number, slots[own][now], rows[now]))
        self._copies.sort(key=lambda copy: copy[0])

        joins: dict[tuple[Join, int], list[list[int]]] = defaultdict(list)
        for name, by_part in part_slots.items():
            join, weights = _join_of(self.columns[name], part_slots)
            joins[join, len(by_part)].append([positions[name], *by_part.values(), *weights])
        self._joins = [(join, count, np.array(rows)) for (join, count), rows in joins.items()]

    def assemble(self, results: Sequence[Floats], times: int) -> Floats:
        """Return the samples as (columns, times). Each result is (series, times)."""
        values = np.empty((self._size, times))
        for repeat, result, slots, rows in self._copies:
            # Duplicates come from double scrapes, or from both ends of a call, and must not add up.
            values[slots] = np.fmax(values[slots], results[result][rows]) if repeat else results[result][rows]
        for join, count, slots in self._joins:
            parts, weights = values[slots[:, 1 : 1 + count]], values[slots[:, 1 + count :]]
            values[slots[:, 0]] = _join(join, parts, weights)
        return values[: len(self.names)].copy() if self._joins else values


def _repeats(slots: Indices) -> Indices:
    """Return for each item how many equal ones come before it."""
    order = np.argsort(slots, kind="stable")
    repeats = np.empty_like(slots)
    repeats[order] = np.arange(len(slots)) - np.searchsorted(slots[order], slots[order])
    return repeats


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
