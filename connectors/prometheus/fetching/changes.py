"""Turns the results of the profiles' queries for changes into `Change` objects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from string import Template
from typing import NamedTuple

import numpy as np

from connectors.context import Change
from connectors.prometheus.api.matrix import Grid, Matrix, labels_of
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.naming.directory import Directory
from connectors.prometheus.naming.series import attributes_of, has_no_owner, subject_of
from connectors.prometheus.profiles.expansion import EARLIER
from connectors.prometheus.profiles.model import Event
from connectors.prometheus.profiles.spelling import undotted

_NEW_VERSION = "new version"
# One event can show as several kinds of change. Only the most specific is reported.
_IMPLIED_BY = {"restart": ("oom_kill", _NEW_VERSION), "config": ("restart", _NEW_VERSION)}


class _Point(NamedTuple):
    row: int
    entity: str
    labels: dict[str, str]  # the series' own, and those that name its owner
    value: float


def read_changes(directory: Directory, results: Mapping[Signal, Matrix], grid: Grid) -> tuple[Change, ...]:
    details: dict[tuple[int, str, str], set[str]] = defaultdict(set)
    upgrades = set()
    for signal, matrix in results.items():
        if (event := signal.event) is None:
            continue
        points = list(_points(directory, signal, matrix))
        if event.versions:
            for point, detail in _new_versions(event, points, signal.interval):
                details[point.row, point.entity, event.kind].add(detail)
                upgrades.add((point.row, point.entity, _NEW_VERSION))
            continue
        for point in points:
            detail = Template(event.detail).safe_substitute(point.labels, value=f"{point.value:g}")
            details[point.row, point.entity, event.kind].add(detail)
    times, seen = grid.times(), upgrades.union(details)
    return tuple(
        Change(float(times[row]), entity, kind, ", ".join(sorted(texts - {""})[:3]))
        for (row, entity, kind), texts in sorted(details.items())
        if not any((row, entity, other) in seen for other in _IMPLIED_BY.get(kind, ()))
    )


def _points(directory: Directory, signal: Signal, matrix: Matrix) -> Iterator[_Point]:
    for key, values in zip(matrix.keys, matrix.values, strict=True):
        raw = undotted(labels_of(key))
        attrs = attributes_of(directory, signal, raw)
        if not has_no_owner(directory, signal, attrs) and (labels := directory.labels(attrs)):
            for row in np.flatnonzero(~np.isnan(values)).tolist():
                yield _Point(row, subject_of(labels)[-1], {**raw, **labels}, float(values[row]))


def _new_versions(event: Event, points: list[_Point], interval: float) -> Iterator[tuple[_Point, str]]:
    """Yield each new version with a description.

    A replica is compared with its own past, a new one with the others.
    """

    def version(point: _Point) -> list[str]:
        return [point.labels.get(label, "") for label in event.versions]

    def replica(point: _Point) -> str | None:
        return point.labels.get("pod") or point.labels.get("instance")

    earlier = defaultdict(list)  # the value of each is when it was last seen
    for point in points:
        if EARLIER in point.labels:
            earlier[point.row, point.entity].append(point)
    for point in points:
        others = earlier.get((point.row, point.entity))
        if EARLIER in point.labels or not others:
            continue
        own = [each for each in others if replica(each) == replica(point)]
        last = max(own or others, key=lambda each: each.value)
        since = last.value if own else last.value - interval  # replicas are scraped at different moments
        running = [each for each in own or others if each.value >= since]
        # A replica that has several at once lists something else, such as its plug-ins.
        if version(point) not in map(version, running) and (not own or len(running) == 1):
            old, new = next(
                pair for pair in zip(version(last), version(point), strict=True) if pair[0] != pair[1]
            )
            yield point, f"from version {old or 'unknown'} to {new or 'unknown'}"
