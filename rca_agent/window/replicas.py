"""Merge the series of a workload's replicas, so that a rollout loses no history."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple, get_args

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.window.series import Series

Aggregation = Literal["sum", "mean", "max", "min"]

AGGREGATIONS: tuple[Aggregation, ...] = get_args(Aggregation)


@dataclass(frozen=True)
class Replicas(Mapping[int, tuple[list[Series], Floats]]):
    """Maps a merged row of a window to its replicas and their (replicas, times) values, which are copied on
    access.
    """

    columns: list[Series]
    samples: Floats  # (columns, times)
    positions: dict[int, list[int]]

    def __getitem__(self, row: int) -> tuple[list[Series], Floats]:
        positions = self.positions[row]
        return [self.columns[position] for position in positions], self.samples[positions]

    def __contains__(self, row: object) -> bool:
        return row in self.positions

    def __iter__(self) -> Iterator[int]:
        return iter(self.positions)

    def __len__(self) -> int:
        return len(self.positions)


class Groups(NamedTuple):
    """Groups of columns. The members of group `i` are `columns[starts[i] : starts[i] + sizes[i]]`."""

    columns: Indices
    starts: Indices
    sizes: Indices

    def members(self, group: int) -> list[int]:
        return [*self.columns[self.starts[group] :][: self.sizes[group]].tolist()]

    def firsts(self, series: Sequence[Series]) -> list[Series]:
        return [series[column] for column in self.columns[self.starts].tolist()]

    def containing(self, column: int) -> int:
        return int(np.searchsorted(self.starts, np.argmax(self.columns == column), side="right")) - 1

    def take(self, groups: Indices) -> "Groups":
        return Groups(self.columns, self.starts[groups], self.sizes[groups])


def replica_groups(series: Sequence[Series]) -> Groups:
    """Group the series that differ only in their pod or instance. Groups and members are sorted by name."""
    names, shared = (list(map(attrgetter(name), series)) for name in ("name", "shared_name"))
    order = sorted(range(len(names)), key=names.__getitem__)
    order.sort(key=shared.__getitem__)
    ordered = np.array(shared, object)[columns := np.array(order, np.intp)]
    starts = np.flatnonzero(np.append(bool(order), ordered[1:] != ordered[:-1]))
    return Groups(columns, starts, np.diff(starts, append=len(order)))


def aggregation_of(kind: str) -> Aggregation:
    """Traffic adds up, so that scaling is no change in load."""
    return "sum" if kind == "traffic" else "mean"


def join_replicas(rows: Floats, kind: str) -> Floats:
    """Merge (replicas, times) into one series."""
    return aggregate(rows, aggregation_of(kind))


def aggregation_codes(series: Iterable[Series]) -> Indices:
    """Return the position in `AGGREGATIONS` of the way that each series' replicas are merged."""
    kinds = list(map(attrgetter("kind"), series))
    codes = {kind: AGGREGATIONS.index(aggregation_of(kind)) for kind in set(kinds)}
    return np.fromiter(map(codes.__getitem__, kinds), np.intp, len(kinds))


def aggregate(each: Floats, aggregation: Aggregation) -> Floats:
    """Aggregate over the first axis, ignoring the replicas that have no sample."""
    if len(each) == 1:
        return np.asarray(each[0])
    if aggregation in ("max", "min"):
        return np.asarray((np.fmax if aggregation == "max" else np.fmin).reduce(each))
    total = each.sum(axis=0)
    if not np.isnan(total).any():
        return np.asarray(total / len(each) if aggregation == "mean" else total)
    missing = np.isnan(each)
    present = len(each) - missing.sum(axis=0, dtype=each.dtype)
    divisor = np.where(present, present if aggregation == "mean" else np.ones_like(present), np.nan)
    return np.asarray(np.where(missing, 0, each).sum(axis=0) / divisor)
