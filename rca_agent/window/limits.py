"""The value at which each series has run out, by its name or by a setting that stands beside it."""

from collections.abc import Sequence

import numpy as np

from connectors.arrays import Floats
from rca_agent.window.replicas import Replicas
from rca_agent.window.series import Series
from rca_agent.window.vocabulary import limit_by_name, what_is_limited

_RESOURCES = ("cpu", "memory", "disk", "saturation")


def limits(series: Sequence[Series], values: Floats, replicas: Replicas) -> dict[int, float]:
    """By row. It is 0 for what counts the room or the time that is left."""
    settings = {
        (one.entity, one.instance, what_is_limited(one.metric), *sorted(one.labels.items())): column
        for column, one in enumerate(replicas.columns)
        if one.kind == "setting"
    }
    found = {}
    for row, one in enumerate(series):
        if (limit := limit_by_name(one.metric, one.kind)) is not None:
            found[row] = limit
        elif settings and one.kind in _RESOURCES and one.harmful > 0:
            own = replicas.columns[replicas.positions[row][0]] if row in replicas else one
            key = own.entity, own.instance, what_is_limited(own.metric), *sorted(own.labels.items())
            # One that is far exceeded limits something else, or is in another unit.
            limit = _latest(replicas.samples[settings[key]]) if key in settings else 0.0
            if 0 < highest(values[row]) / 2 < limit:
                found[row] = limit
    return found


def used(values: Floats, limit: float) -> Floats:
    """From 0 to 1. The room that is left counts against the most that there was."""
    return np.asarray(np.clip(values / limit if limit else 1 - values / (highest(values) or np.nan), 0, 1))


def highest(values: Floats) -> float:
    return float(np.fmax.reduce(values, initial=0))


def _latest(values: Floats) -> float:
    return float(next(iter(values[np.isfinite(values)][::-1]), 0))
