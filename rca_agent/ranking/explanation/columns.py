"""Which column of the frame stands for a row of the window, which may join replicas or mark presence."""

from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.kinds import APPEARED, FEWER, VANISHED
from rca_agent.ranking.evidence.statistics import quantiles
from rca_agent.ranking.explanation.view import IncidentView
from rca_agent.ranking.parameters import STANDS_OUT
from rca_agent.report.model import Joined
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Column:
    name: str
    row: int
    values: Floats
    instance: str | None = None  # the replica that the values are from, if it alone moved
    joined: Joined | None = None  # or how they come from several


def column_of(row: int, incident: IncidentView) -> Column:
    window = incident.ranking.observations.window
    one = window.series[row]
    if one.kind == FEWER:
        joined = _row_named(one.shared_name, one.entity, window)
        members, each = window.replicas[joined]
        values = each[[member.name for member in members].index(one.name)]
        return Column(one.name, joined, values, one.instance)
    measured = _row_named(one.name, one.entity, window) if one.kind in (VANISHED, APPEARED) else row
    if measured not in window.replicas:
        return Column(window.series[measured].name, measured, window.values[measured])
    if measured == row:
        return _most_moved_replica(row, incident)
    members, each = window.replicas[measured]
    last_seen = np.where(np.isnan(each), -1, np.arange(each.shape[1])).max(axis=1)
    return _of_workload(members[last_seen.argmax()].name, measured, incident)


def _row_named(name: str, entity: str, window: Window) -> int:
    row = window.find(name, entity)
    assert row is not None
    return row


def _most_moved_replica(row: int, incident: IncidentView) -> Column:
    """Return that replica with its own values if it stands out, and else with those of the whole workload."""
    members, each = incident.ranking.observations.window.replicas[row]
    span, sign = incident.span_of(row), incident.sign(row)
    (before,), (during,) = (
        quantiles(each[:, : span.start], 1 / 2),
        quantiles(each[:, span.start : span.end], 1 / 2),
    )
    before = np.where(np.isnan(before), quantiles(before[None], 1 / 2)[0, 0], before)  # a new pod has no past
    moved = np.nan_to_num((during - before) * sign, nan=-np.inf)
    worst, runner_up = np.argsort(-moved, kind="stable")[:2]
    if moved[runner_up] == -np.inf or moved[worst] <= STANDS_OUT * max(moved[runner_up], 0):
        return _of_workload(members[worst].name, row, incident)
    unborn = np.minimum.accumulate(np.isnan(each[worst]))
    values = np.where(unborn, quantiles(each.T, 1 / 2)[0], each[worst])
    return Column(members[worst].name, row, values, members[worst].instance)


def _of_workload(name: str, row: int, incident: IncidentView) -> Column:
    window = incident.ranking.observations.window
    joined: Joined = "worst" if row in window.worst else "all"
    return Column(name, row, window.values[row], joined=joined)
