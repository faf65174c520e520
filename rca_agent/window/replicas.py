"""Join the series of a workload's replicas, so that a rollout loses no history."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from rca_agent.window.grid import by_series
from rca_agent.window.series import Series, Stated, describe

Aggregation = Literal["sum", "mean", "max", "min"]
Source = tuple[list[int], Aggregation]  # the columns that one row is made of, and how

_SAMPLES_AT_ONCE = 1 << 16  # stay in the processor's cache


@dataclass(frozen=True)
class Replicas(Mapping[int, tuple[list[Series], Floats]]):
    """By row of a window, the series that it was joined from and their values, which are copied on access."""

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


def replica_groups(series: Sequence[Series]) -> dict[str, list[int]]:
    """Positions of the series that differ only in their pod or instance, by the name that they share."""
    groups, names = defaultdict(list), [one.name for one in series]
    for position in sorted(range(len(names)), key=names.__getitem__):
        groups[series[position].shared_name].append(position)
    return {name: groups[name] for name in sorted(groups)}


def aggregation_of(kind: str) -> Aggregation:
    """Traffic adds up, so that scaling is no change in load."""
    return "sum" if kind == "traffic" else "mean"


def join_replicas(rows: Floats, kind: str) -> Floats:
    """One series from (replicas, times)."""
    return _aggregate(rows, aggregation_of(kind))


def gather(samples: Floats, sources: Sequence[Source]) -> Floats:
    """A row for each source, from (columns, times). Those that are made alike are made together."""
    alike = defaultdict(list)
    for row, (positions, aggregation) in enumerate(sources):
        alike[len(positions), aggregation].append(row)
    values = np.empty((len(sources), samples.shape[1]), samples.dtype)
    for (size, aggregation), rows in alike.items():
        members = np.array([sources[row][0] for row in rows]).T
        at_once = 1 + _SAMPLES_AT_ONCE // max(1, size * samples.shape[1])
        for first in range(0, len(rows), at_once):
            some = slice(first, first + at_once)
            values[rows[some]] = _aggregate(samples[members[:, some]], aggregation)
    return values


def merge_replicas(frame: pd.DataFrame, stated: Stated | None = None) -> pd.DataFrame:
    """One column per workload and metric, named without pod and instance."""
    series = describe(frame.columns, stated)
    groups = replica_groups(series)
    sources = [(members, aggregation_of(series[members[0]].kind)) for members in groups.values()]
    merged = gather(by_series(frame), sources)
    return pd.DataFrame(merged.T, index=frame.index, columns=list(groups), copy=False)


def _aggregate(each: Floats, aggregation: Aggregation) -> Floats:
    """Over the first axis, without the replicas that have no sample."""
    if len(each) == 1:
        return np.asarray(each[0])
    if aggregation in ("max", "min"):
        return np.asarray((np.fmax if aggregation == "max" else np.fmin).reduce(each))
    total, missing = each.sum(axis=0), np.isnan(each)
    if not missing.any():
        return np.asarray(total / len(each) if aggregation == "mean" else total)
    present = len(each) - missing.sum(axis=0, dtype=each.dtype)
    divisor = np.where(present, present if aggregation == "mean" else np.ones_like(present), np.nan)
    return np.asarray(np.where(missing, 0, each).sum(axis=0) / divisor)
