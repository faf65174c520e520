"""Find the limit of each series, from its name or from a setting with the same labels."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from connectors.arrays import Floats
from rca_agent.window.merged import MergedValues
from rca_agent.window.replicas import Replicas
from rca_agent.window.series import Series
from rca_agent.window.vocabulary import is_high_water_mark, limit_by_name, what_is_limited

_RESOURCES = ("cpu", "memory", "disk", "saturation")
_DATE = 1e9  # seconds from which a certificate's end is a date, and no countdown
_ROOMY = 0.9  # the quantile that tells how much room there was, which no glitch moves


def limits(
    by_metric: Mapping[tuple[str, str], list[int]],
    series: Sequence[Series],
    values: MergedValues,
    replicas: Replicas,
) -> dict[int, float]:
    """Return the limit of each row that has one. It is 0 for a series of the room or time that is left."""
    settings = {
        _key(one): column
        for column, one in enumerate(replicas.columns)
        if one.kind == "setting" and not is_high_water_mark(one.metric)
    }
    limited, found = {key[0] for key in settings}, dict[int, float]()
    for (metric, kind), rows in by_metric.items():
        if (limit := limit_by_name(metric, kind)) is not None:
            found |= {row: limit for row in rows if kind in _RESOURCES or room(values[row]) < _DATE}
        elif kind in _RESOURCES and what_is_limited(metric) in limited:
            for row in (row for row in rows if series[row].harmful > 0):
                members = [replicas.columns[i] for i in replicas.positions.get(row, ())] or [series[row]]
                columns = [settings[key] for key in map(_key, members) if key in settings]
                if columns and (limit := _at_the_peak(values[row], replicas.samples[columns])):
                    found[row] = limit
    return found


def used(values: Floats, limit: float) -> Floats:
    """Return the share of the limit that is used. With a limit of 0, the series is the room that is left."""
    return np.asarray(np.clip(values / limit if limit else 1 - values / (room(values) or np.nan), 0, 1))


def room(values: Floats) -> float:
    """Return how much room there normally was."""
    seen = values[np.isfinite(values)]
    return max(float(np.quantile(seen, _ROOMY)), 0) if seen.size else 0.0


def _key(one: Series) -> tuple[Hashable, ...]:
    return what_is_limited(one.metric), one.entity, one.instance, *sorted(one.labels.items())


def _at_the_peak(use: Floats, settings: Floats) -> float | None:
    """Return the limit that all replicas had when use was highest, which may have been raised since."""
    peak = int(np.nan_to_num(use).argmax())
    stated = {limit for limit in settings[:, peak].tolist() if np.isfinite(limit)}
    # A limit that is far exceeded limits something else, or is in another unit.
    return limit if len(stated) == 1 and 0 < use[peak] / 2 < (limit := stated.pop()) else None
