"""Callees that are not measured, and so keep a suspect from being sure."""

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.model.propagation import SYMPTOMS
from rca_agent.ranking.model.structure import Structure
from rca_agent.ranking.parameters import MISSED_ROWS, Parameters
from rca_agent.window.window import Window


def unscraped_callees(window: Window, structure: Structure, entities: list[str]) -> dict[str, list[str]]:
    """Return, by caller, the callees that have stopped reporting and whose calls nobody else measures."""
    callers = set(entities)
    calls = [one.pair for one in structure.map.dependencies if one.caller in callers and one.confidence == 1]
    rows = window.rows_of(callee for _, callee in calls)
    latest = window.values.during(slice(-MISSED_ROWS, None))[rows]
    silent, down = np.isnan(latest).sum(axis=1) == MISSED_ROWS, (latest == 0).sum(axis=1) == MISSED_ROWS
    series = [window.series[row] for row in rows]
    stopped = {
        one.entity
        for one, zero in zip(series, down, strict=True)
        if zero and one.kind in ("alive", kinds.VANISHED)
    }
    stopped -= {
        one.entity
        for one, gone in zip(series, silent, strict=True)
        if not gone and kinds.role(one) in SYMPTOMS
    }
    found: dict[str, list[str]] = {}
    for caller, callee in calls:
        if callee in stopped:
            found.setdefault(caller, []).append(callee)
    return found


def hidden_callee_chance(
    entities: list[str], structure: Structure, unscraped: dict[str, list[str]], p: Parameters
) -> Floats:
    """Return the probability that a hidden callee causes each entity's symptoms, if it shows no other sign.

    A topology is taken to list all calls, and series that measure calls to show half of the rest. A node or
    a zone makes no calls.
    """
    known = (structure.components.keys() & entities) | (structure.hosted.keys() & entities)
    blind = [0 if one in known else 1 / 2 if one in structure.traced else 1 for one in entities]
    return np.where([one in unscraped for one in entities], p.unscraped, p.hidden_callee * np.array(blind))
