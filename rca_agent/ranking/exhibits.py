"""Turn rows of the window into what a person can check: values, onsets and charts."""

from datetime import UTC, datetime

import numpy as np

from connectors.context import Context
from rca_agent.ranking.kinds import APPEARED, VANISHED
from rca_agent.ranking.onset import Anomalies
from rca_agent.ranking.shifts import quantiles
from rca_agent.report.model import Chart, Evidence, Movement
from rca_agent.window.window import Floats, Window

CHART_POINTS = 180


class Exhibits:
    """Remembers each series that it was asked about, and charts them all at the end."""

    def __init__(self, window: Window, anomalies: Anomalies, context: Context) -> None:
        self._window, self._anomalies, self._context = window, anomalies, context
        self._shown: dict[str, int] = {}

    def name(self, row: int) -> str:
        """The column of the frame that shows this series best."""
        name, _ = self._column(row)
        self._shown.setdefault(name, self._measured(row))
        return name

    def evidence(self, row: int) -> Evidence:
        window, shifts = self._window, self._anomalies.shifts
        one, began, measured = window.series[row], self._anomalies.began(row), self._measured(row)
        movement: Movement = "rose" if shifts.sign[row] > 0 else "fell"
        if one.kind in (VANISHED, APPEARED):
            movement = "vanished" if one.kind == VANISHED else "appeared"
        current = self._level(row, began)
        return Evidence(
            series=self.name(row),
            entity=one.entity,
            kind=window.series[measured].kind,
            movement=movement,
            usual=None
            if movement == "appeared"
            else _plain(_median(self._anomalies.scorer.values[measured, :began])),
            current=None if movement == "vanished" else _plain(self._level(measured, began)),
            unit=one.unit,
            sigmas=_plain(abs(current - shifts.reference[row]) / shifts.scale[row], digits=3) or 0.0,
            onset=moment(window.times[began]),
            instance=self._column(row)[1],
        )

    def charts(self, began: int) -> tuple[list[float], dict[str, Chart]]:
        """Times that put the onset in the last third, and every series shown so far at those times."""
        window = self._window
        total = len(window.times)
        first = max(0, total - max(3 * (total - began), round(40 * self._anomalies.scorer.hold)))
        rows = np.arange(total - 1, first - 1, -int(np.ceil((total - first) / CHART_POINTS)))[::-1]
        charts = {}
        for name, row in self._shown.items():
            one = window.series[row]
            past = self._anomalies.scorer.values[[row], : self._anomalies.splits[row]]
            low, high = map(_plain, quantiles(past, 0.05, 0.95)[:, 0])
            charts[name] = Chart(
                entity=one.entity,
                unit=one.unit,
                values=[_plain(value) for value in window.values[row, rows]],
                usual_range=None if low is None or high is None else (low, high),
                origin=self._context.origins.get(name),
            )
        return window.times[rows].tolist(), charts

    def _measured(self, row: int) -> int:
        """The series itself, where `row` only says whether it is present."""
        one = self._window.series[row]
        if one.kind not in (VANISHED, APPEARED):
            return row
        return next(position for position, other in enumerate(self._window.series) if other.name == one.name)

    def _level(self, row: int, began: int) -> float:
        """The latest level, or that of the whole incident where the series has already eased."""
        values, sign = self._window.values[row, began:], self._anomalies.shifts.sign[row]
        return float(
            sign * np.fmax(sign * _median(values), sign * _median(values[-max(3, len(values) // 4) :]))
        )

    def _column(self, row: int) -> tuple[str, str | None]:
        """Its column, and its pod or instance unless the other replicas moved as well."""
        window, shifts = self._window, self._anomalies.shifts
        measured = self._measured(row)
        if measured not in window.replicas:
            return window.series[row].name, None
        members, values = window.replicas[measured]
        (levels,) = quantiles(values[:, self._anomalies.splits[row] :], 0.5)
        moved = np.nan_to_num((levels - shifts.reference[row]) * shifts.sign[row], nan=-np.inf)
        worst, runner_up = np.argsort(-moved, kind="stable")[:2]
        stands_out = measured == row and moved[worst] > 2 * max(moved[runner_up], 0)
        return members[worst].name, members[worst].instance if stands_out else None


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(float(seconds), 3), UTC)


def _median(values: Floats) -> float:
    return float(quantiles(values[None], 0.5)[0, 0])


def _plain(value: float, digits: int = 6) -> float | None:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None
