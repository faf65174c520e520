"""Turn the answers of one fetch into named columns and their context. Not thread-safe."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from string import Template

import numpy as np
import pandas as pd

from connectors.context import Change, Context, Gap, Origin, Placement
from connectors.names import format_series, quote
from connectors.prometheus import promql
from connectors.prometheus.catalog import Offer
from connectors.prometheus.directory import Clues, Directory, written
from connectors.prometheus.matrix import Floats, Grid, Matrix, labels_of
from connectors.prometheus.signals import Signal
from connectors.protocol import Batch

_MEMORY = 3600.0  # how long a call, or a family's hold on a signal, outlives its last sample


@dataclass(frozen=True, slots=True)
class _Column:
    name: str
    subject: tuple[str, ...]  # the entity, or caller and callee
    origin: Origin
    placement: tuple[Placement, ...]


class Columns:
    def __init__(self, directory: Directory, url: str) -> None:
        self.directory, self._url = directory, url
        # Naming costs more than reading a few new points, so names are kept while they stay valid.
        self._named: dict[str, dict[bytes, _Column | None]] = {}
        self._valid_for: tuple[int, float] = (-1, 0.0)
        self._holders: dict[tuple[tuple[str, ...], str], tuple[str, float]] = {}
        self._calls: dict[tuple[str, str], float] = {}

    def use(self, directory: Directory) -> None:
        self.directory, self._named = directory, {}

    def learn(self, results: dict[Signal, Matrix]) -> None:
        self._drop_stale_names(self._valid_for[1])
        for signal, matrix in results.items():
            known = self._named.get(signal.key, {})
            for key in matrix.keys:
                if key not in known:
                    self.directory.learn(self._clues(signal, labels_of(key)))

    def batch(self, results: dict[Signal, Matrix], offer: Offer, grid: Grid, gaps: list[Gap]) -> Batch:
        order = list(dict.fromkeys(signal.family for signal in offer.signals))  # also those that failed
        self._drop_stale_names(grid.step)
        self._holders = {
            key: held for key, held in self._holders.items() if abs(grid.end - held[1]) < _MEMORY
        }
        self._calls = {call: seen for call, seen in self._calls.items() if abs(grid.end - seen) < _MEMORY}
        columns: dict[str, _Column] = {}
        rows: dict[str, Floats] = {}
        for signal, matrix in results.items():
            if signal.event:
                continue
            betters = set(order[: order.index(signal.family)])
            has_data = np.asarray(~np.isnan(matrix.values).all(axis=1))
            for column, row, filled in zip(
                self._name_all(signal, matrix, grid), matrix.values, has_data, strict=True
            ):
                if column is None or not filled:
                    continue
                # Two families' views of the same thing would seem to cause each other.
                if self._holders.get((column.subject, signal.name), ("",))[0] in betters:
                    continue
                self._holders[column.subject, signal.name] = signal.family, grid.end
                # Twins come from double scrapes, or from both ends of a call. Their sum would count twice.
                rows[column.name] = np.fmax(rows[column.name], row) if column.name in rows else row
                columns[column.name] = column
        for column in columns.values():
            if len(column.subject) == 2 and column.subject[0] != column.subject[1]:
                self._calls[column.subject[0], column.subject[1]] = grid.end
        frame, silences = to_frame(rows, grid)
        if len(frame) < grid.size:
            # Everything has ended, so the last rows only repeat values for as long as the queries look back.
            frame = frame.iloc[: max(0, len(frame) - int(2 * offer.step / grid.step))]
        reason = f"{self._url} has no samples at all; it was down, or could not scrape."
        context = Context(
            calls=tuple(sorted(self._calls)),
            placement=tuple(
                sorted({place for each in columns.values() for place in each.placement}, key=_astuple)
            ),
            changes=self._changes(results, grid),
            gaps=(*gaps, *(Gap(start, end, reason) for start, end in silences)),
            origins={name: column.origin for name, column in columns.items()},
        )
        return Batch(frame, context)

    def _drop_stale_names(self, step: float) -> None:
        if self._valid_for != (self.directory.version, step):
            self._named, self._valid_for = {}, (self.directory.version, step)

    def _clues(self, signal: Signal, labels: dict[str, str]) -> Clues:
        return self.directory.clues(labels, signal.profile.roles)

    def _name_all(self, signal: Signal, matrix: Matrix, grid: Grid) -> list[_Column | None]:
        known, query = self._named.get(signal.key, {}), signal.query(grid.step)
        columns = [
            known[key] if key in known else self._name(signal, labels_of(key), query) for key in matrix.keys
        ]
        self._named[signal.key] = dict(zip(matrix.keys, columns, strict=True))
        return columns

    def _name(self, signal: Signal, raw: dict[str, str], query: str) -> _Column | None:
        clues, keep = self._clues(signal, raw), signal.profile.keep
        if "*" in keep:
            labels = label_anything(self.directory, raw, clues)
        else:
            labels = self.directory.labels(clues)
            if not labels or ("server" in signal.profile.labels and "server" not in labels):
                return None
            labels = {**{name: raw.get(name, "") for name in keep}, **labels}
        telling = {name: value for name, value in raw.items() if name not in signal.profile.apart}
        if "pod" in clues and not keep:
            telling = {
                name: value
                for name, value in telling.items()
                if value in (clues["pod"], clues.get("namespace"))
            }
        origin = Origin(_query_for(query, telling), self._url)
        placement = self.directory.placement(clues) if "service" in labels else ()
        return _Column(format_series(signal.name, labels), subject_of(labels), origin, placement)

    def _changes(self, results: dict[Signal, Matrix], grid: Grid) -> tuple[Change, ...]:
        details: dict[tuple[float, str, str], set[str]] = defaultdict(set)
        times = grid.times()
        for signal, matrix in results.items():
            if signal.event is None:
                continue
            for key, row in zip(matrix.keys, matrix.values, strict=True):
                raw = labels_of(key)
                labels = self.directory.labels(self._clues(signal, raw))
                for moment in np.flatnonzero(~np.isnan(row)) if labels else ():
                    detail = Template(signal.event.detail).safe_substitute(
                        {**raw, **labels}, value=f"{row[moment]:g}"
                    )
                    details[float(times[moment]), subject_of(labels)[-1], signal.event.kind].add(detail)
        return tuple(
            Change(time, entity, kind, ", ".join(sorted(texts - {""})[:3]))
            for (time, entity, kind), texts in sorted(details.items())
            if not (kind == "restart" and (time, entity, "oom_kill") in details)
        )


def label_anything(directory: Directory, raw: dict[str, str], clues: Clues) -> dict[str, str]:
    """For a query that no profile wrote: its labels all stay, and those that name the entity are added."""
    kept = {("metric" if name == "__name__" else name): value for name, value in raw.items()}
    if "client" in raw and "server" in raw:
        call = directory.labels(
            {"cluster": clues["cluster"], "service": raw["client"], "server": raw["server"]}
        )
        return {**call, **kept}
    node = directory.machines.get((clues["cluster"], clues.get("instance", "")))
    if "pod" not in clues and "workload" not in clues and (node or clues.keys() == {"cluster", "runs_on"}):
        kept = {name: value for name, value in kept.items() if name not in ("instance", "service", "app")}
        return {**kept, "cluster": clues["cluster"], "node": node or clues["runs_on"]}
    if "pod" not in clues:
        kept.pop("pod", None)
    return {**kept, "cluster": clues["cluster"], **directory.labels(clues)}


def subject_of(labels: dict[str, str]) -> tuple[str, ...]:
    cluster = labels.get("cluster", "")
    if "client" in labels and "server" in labels:
        return tuple(
            written((cluster, labels.get(f"{end}_namespace", ""), labels[end]))
            for end in ("client", "server")
        )
    if "service" in labels:
        return (written((cluster, labels.get("namespace", ""), labels["service"])),)
    return (written((cluster, "", labels.get("node", ""))),)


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


def _astuple(place: Placement) -> tuple[str, str, str]:
    return place.entity, place.pod, place.node


def _query_for(query: str, labels: dict[str, str]) -> str:
    """The query of one series. Parsing once per signal, not per series, keeps thousands of them cheap."""
    values = [quote(value) for value in labels.values()]
    return "".join(
        values[int(part)] if odd % 2 else part for odd, part in enumerate(_blanked(query, tuple(labels)))
    )


@lru_cache(maxsize=1024)
def _blanked(query: str, names: tuple[str, ...]) -> list[str]:
    """Text and the numbers of labels, in turn."""
    narrowed = promql.narrow(
        query, [promql.one_of(name, [f"\0{number}\0"]) for number, name in enumerate(names)]
    )
    return narrowed.replace('"\0', "\0").replace('\0"', "\0").split("\0")
