"""The rows and series that one analysis looks at."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, compress
from operator import attrgetter
from typing import TypeVar

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.errors import InputError
from connectors.names import format_series, parse_series
from rca_agent.window.ending import rows_with_data
from rca_agent.window.grid import by_series
from rca_agent.window.limits import limits
from rca_agent.window.merged import MergedValues
from rca_agent.window.replicas import AGGREGATIONS, Groups, Replicas, aggregation_codes, replica_groups
from rca_agent.window.series import Entities, Series, Stated, catalogue

__all__ = ["Floats", "Window", "open_window"]

Key = TypeVar("Key", bound=Hashable)

_ENTITY, _METRIC = attrgetter("entity"), attrgetter("metric", "kind")
_RESETS = 4  # a clock or a high-water mark falls when its process restarts
_COMPARED = 5000  # names searched for one like a mistyped target, which is slow


@dataclass(frozen=True)
class Window:
    """The series of one analysis, with replicas merged. They are sorted by name, so column order is
    immaterial.
    """

    times: Floats
    values: MergedValues  # (series, times); float32 unless that cannot hold them
    series: list[Series]
    entities: Entities
    target: int | None
    replicas: Replicas  # what a series was joined from, if from several
    worst: frozenset[int]  # the series that follow the worst replica rather than all of them
    left_out: tuple[str, ...] = ()  # metrics that moved, but whose names say that they are settings or clocks

    @cached_property
    def by_entity(self) -> dict[str, list[int]]:
        return positions_by(map(_ENTITY, self.series))

    @cached_property
    def by_metric(self) -> dict[tuple[str, str], list[int]]:
        """The rows of each (metric, kind)."""
        return positions_by(map(_METRIC, self.series))

    @cached_property
    def calls(self) -> list[Series]:
        """The series that measure a call."""
        return list(filter(attrgetter("client"), self.series))

    @cached_property
    def limits(self) -> dict[int, float]:
        """The value at which a row has run out, where that is known."""
        return limits(self.by_metric, self.series, self.values, self.replicas)

    def rows_of(self, entities: Iterable[str]) -> list[int]:
        return sorted(row for entity in set(entities) for row in self.by_entity.get(entity, ()))

    def series_of(self, entity: str) -> list[Series]:
        return [self.series[row] for row in self.by_entity.get(entity, ())]

    def members(self, row: int) -> list[Series]:
        """The replicas that a row was merged from, if there are several."""
        return [self.replicas.columns[column] for column in self.replicas.positions.get(row, ())]

    def find(self, name: str, entity: str) -> int | None:
        """The entity's first row with that name, or else with that shared name, or else that replica."""
        rows = self.by_entity.get(entity, ())
        fitting = chain(
            (row for row in rows if self.series[row].name == name),
            (row for row in rows if self.series[row].shared_name == name),
            (row for row in rows if any(one.name == name for one in self.members(row))),
        )
        return next(fitting, None)

    def is_measurement(self, row: int) -> bool:
        """Whether the row is measured, rather than derived from another row of the window."""
        return row not in self.worst and self.find(self.series[row].name, self.series[row].entity) == row

    def extended(self, added: Sequence[Series], values: MergedValues) -> "Window":
        """Return the window with further series after its own, and with the values of all."""
        window = replace(self, series=[*self.series, *added], values=values)
        # Extending the indexes takes far less time than building them again.
        for index, key in (("by_entity", _ENTITY), ("by_metric", _METRIC)):
            known, new = getattr(self, index), positions_by(map(key, added), len(self.series))
            vars(window)[index] = known | {name: known.get(name, []) + rows for name, rows in new.items()}
        return window

    @cached_property
    def step(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0


def open_window(
    grid: pd.DataFrame, target: str | None, stated: Stated | None = None, worst_replicas: bool = True
) -> Window:
    """Build the window from a frame on a grid. Settings are left out, unless one is the target."""
    columns, entities = catalogue(grid.columns, stated)
    asked = [] if target is None else _find(target, columns)
    raw = by_series(grid)
    left_out = _check_settings(columns, raw, asked)
    groups = replica_groups(columns)
    target_group = groups.containing(asked[0]) if asked else None
    if target_group is not None and groups.members(target_group) != asked:
        groups = _with_lone_replica(groups, target_group, asked[0])
    firsts = groups.firsts(columns)
    ranked = np.array([one.kind != "setting" for one in firsts], bool)
    ranked[[] if target_group is None else target_group] = True

    # A merged series with a harmful direction gets a second row, which follows its worst replica.
    copies = ranked.astype(np.intp)
    for group in np.flatnonzero(ranked & (groups.sizes > 1)).tolist():
        firsts[group] = firsts[group].pooled()
        copies[group] += worst_replicas and bool(firsts[group].harmful)
    sources = np.repeat(np.arange(len(firsts)), copies)
    series, groups = [firsts[group] for group in sources.tolist()], groups.take(sources)
    worst = (np.flatnonzero(np.diff(sources) == 0) + 1).tolist()
    aggregations = aggregation_codes(series)
    aggregations[worst] = [AGGREGATIONS.index("max" if series[row].harmful > 0 else "min") for row in worst]

    values = MergedValues.of(raw, groups, aggregations)
    end = rows_with_data(values, series)
    return Window(
        grid.index.to_numpy(dtype=np.float64)[:end],
        values.during(slice(end)),
        series,
        entities,
        None if target_group is None else int(np.searchsorted(sources, target_group)),
        Replicas(columns, raw[:, :end], _merged(groups)),
        frozenset(worst),
        left_out,
    )


def positions_by(keys: Iterable[Key], first: int = 0) -> dict[Key, list[int]]:
    positions = defaultdict(list)
    for position, key in enumerate(keys, first):
        positions[key].append(position)
    return dict(positions)


def _with_lone_replica(groups: Groups, group: int, column: int) -> Groups:
    """A replica that is asked about also gets a group of its own, just before that of its workload."""
    start = np.argmax(groups.columns == column)
    return Groups(groups.columns, np.insert(groups.starts, group, start), np.insert(groups.sizes, group, 1))


def _merged(groups: Groups) -> dict[int, list[int]]:
    rows, columns = np.flatnonzero(groups.sizes > 1), groups.columns.tolist()
    starts, ends = groups.starts[rows].tolist(), (groups.starts + groups.sizes)[rows].tolist()
    return {row: columns[start:end] for row, start, end in zip(rows.tolist(), starts, ends, strict=True)}


def _check_settings(columns: list[Series], raw: Floats, asked: list[int]) -> tuple[str, ...]:
    """Turn supposed settings that keep going up and down into measurements, in place.

    Return the metrics of the other supposed settings that moved at all.
    """
    measured, moved = set(), set()
    supposed = [i for i, one in enumerate(columns) if one.kind == "setting" and one.guessed]
    samples = raw[supposed]
    varies = np.fmax.reduce(samples, axis=1, initial=-np.inf) > np.fmin.reduce(
        samples, axis=1, initial=np.inf
    )
    for position in compress(supposed, varies):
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
    """Return the target's column, or the columns of all its replicas."""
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
        groups = replica_groups(columns)
        replicas = groups.members(groups.containing(matching[0]))
        if sorted(replicas) == matching:
            return replicas
    close = [names[position] for position in matching[:3]] or get_close_matches(
        spelled, names[:_COMPARED], cutoff=0
    )
    problem = f"matches {len(matching)} series" if matching else "is not among the series"
    raise InputError(
        f"the target {target} {problem}. Name one, such as: {', '.join(close) or 'none has data'}"
    )
