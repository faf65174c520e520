"""Builds a `Batch` from the query results of one fetch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices, Mask
from connectors.context import Context, Gap
from connectors.entity_names import format_entity
from connectors.prometheus.api.matrix import Grid, Matrix
from connectors.prometheus.discovery.planner import QueryPlan
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.fetching.changes import read_changes
from connectors.prometheus.fetching.layout import Chosen, Layout
from connectors.prometheus.naming.directory import Directory
from connectors.prometheus.naming.namer import Namer, NamerSnapshot
from connectors.prometheus.naming.series import Call, Column
from connectors.protocol import Batch

_MEMORY = 3600.0  # seconds for which a call, or a family's claim to a signal, outlives its last sample

Subject = tuple[str, ...]  # an entity, or a caller and a callee


@dataclass(eq=False)
class _LastSeen:
    """The end of the last batch with a given set of series. All that those series show shares one."""

    time: float


@dataclass(frozen=True)
class _Description:
    """Everything about a batch that depends only on which series have samples."""

    inputs: tuple[object, ...]
    layout: Layout
    context: Context  # without changes and gaps
    seen: _LastSeen
    remembered: list[float]  # when the claims and calls that come from earlier batches were last seen


@dataclass(frozen=True)
class BuilderSnapshot:
    namer: NamerSnapshot
    # A signal's name, a family, when it was last seen, and the subjects that it has claimed.
    claims: list[tuple[str, str, float, list[Subject]]]
    calls: dict[Call, float]


class BatchBuilder:
    """While the same series have samples, batches share their columns and context. Not thread-safe."""

    def __init__(self, directory: Directory, url: str) -> None:
        self.namer, self._url = Namer(directory, url), url
        self._description: _Description | None = None
        # By the name of a signal and its subject, the family that reports it.
        self._claims: dict[str, dict[Subject, tuple[str, _LastSeen]]] = {}
        self._calls: dict[Call, _LastSeen] = {}

    @property
    def directory(self) -> Directory:
        return self.namer.directory

    def use(self, directory: Directory) -> None:
        self.namer = Namer(directory, self._url)

    def snapshot(self, context: Context) -> BuilderSnapshot:
        claims = defaultdict(list)
        for name, by_subject in self._claims.items():
            for subject, (family, seen) in by_subject.items():
                claims[name, family, seen.time].append(subject)
        return BuilderSnapshot(
            self.namer.snapshot(context),
            [(*claim, subjects) for claim, subjects in claims.items()],
            {call: seen.time for call, seen in self._calls.items()},
        )

    def restore(self, snapshot: BuilderSnapshot, context: Context) -> None:
        self.namer.restore(snapshot.namer, context)
        seen_at = cache(_LastSeen)
        for name, family, time, subjects in snapshot.claims:
            self._claims.setdefault(name, {}).update(dict.fromkeys(subjects, (family, seen_at(time))))
        self._calls = {call: seen_at(time) for call, time in snapshot.calls.items()}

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
        if last and last.inputs == inputs and all(abs(grid.end - time) < _MEMORY for time in last.remembered):
            last.seen.time = grid.end
            return last

        self._forget(grid.end)
        seen = _LastSeen(grid.end)
        chosen = self._choose(self.namer.columns(results, grid.step), has_data, families, seen)
        layout = Layout(chosen)
        context = self._context(layout.columns, chosen, seen)
        if last and last.layout.names.equals(layout.names):
            layout.names = last.layout.names
            context = last.context if last.context == context else context
        uses = {use for claims in self._claims.values() for _, use in claims.values()}.union(
            self._calls.values()
        )
        self._description = _Description(inputs, layout, context, seen, [use.time for use in uses - {seen}])
        return self._description

    def _forget(self, now: float) -> None:
        self._calls = {call: seen for call, seen in self._calls.items() if abs(now - seen.time) < _MEMORY}
        self._claims = {
            name: {subject: claim for subject, claim in claims.items() if abs(now - claim[1].time) < _MEMORY}
            for name, claims in self._claims.items()
        }

    def _choose(
        self,
        named: Mapping[Signal, list[Column | None]],
        has_data: Sequence[Mask],
        families: list[str],
        seen: _LastSeen,
    ) -> list[Chosen]:
        """Take each signal of an entity from the first of the `families` that reports it.

        Two families' views of the same thing would seem to cause each other. Only `up` comes from all
        of them: what an exporter cannot reach is down, and so is what makes its exporter hang.
        """
        chosen = []
        for (signal, candidates), mask in zip(named.items(), has_data, strict=True):
            joint = signal.name == "up"
            preferred = set() if joint else set(families[: families.index(signal.family)])
            claims, claim = self._claims.setdefault(signal.name, {}), (signal.family, seen)
            rows, columns = [], []
            for row in np.flatnonzero(mask).tolist():
                column = candidates[row]
                if column and claims.get(column.owner.subject, claim)[0] not in preferred:
                    claims[column.owner.subject] = claim
                    rows.append(row)
                    columns.append(column)
            parts = [(signal.family,)] * len(rows) if joint else [column.owner.part for column in columns]
            chosen.append(Chosen(rows, columns, parts))
        return chosen

    def _context(self, columns: Mapping[str, Column], chosen: list[Chosen], seen: _LastSeen) -> Context:
        directory, infos = self.directory, {name: column.info for name, column in columns.items()}
        # A pod that has moved has one column, but a series and an owner for each of its nodes.
        owners = {id(column.owner): column.owner for some in chosen for column in some.columns}.values()
        calls = {call for owner in owners for call in owner.calls}.union(directory.calls_to_stores())
        calls |= {(info.caller, info.entity) for info in infos.values() if info.caller and info.entity}
        self._calls |= {call: seen for call in calls if call[0] != call[1]}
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
        return Context(
            calls=tuple(sorted(self._calls)),
            placement=tuple(sorted(placement, key=lambda place: (place.entity, place.pod, place.node))),
            origins={name: column.origin for name, column in columns.items()},
            series=infos,
            zones={node: zone for node, zone in zones.items() if node in present},
            stores=tuple(sorted((directory.stores() & present) - serving)),
        )


def to_frame(rows: Mapping[str, Floats], grid: Grid) -> pd.DataFrame:
    """Return a frame with a column for each name, which ends at the last row that has a sample."""
    names = sorted(rows)
    values = np.array([rows[name] for name in names], dtype=np.float64).reshape(len(names), grid.size)
    size = _filled_rows(values).max(initial=-1) + 1
    return pd.DataFrame(values[:, :size].T, grid.times()[:size], names, copy=False)


def _filled_rows(values: Floats) -> Indices:
    """Return the times, as positions, at which any series has a sample. `values` is (series, times)."""
    return np.flatnonzero(~np.isnan(values).all(axis=0))
