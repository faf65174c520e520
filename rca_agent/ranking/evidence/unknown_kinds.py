"""Infer the kind of a metric whose name says nothing, from its values and from the target."""

from dataclasses import replace

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.spans import change_point
from rca_agent.ranking.evidence.statistics import means, quantiles
from rca_agent.ranking.parameters import LEVEL_POINTS, Parameters
from rca_agent.window.window import Window


def with_inferred_kinds(window: Window, p: Parameters) -> Window:
    """Return the window with a kind for the unknown metrics that look like symptoms.

    A share that stays at its ceiling is taken for a success rate. The target's metric is a symptom wherever
    it is measured, and so is a metric that moves with it. Only metrics that several entities have are
    considered, since only those can show a fault spreading.
    """
    unknown = {metric: rows for (metric, kind), rows in window.by_metric.items() if kind == kinds.UNKNOWN}
    shared = {
        name: rows for name, rows in unknown.items() if len({window.series[r].entity for r in rows}) > 1
    }
    found = {
        name: (kinds.AT_CEILING, -1) for name, rows in shared.items() if _at_ceiling(window.values[rows], p)
    }
    if window.target is not None and (asked := window.series[window.target].metric) in shared.keys() - found:
        before, since = (
            means(some)
            for some in np.hsplit(
                window.values[[window.target]], [change_point(window.values[window.target])]
            )
        )
        alike = (
            name
            for name in shared.keys() - found
            if _agreement(window, shared[name], shared[asked]) > p.alike_correlation
        )
        found |= dict.fromkeys([asked, *alike], (kinds.ASKED, -1 if since < before else 1))
    series = list(window.series)
    for name, (kind, harmful) in found.items():
        for row in shared[name]:
            series[row] = replace(
                series[row], kind=kind, harmful=series[row].harmful or harmful, percentile=kind == kinds.ASKED
            )
    return replace(window, series=series) if found else window


def _at_ceiling(values: Floats, p: Parameters) -> bool:
    if (highest := np.fmax.reduce(values, axis=None)) not in kinds.WHOLE.values():
        return False
    (medians,) = quantiles(values[:, :: 1 + values.shape[1] // LEVEL_POINTS], 1 / 2)
    return bool(np.mean(medians > p.ceiling * highest) > 1 / 2)


def _agreement(window: Window, rows: list[int], asked: list[int]) -> float:
    """Return the median, over entities, of the correlation between the signs of two metrics' changes."""
    places = {(window.series[row].entity, window.series[row].client): row for row in asked}
    pairs = [(row, places.get((window.series[row].entity, window.series[row].client), -1)) for row in rows]
    ends = np.array([pair for pair in pairs if pair[1] >= 0][:LEVEL_POINTS], np.intp).reshape(-1, 2)
    one, other = (np.nan_to_num(np.sign(np.diff(window.values[some]))) for some in ends.T)
    norm = np.sqrt((one**2).sum(axis=1) * (other**2).sum(axis=1))
    return float(np.median((one * other).sum(axis=1)[norm > 0] / norm[norm > 0])) if norm.any() else 0.0
