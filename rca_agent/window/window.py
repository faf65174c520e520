"""The rows and series that one analysis looks at."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.errors import InputError
from connectors.names import format_series, parse_series
from rca_agent.window.ending import rows_with_data
from rca_agent.window.replicas import join_replicas, replica_groups
from rca_agent.window.series import Entities, Series, Stated, catalogue

Floats = NDArray[np.float64]
_RESETS = 4  # a clock or a high-water mark falls when its process restarts
_COMPARED = 5000  # names searched for one like a mistyped target, which is slow


@dataclass(frozen=True)
class Window:
    """Workload-level series in the order of their names, so that the order of columns is immaterial."""

    times: Floats
    values: Floats  # (series, times)
    series: list[Series]
    entities: Entities
    target: int | None
    replicas: dict[int, tuple[list[Series], Floats]]  # what a series was joined from, if from several
    worst: frozenset[int]  # the series that follow the worst replica rather than all of them
    left_out: tuple[str, ...] = ()  # metrics that moved, but whose names say that they are settings or clocks

    @cached_property
    def rows(self) -> dict[str, int]:
        """Where a series is, by its own name and by the one that it shares with its replicas."""
        last_first = list(enumerate(self.series))[::-1]
        return {one.shared_name: row for row, one in last_first} | {one.name: row for row, one in last_first}

    @cached_property
    def step(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0


def open_window(grid: pd.DataFrame, target: str | None, stated: Stated | None = None) -> Window:
    columns, entities = catalogue(grid.columns, stated)
    asked = [] if target is None else _find(target, columns)
    raw = grid.to_numpy().T
    left_out = _check_settings(columns, raw, asked)
    series: list[Series] = []
    rows: list[Floats] = []
    replicas, worst, target_row = {}, set(), None
    for name, members in replica_groups(columns).items():
        first, whole = columns[members[0]], members == asked
        if asked and asked[0] in members:
            target_row = len(series)
            if not whole:
                series.append(columns[asked[0]])
                rows.append(raw[asked[0]])
        if first.kind == "setting" and not whole:
            continue
        if len(members) == 1:
            series.append(first)
            rows.append(raw[members[0]])
            continue
        each = raw[members]
        joined = [join_replicas(each, first.kind)]
        if first.harmful:
            joined.append((np.fmax if first.harmful > 0 else np.fmin).reduce(each))
            worst.add(len(series) + 1)
        for row in joined:
            replicas[len(series)] = ([columns[member] for member in members], each)
            series.append(replace(first, name=name, instance=None))
            rows.append(row)
    times = grid.index.to_numpy(dtype=np.float64)
    values = np.array(rows).reshape(len(series), len(times))
    end = rows_with_data(values, series)
    replicas = {row: (members, each[:, :end]) for row, (members, each) in replicas.items()}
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
