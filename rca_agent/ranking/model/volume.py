"""Whether an entity serves enough requests to cause the alert: two a minute cannot fail 3% of thousands."""

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.kinds import LATENCY, TRAFFIC, playing, role
from rca_agent.ranking.evidence.moves import Moves
from rca_agent.ranking.evidence.samples import Stretches
from rca_agent.window.window import Window


def volumes(window: Window, moves: Moves) -> dict[str, Floats]:
    """By entity and span, the share of the alert's move that its own move, times its calls, can make up.

    Only means and shares add up like that, and only series of one metric are in one unit.
    """
    if window.target is None:
        return {}
    target = window.series[window.target]
    if role(target) not in playing("symptom") or target.percentile:
        return {}
    rows = window.rows_of([target.entity, *(window.series[row].entity for row in moves.rows.tolist())])
    own = [(row, one) for row in rows if not (one := window.series[row]).client and row not in window.worst]
    metric = next((one.metric for _, one in own if (one.entity, one.kind) == (target.entity, TRAFFIC)), None)
    loads = _only([(one.entity, row) for row, one in own if one.metric == metric])
    alike = _only([(one.entity, row) for row, one in own if one.metric == target.metric])
    measured = set(moves.rows.tolist())
    entities = [name for name, row in alike.items() if name in loads and row in measured]
    if target.entity not in entities:
        return {}
    positions = [moves.position(alike[name]) for name in entities]
    course = Stretches(window.values[[loads[name] for name in entities]])
    load = course.mean(moves.starts, moves.ends)
    moved = load * (moves.size[:, positions] * moves.level[positions]).T
    alert = entities.index(target.entity)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = moved / moved[alert]
        if role(target) == LATENCY:  # what most requests wait for can fill a queue, however small its delay
            share = np.sqrt(np.fmax(share, load / load[alert]))
    return dict(zip(entities, np.fmin(share, 1), strict=True))


def _only(rows: list[tuple[str, int]]) -> dict[str, int]:
    """By entity, unless it has several, as one for each route."""
    first, last = dict(reversed(rows)), dict(rows)
    return {entity: row for entity, row in last.items() if first[entity] == row}
