"""Builds a `Batch` from the query results of one fetch."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices, Mask
from connectors.context import Context, Gap
from connectors.entity_names import format_entity
from connectors.prometheus.api.matrix import Grid, Matrix
from connectors.prometheus.discovery.planner import QueryPlan
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.fetching.changes import read_changes
from connectors.prometheus.fetching.layout import Layout, Part, Row
from connectors.prometheus.naming.directory import Directory
from connectors.prometheus.naming.namer import Namer
from connectors.prometheus.naming.series import Call, Column
from connectors.protocol import Batch

_MEMORY = 3600.0  # seconds for which a call, or a family's claim to a signal, outlives its last sample

Claim = tuple[tuple[str, ...], str]  # an entity or a call, and the name of one of its signals


@dataclass
class _Description:
    """Everything about a batch that depends only on which series have samples."""

    inputs: tuple[object, ...]
    layout: Layout
    context: Context  # without changes and gaps
    claims: dict[Claim, str]  # the family that reports each
    calls: set[Call]  # those that these series show
    valid: tuple[float, float]  # outside these times, something that it remembers of earlier batches expires
    last_used: float


class BatchBuilder:
    """While the same series have samples, batches share their columns and context. Not thread-safe."""

    def __init__(self, directory: Directory, url: str) -> None:
        self.namer, self._url = Namer(directory, url), url
        self._description: _Description | None = None
        # What earlier descriptions saw, with the time at which it was last seen.
        self._claims: dict[Claim, tuple[str, float]] = {}
        self._calls: dict[Call, float] = {}

    @property
    def directory(self) -> Directory:
        return self.namer.directory

    def use(self, directory: Directory) -> None:
        self.namer = Namer(directory, self._url)

    def batch(self, results: Mapping[Signal, Matrix], plan: QueryPlan, grid: Grid, gaps: list[Gap]) -> Batch:
        series = {signal: matrix for signal, matrix in results.items() if not signal.event}
        description = self._describe(series, plan, grid)
        values = description.layout.assemble([matrix.values for matrix in series.values()], grid.size)
        filled = _filled_rows(values)
        size = filled.max(initial=-1) + 1
        if size < grid.size:
            # All series have ended, so the last rows only repeat values for as long as the queries look back.
            size = max(0, size - int(2 * plan.step / grid.step))
        times = grid.times()
        reason = f"{self._url} was down or could not scrape, and has no samples of that time."
        outages = [
            Gap(float(times[filled[at] + 1]), float(times[filled[at + 1] - 1]), reason)
            for at in np.flatnonzero(np.diff(filled) > 1)
        ]
        context, changes = description.context, read_changes(self.directory, results, grid)
        if changes or gaps or outages:
            context = replace(context, changes=changes, gaps=(*gaps, *outages))
        frame = pd.DataFrame(values[:, :size].T, times[:size], description.layout.names, copy=False)
        return Batch(frame, context)

    def _describe(self, results: Mapping[Signal, Matrix], plan: QueryPlan, grid: Grid) -> _Description:
        """Return the last description if it still holds."""
        directory, last = self.directory, self._description
        has_data = [np.asarray(~np.isnan(matrix.values).all(axis=1)) for matrix in results.values()]
        families = list(dict.fromkeys(signal.family for signal in plan.signals))  # also those that failed
        inputs = (
            (directory, directory.version, dict(directory.zones), directory.clients, grid.step, families),
            [(signal, matrix.keys) for signal, matrix in results.items()],
            [mask.tobytes() for mask in has_data],
        )
        if last and last.inputs == inputs and last.valid[0] < grid.end < last.valid[1]:
            last.last_used = grid.end
            return last

        self._remember(last, grid.end)
        columns, rows, claims = self._choose(self.namer.columns(results, grid.step), has_data, families)
        layout, (context, calls) = Layout(columns, rows), self._context(columns)
        if last and last.layout.names.equals(layout.names):
            layout.names = last.layout.names
            context = last.context if last.context == context else context
        remembered = [seen for claim, (_, seen) in self._claims.items() if claim not in claims]
        remembered += [seen for call, seen in self._calls.items() if call not in calls]
        valid = max(remembered, default=-math.inf) - _MEMORY, min(remembered, default=math.inf) + _MEMORY
        self._description = _Description(inputs, layout, context, claims, calls, valid, grid.end)
        return self._description

    def _remember(self, last: _Description | None, now: float) -> None:
        """Add what the last description saw, and forget what has expired."""
        if last:
            self._claims |= {claim: (family, last.last_used) for claim, family in last.claims.items()}
            self._calls |= dict.fromkeys(last.calls, last.last_used)
        self._claims = {claim: held for claim, held in self._claims.items() if abs(now - held[1]) < _MEMORY}
        self._calls = {call: seen for call, seen in self._calls.items() if abs(now - seen) < _MEMORY}

    def _choose(
        self, named: Mapping[Signal, list[Column | None]], has_data: Sequence[Mask], families: list[str]
    ) -> tuple[dict[str, Column], dict[str, dict[Part, list[Row]]], dict[Claim, str]]:
        """Take each signal of an entity from the first of the `families` that reports it.

        Two families' views of the same thing would seem to cause each other. Only `up` comes from all
        of them: what an exporter cannot reach is down, and so is what makes its exporter hang.
        """
        columns: dict[str, Column] = {}
        rows: dict[str, dict[Part, list[Row]]] = defaultdict(dict)
        claims: dict[Claim, str] = {}
        for result, (signal, candidates) in enumerate(named.items()):
            family, joint = signal.family, signal.name == "up"
            preferred = set() if joint else set(families[: families.index(family)])
            for row in np.flatnonzero(has_data[result]).tolist():
                if (column := candidates[row]) is None:
                    continue
                claim = column.owner.subject, signal.name
                if preferred and (claims.get(claim) or self._claims.get(claim, ("",))[0]) in preferred:
                    continue
                claims[claim] = family
                rows[column.name].setdefault((family,) if joint else column.owner.part, []).append(
                    (result, row)
                )
                columns.setdefault(column.name, column)
        return columns, rows, claims

    def _context(self, columns: Mapping[str, Column]) -> tuple[Context, set[Call]]:
        """Return the context, and those of its calls that these columns show."""
        directory, infos = self.directory, {name: column.info for name, column in columns.items()}
        owners = {id(column.owner): column.owner for column in columns.values()}.values()
        calls = {call for owner in owners for call in owner.calls}.union(directory.calls_to_stores())
        calls |= {(info.caller, info.entity) for info in infos.values() if info.caller and info.entity}
        calls = {call for call in calls if call[0] != call[1]}
        placement = {place for owner in owners for place in owner.placement}
        present = {place.node for place in placement} | {owner.subject[-1] for owner in owners}
        zones = {
            format_entity((cluster, "", node)): zone for (cluster, node), zone in directory.zones.items()
        }
        # A store in a sidecar makes its whole pod look like a store, but that pod also serves requests.
        serving = {
            info.entity
            for name, info in infos.items()
            if name.startswith("requests_per_second{") and not info.caller
        }
        context = Context(
            calls=tuple(sorted(calls.union(self._calls))),
            placement=tuple(sorted(placement, key=lambda place: (place.entity, place.pod, place.node))),
            origins={name: column.origin for name, column in columns.items()},
            series=infos,
            zones={node: zone for node, zone in zones.items() if node in present},
            stores=tuple(sorted((directory.stores() & present) - serving)),
        )
        return context, calls


def to_frame(rows: Mapping[str, Floats], grid: Grid) -> pd.DataFrame:
    """Return a frame with a column for each name, which ends at the last row that has a sample."""
    names = sorted(rows)
    values = np.array([rows[name] for name in names], dtype=np.float64).reshape(len(names), grid.size)
    size = _filled_rows(values).max(initial=-1) + 1
    return pd.DataFrame(values[:, :size].T, grid.times()[:size], names, copy=False)


def _filled_rows(values: Floats) -> Indices:
    """Return the times, as positions, at which any series has a sample. `values` is (series, times)."""
    return np.flatnonzero(~np.isnan(values).all(axis=0))
