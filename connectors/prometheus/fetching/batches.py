"""Turn the answers of one fetch into named columns and their context. Not thread-safe."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.context import Context, Gap, SeriesInfo
from connectors.entity_names import format_entity
from connectors.prometheus.api.matrix import Grid, Matrix, labels_of
from connectors.prometheus.discovery.catalog import Offer
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.fetching.changes import read_changes
from connectors.prometheus.naming import series as naming
from connectors.prometheus.naming.directory import Directory
from connectors.prometheus.naming.series import Column, Owner
from connectors.prometheus.profiles.spelling import undotted
from connectors.prometheus.profiles.templates import selectors_of
from connectors.protocol import Batch

_MEMORY = 3600.0  # how long a call, or a family's hold on a signal, outlives its last sample

Shares = dict[tuple[str, ...], Floats]
Owners = dict[tuple[int, str | None], dict[bytes, Owner | None]]  # by profile and role, then by raw labels


class Columns:
    def __init__(self, directory: Directory, url: str) -> None:
        self.directory, self._url = directory, url
        # Naming costs more than reading a few new points, so names are kept while they stay valid.
        self._named: dict[str, dict[bytes, Column | None]] = {}
        self._valid_for: tuple[int, float] = (-1, 0.0)
        self._holders: dict[tuple[tuple[str, ...], str], tuple[str, float]] = {}
        self._calls: dict[tuple[str, str], float] = {}

    def use(self, directory: Directory) -> None:
        self.directory, self._named = directory, {}

    def learn(self, results: dict[Signal, Matrix]) -> None:
        self._drop_stale_names(self._valid_for[1])
        learned = set()
        for signal, matrix in results.items():
            known, profile = self._named.get(signal.key, {}), id(signal.profile)
            for key in matrix.keys:
                if key not in known and (profile, key) not in learned:
                    learned.add((profile, key))
                    self.directory.learn(naming.clues_of(self.directory, signal, undotted(labels_of(key))))

    def describe(
        self, metric: str, raw: Mapping[str, str], signals: Sequence[Signal]
    ) -> tuple[dict[str, str], SeriesInfo] | None:
        """Whose a raw series is, by the first profile that reads its metric and can tell."""
        stem, plain = _stem(metric), undotted(dict(raw))
        for signal in signals:
            # Nearly every target has `up`, so it belongs to no one profile.
            read = selectors_of(signal.template).values() if stem != "up" else ()
            if "*" in signal.profile.keep or stem not in map(_stem, read):
                continue
            if owner := naming.owner_of(self.directory, signal, plain):
                labels = {name: value for name, value in owner.labels.items() if value}
                return labels, naming.describe(SeriesInfo(), owner)
        return None

    def batch(self, results: dict[Signal, Matrix], offer: Offer, grid: Grid, gaps: list[Gap]) -> Batch:
        order = list(dict.fromkeys(signal.family for signal in offer.signals))  # also those that failed
        self._drop_stale_names(grid.step)
        end = grid.end
        self._holders = {key: held for key, held in self._holders.items() if abs(end - held[1]) < _MEMORY}
        self._calls = {call: seen for call, seen in self._calls.items() if abs(end - seen) < _MEMORY}
        columns: dict[str, Column] = {}
        shares: dict[str, Shares] = defaultdict(dict)
        owners: Owners = defaultdict(dict)
        for signal, matrix in results.items():
            if signal.event:
                continue
            # Two families' views of the same thing would seem to cause each other. But what an exporter
            # cannot reach is down, and so is what hangs its exporter.
            joint = signal.name == "up"
            betters = set() if joint else set(order[: order.index(signal.family)])
            has_data, holder = np.asarray(~np.isnan(matrix.values).all(axis=1)), (signal.family, end)
            for column, row, filled in zip(
                self._name_all(signal, matrix, grid, owners), matrix.values, has_data, strict=True
            ):
                if column is None or not filled:
                    continue
                held = column.owner.subject, signal.name
                if betters and self._holders.get(held, ("",))[0] in betters:
                    continue
                self._holders[held] = holder
                known, share = shares[column.name], (signal.family,) if joint else column.owner.share
                # Twins come from double scrapes, or from both ends of a call. Their sum would count twice.
                known[share] = np.fmax(known[share], row) if share in known else row
                columns.setdefault(column.name, column)
        distinct = {id(each.owner): each.owner for each in columns.values()}.values()
        calls = {call for owner in distinct for call in owner.calls}.union(self.directory.calls_to_stores())
        calls |= {
            (info.caller, info.entity)
            for each in columns.values()
            if (info := each.info).caller and info.entity
        }
        self._calls |= {call: end for call in calls if call[0] != call[1]}
        frame, silences = to_frame({name: _joined(each, shares) for name, each in columns.items()}, grid)
        if len(frame) < grid.size:
            # Everything has ended, so the last rows only repeat values for as long as the queries look back.
            frame = frame.iloc[: max(0, len(frame) - int(2 * offer.step / grid.step))]
        reason = f"{self._url} was down or could not scrape, and has no samples of that time."
        placement = {place for owner in distinct for place in owner.placement}
        present = {place.node for place in placement} | {owner.subject[-1] for owner in distinct}
        zones = {
            format_entity((cluster, "", node)): zone for (cluster, node), zone in self.directory.zones.items()
        }
        # A store in a sidecar marks the whole pod, though that is an application's.
        serving = {
            each.info.entity
            for name, each in columns.items()
            if name.startswith("requests_per_second{") and not each.info.caller
        }
        context = Context(
            calls=tuple(sorted(self._calls)),
            placement=tuple(sorted(placement, key=lambda place: (place.entity, place.pod, place.node))),
            changes=read_changes(self.directory, results, grid),
            gaps=(*gaps, *(Gap(*silence, reason) for silence in silences)),
            origins={name: column.origin for name, column in columns.items()},
            series={name: column.info for name, column in columns.items()},
            zones={node: zone for node, zone in zones.items() if node in present},
            stores=tuple(sorted((self.directory.stores() & present) - serving)),
        )
        return Batch(frame, context)

    def _drop_stale_names(self, step: float) -> None:
        if self._valid_for != (self.directory.version, step):
            self._named, self._valid_for = {}, (self.directory.version, step)

    def _name_all(self, signal: Signal, matrix: Matrix, grid: Grid, owners: Owners) -> list[Column | None]:
        known, query = self._named.get(signal.key, {}), signal.plain_query(grid.step)
        shared = owners[id(signal.profile), signal.meaning.role]

        def name(key: bytes) -> Column | None:
            if key not in shared:
                shared[key] = naming.owner_of(self.directory, signal, undotted(labels_of(key)))
            owner = shared[key]
            return naming.name_column(signal, owner, query, self._url) if owner else None

        columns = [known[key] if key in known else name(key) for key in matrix.keys]
        self._named[signal.key] = dict(zip(matrix.keys, columns, strict=True))
        return columns


def _joined(column: Column, shares: Mapping[str, Shares]) -> Floats:
    """One call from the caller's replicas and the callee's addresses. Counts add up; means are weighed."""
    own = shares[column.name]
    if len(own) == 1:
        return next(iter(own.values()))
    rows = np.array(list(own.values()))
    present = ~np.isnan(rows)
    if column.info.kind == "alive":
        return np.asarray(np.fmin.reduce(rows))
    if column.info.unit not in ("seconds", "ratio"):
        return np.where(present.any(axis=0), np.nansum(rows, axis=0), np.nan)
    metric, brace, labels = column.name.partition("{")
    prefix = metric.removesuffix("latency_seconds").removesuffix("error_ratio")
    requests = shares.get(f"{prefix}requests_per_second{brace}{labels}", {})
    if not own.keys() <= requests.keys():
        return np.asarray(np.fmax.reduce(rows))
    weights = np.nan_to_num([requests[share] for share in own]) * present
    total = weights.sum(axis=0)
    return np.asarray(np.nansum(rows * weights, axis=0) / np.where(total > 0, total, np.nan))


def _stem(metric: str) -> str:
    return metric.replace(".", "_").removesuffix("_bucket").removesuffix("_sum").removesuffix("_count")


def to_frame(rows: dict[str, Floats], grid: Grid) -> tuple[pd.DataFrame, list[tuple[float, float]]]:
    """The frame ends at the last row with a sample. Also gives the empty stretches between samples."""
    names = sorted(rows)
    values = np.array([rows[name] for name in names], dtype=np.float64).reshape(len(names), grid.size)
    times, filled = grid.times(), np.flatnonzero(~np.isnan(values).all(axis=0))
    size = filled[-1] + 1 if len(filled) else 0
    silences = [
        (float(times[filled[at] + 1]), float(times[filled[at + 1] - 1]))
        for at in np.flatnonzero(np.diff(filled) > 1)
    ]
    return pd.DataFrame(values[:, :size].T, index=times[:size], columns=names, copy=False), silences
