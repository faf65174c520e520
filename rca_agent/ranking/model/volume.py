"""Whether an entity serves enough requests to cause the alert: two a minute cannot fail 3% of thousands."""

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.evidence.kinds import LATENCY, TRAFFIC, role, with_part
from rca_agent.ranking.evidence.statistics import IntervalMeans
from rca_agent.window.window import Window


def volumes(window: Window, deviations: Deviations) -> dict[str, Floats]:
    """Return, by entity and span, the share of the alert's deviation that its own, times its calls, can make
    up.

    Only means and shares add up like that, and only series of one metric are in one unit.
    """
    if window.target is None:
        return {}
    target = window.series[window.target]
    if role(target) not in with_part("symptom") or target.percentile:
        return {}
    rows = window.rows_of([target.entity, *(window.series[row].entity for row in deviations.rows.tolist())])
    own = [(row, one) for row in rows if not (one := window.series[row]).client and row not in window.worst]
    metric = next((one.metric for _, one in own if (one.entity, one.kind) == (target.entity, TRAFFIC)), None)
    loads = _only([(one.entity, row) for row, one in own if one.metric == metric])
    alike = _only([(one.entity, row) for row, one in own if one.metric == target.metric])
    measured = set(deviations.rows.tolist())
    entities = [name for name, row in alike.items() if name in loads and row in measured]
    if target.entity not in entities:
        return {}
    positions = [deviations.position(alike[name]) for name in entities]
    sums = IntervalMeans(window.values[[loads[name] for name in entities]])
    load = sums.mean(deviations.starts, deviations.ends)
    moved = load * (deviations.size[:, positions] * deviations.level[positions]).T
    alert = entities.index(target.entity)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = moved / moved[alert]
        if role(target) == LATENCY:  # what most requests wait for can fill a queue, however small its delay
            share = np.sqrt(np.fmax(share, load / load[alert]))
    return dict(zip(entities, np.fmin(share, 1), strict=True))


def _only(rows: list[tuple[str, int]]) -> dict[str, int]:
    """Return the row of each entity that has exactly one, and not one for each route."""
    first, last = dict(reversed(rows)), dict(rows)
    return {entity: row for entity, row in last.items() if first[entity] == row}
