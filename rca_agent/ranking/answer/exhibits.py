"""Turn rows of the window into what a person can check: values, onsets and charts."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from connectors.context import Context
from rca_agent.ranking.evidence.kinds import APPEARED, VANISHED
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import means, quantiles
from rca_agent.report.model import Chart, Evidence, Movement
from rca_agent.window.window import Floats, Window

CHART_POINTS = 180
_LEAST_CHARTED = 40  # samples
_USUAL_RANGE = 0.05, 0.95  # quantiles
_LATEST_ROWS = 3  # the fewest that make the latest level
_BURSTY = 0.25  # a median that moved by less than this share of the mean's move
_SAME_MOMENT = 2  # samples: targets are scraped in turn, and a louder series shows its onset sooner
_STANDS_OUT = 2  # times as far as any other replica moved


@dataclass(frozen=True)
class _Shown:
    """A row of the window under the name of a column of the frame."""

    name: str
    row: int
    values: Floats
    instance: str | None = None  # the replica that the values are from, if it alone moved


class Exhibits:
    """Remembers each series that it was asked about, and charts them all at the end."""

    def __init__(self, window: Window, anomalies: Anomalies, context: Context, began: int) -> None:
        """`began` is the first cause's onset."""
        self._window, self._anomalies, self._context, self._began = window, anomalies, context, began
        self._shown: dict[str, _Shown] = {}
        if window.target is not None:
            self.name(window.target)

    def name(self, row: int) -> str:
        """The column of the frame that shows this series best."""
        return self._show(row).name

    def evidence(self, row: int, entity: str) -> Evidence:
        """`entity` is whom the series counts against: for a call, that may be the client."""
        window, shifts = self._window, self._anomalies.shifts
        one, shown, began = window.series[row], self._show(row), self._anomalies.began(row)
        sign = shifts.sign[row]
        movement: Movement = "rose" if sign > 0 else "fell"
        if one.kind in (VANISHED, APPEARED):
            movement = "vanished" if one.kind == VANISHED else "appeared"
        usual = _median(self._history(shown)[:began])
        level = _level(window.values[row, began:], shifts.reference[row], sign)
        return Evidence(
            series=shown.name,
            entity=entity,
            kind=window.series[shown.row].kind,
            movement=movement,
            usual=None if movement == "appeared" else _plain(usual),
            current=None if movement == "vanished" else _plain(_level(shown.values[began:], usual, sign)),
            unit=one.unit,
            sigmas=_plain(abs(level - shifts.reference[row]) / shifts.scale[row], digits=3) or 0.0,
            onset=moment(window.times[self._aligned(began)]),
            instance=shown.instance,
        )

    def charts(self) -> tuple[list[float], dict[str, Chart]]:
        """Times that put the onset in the last third, and every series shown so far at those times."""
        window, anomalies = self._window, self._anomalies
        total = len(window.times)
        incident = total - min(self._began, anomalies.split)
        length = min(total, max(3 * incident, round(_LEAST_CHARTED * anomalies.scorer.hold)))
        rows = np.arange(total - 1, total - 1 - length, -int(np.ceil(length / CHART_POINTS)))[::-1]
        charts = {}
        for name, shown in self._shown.items():
            one, past = window.series[shown.row], self._history(shown)[: anomalies.splits[shown.row]]
            low, high = map(_plain, quantiles(past[None], *_USUAL_RANGE)[:, 0])
            charts[name] = Chart(
                entity=one.entity,
                unit=one.unit,
                values=[_plain(value) for value in shown.values[rows]],
                usual_range=None if low is None or high is None else (low, high),
                origin=self._context.origins.get(name),
            )
        return window.times[rows].tolist(), charts

    def _aligned(self, began: int) -> int:
        """A lead over the first cause that is too short to be measured is not shown as one."""
        lead = self._began - began
        return self._began if 0 < lead <= _SAME_MOMENT * self._anomalies.scorer.hold else began

    def _history(self, shown: _Shown) -> Floats:
        """Without past incidents."""
        return np.where(np.isnan(self._anomalies.scorer.values[shown.row]), np.nan, shown.values)

    def _show(self, row: int) -> _Shown:
        window, measured = self._window, self._measured(row)
        if measured not in window.replicas:
            shown = _Shown(window.series[measured].name, measured, window.values[measured])
        elif measured == row:
            shown = self._most_moved_replica(row)
        else:
            members, each = window.replicas[measured]
            last_seen = np.where(np.isnan(each), -1, np.arange(each.shape[1])).max(axis=1)
            shown = _Shown(members[last_seen.argmax()].name, measured, window.values[measured])
        self._shown.setdefault(shown.name, shown)
        return shown

    def _measured(self, row: int) -> int:
        """The series itself, where `row` only says whether it is present."""
        one = self._window.series[row]
        return self._window.rows[one.name] if one.kind in (VANISHED, APPEARED) else row

    def _most_moved_replica(self, row: int) -> _Shown:
        """With its own values if it stands out, else with those of the whole workload."""
        members, each = self._window.replicas[row]
        split, sign = self._anomalies.splits[row], self._anomalies.shifts.sign[row]
        (before,), (during,) = quantiles(each[:, :split], 0.5), quantiles(each[:, split:], 0.5)
        before = np.where(np.isnan(before), _median(before), before)  # a new pod has the others' past
        moved = np.nan_to_num((during - before) * sign, nan=-np.inf)
        worst, runner_up = np.argsort(-moved, kind="stable")[:2]
        if moved[runner_up] == -np.inf or moved[worst] <= _STANDS_OUT * max(moved[runner_up], 0):
            return _Shown(members[worst].name, row, self._window.values[row])
        unborn = np.minimum.accumulate(np.isnan(each[worst]))
        values = np.where(unborn, quantiles(each.T, 0.5)[0], each[worst])
        return _Shown(members[worst].name, row, values, members[worst].instance)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(float(seconds), 3), UTC)


def _level(incident: Floats, usual: float, sign: float) -> float:
    """That of its last quarter, or of the whole incident where the series has already eased.

    Where it came in bursts, the medians show little of it, and the mean stands in.
    """
    latest = incident[-max(_LATEST_ROWS, len(incident) // 4) :]
    median = float(sign * np.fmax(sign * _median(incident), sign * _median(latest)))
    (mean,) = means(incident[None])
    return float(mean) if sign * (median - usual) < sign * (mean - usual) * _BURSTY else median


def _median(values: Floats) -> float:
    return float(quantiles(values[None], 0.5)[0, 0])


def _plain(value: float, digits: int = 6) -> float | None:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None
