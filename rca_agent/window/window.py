"""The rows and series that one analysis looks at."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.errors import InputError
from connectors.names import format_series, parse_series
from rca_agent.window.ending import rows_with_data
from rca_agent.window.grid import by_series
from rca_agent.window.limits import limits
from rca_agent.window.replicas import Replicas, Source, aggregation_of, gather, replica_groups
from rca_agent.window.series import Entities, Series, Stated, catalogue

__all__ = ["Floats", "Window", "open_window"]

_RESETS = 4  # a clock or a high-water mark falls when its process restarts
_COMPARED = 5000  # names searched for one like a mistyped target, which is slow


@dataclass(frozen=True)
class Window:
    """Workload-level series in the order of their names, so that the order of columns is immaterial."""

    times: Floats
    values: Floats  # (series, times); the window's own, and float32 unless that cannot hold them
    series: list[Series]
    entities: Entities
    target: int | None
    replicas: Replicas  # what a series was joined from, if from several
    worst: frozenset[int]  # the series that follow the worst replica rather than all of them
    left_out: tuple[str, ...] = ()  # metrics that moved, but whose names say that they are settings or clocks

    @cached_property
    def rows(self) -> dict[str, int]:
        """Where a series is, by its own name and by the one that it shares with its replicas."""
        last_first = list(enumerate(self.series))[::-1]
        return {one.shared_name: row for row, one in last_first} | {one.name: row for row, one in last_first}

    @cached_property
    def members(self) -> dict[int, list[Series]]:
        """`replicas` without their values."""
        columns = self.replicas.columns
        return {row: [columns[i] for i in positions] for row, positions in self.replicas.positions.items()}

    @cached_property
    def limits(self) -> dict[int, float]:
        """The value at which a row has run out, where that is known."""
        return limits(self.series, self.values, self.replicas)

    def is_measurement(self, row: int) -> bool:
        """Rather than derived from one that is in the window too."""
        return self.rows[self.series[row].name] == row and row not in self.worst

    @cached_property
    def step(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0


def open_window(grid: pd.DataFrame, target: str | None, stated: Stated | None = None) -> Window:
    columns, entities = catalogue(grid.columns, stated)
    asked = [] if target is None else _find(target, columns)
    raw = by_series(grid)
    left_out = _check_settings(columns, raw, asked)
    series: list[Series] = []
    sources: list[Source] = []
    joined, worst, target_row = {}, set(), None
    for members in replica_groups(columns).values():
        first, whole = columns[members[0]], members == asked
        if asked and asked[0] in members:
            target_row = len(series)
            if not whole:
                series.append(columns[asked[0]])
                sources.append((asked[:1], "mean"))
        if first.kind == "setting" and not whole:
            continue
        if len(members) > 1:
            first, joined[len(series)] = first.pooled(), members
        series.append(first)
        sources.append((members, aggregation_of(first.kind)))
        if len(members) > 1 and first.harmful:
            worst.add(len(series))
            joined[len(series)] = members
            series.append(first)
            sources.append((members, "max" if first.harmful > 0 else "min"))
    times, values = grid.index.to_numpy(dtype=np.float64), gather(raw, sources)
    end = rows_with_data(values, series)
    replicas = Replicas(columns, raw[:, :end], joined)
    return Window(
        times[:end], values[:, :end], series, entities, target_row, replicas, frozenset(worst), left_out
    )


def _check_settings(columns: list[Series], raw: Floats, asked: list[int]) -> tuple[str, ...]:
    """Series that keep going up and down are made measurements, whatever their names say.

    Returns the other supposed settings that moved at all.
    """
    measured, moved = set(), set()
    supposed = [i for i, one in enumerate(columns) if one.kind == "setting" and one.guessed]
    for position in supposed:
        steps = np.diff(raw[position][~np.isnan(raw[position])])
        if min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) > max(_RESETS, len(steps) / 10):
            measured.add(columns[position].metric)
        elif steps.any() and position not in asked:
            moved.add(columns[position].metric)
    for position in supposed:
        if columns[position].metric in measured:
            columns[position] = replace(columns[position], kind="unknown", harmful=0)
    return tuple(sorted(moved - measured))


def _find(target: str, columns: list[Series]) -> list[int]:
    """One column, or all the replicas of one series."""
    names = [one.name for one in columns]
    if target in names:
        return [names.index(target)]
    metric, labels = parse_series(target)
    spelled = format_series(metric, labels)
    matching = [position for position, one in enumerate(columns) if one.shared_name == spelled] or [
        position
        for position, one in enumerate(columns)
        if one.metric == metric and labels.items() <= one.labels.items()
    ]
    if len(matching) == 1:
        return matching
    if matching:
        replicas = replica_groups(columns)[columns[matching[0]].shared_name]
        if sorted(replicas) == matching:
            return replicas
    close = [names[position] for position in matching[:3]] or get_close_matches(
        spelled, names[:_COMPARED], cutoff=0
    )
    problem = f"matches {len(matching)} series" if matching else "is not among the series"
    raise InputError(
        f"the target {target} {problem}. Name one, such as: {', '.join(close) or 'none has data'}"
    )
