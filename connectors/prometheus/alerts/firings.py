"""Reads which alerts fire and fired from the `ALERTS` series, so that no rules API is needed."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from connectors.alerts import Firing, FiringAlert
from connectors.names import quote
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, labels_of

Identity = tuple[tuple[str, str], ...]


def firing_alerts(client: Client, at: float) -> list[FiringAlert]:
    samples = client.instant('ALERTS{alertstate="firing"}', at)
    since = {_identity(each.metric): float(each.value[1]) for each in client.instant("ALERTS_FOR_STATE", at)}
    alerts = sorted(_identity(each.metric) for each in samples)
    return [FiringAlert(dict(labels), since.get(labels)) for labels in alerts]


def firings(client: Client, grid: Grid, name: str | None) -> list[Firing]:
    matrix = client.range("ALERTS" if name is None else f"ALERTS{{alertname={quote(name)}}}", grid)
    states = defaultdict[Identity, NDArray[np.bool_]](lambda: np.zeros((2, grid.size), bool))
    for labels, row in zip(map(labels_of, matrix.keys), matrix.values, strict=True):
        active, firing = states[_identity(labels)]
        active |= ~np.isnan(row)
        firing |= ~np.isnan(row) & (labels.get("alertstate") == "firing")
    times = grid.times()
    return [
        Firing(dict(identity), float(times[first]), float(times[after - 1]))
        for identity, (active, firing) in sorted(states.items())
        for first, after in np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)
        # The newest row is a few seconds old, so an alert that has only just fired is still pending there.
        if firing[first:after].any() or after == grid.size
    ]


def _identity(labels: dict[str, str]) -> Identity:
    return tuple(sorted(item for item in labels.items() if item[0] not in ("__name__", "alertstate")))
