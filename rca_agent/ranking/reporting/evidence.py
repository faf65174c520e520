"""Turn rows of the window into what a person can check: values, onsets and charts.

Every figure is read off the samples that its chart is drawn from.
"""

from datetime import UTC, datetime

import numpy as np

from connectors.context import Context
from rca_agent.ranking.evidence.anomaly import Baseline
from rca_agent.ranking.evidence.kinds import APPEARED, EVENTS, stated
from rca_agent.ranking.evidence.presence import presence_event
from rca_agent.ranking.explanation.columns import Column, column_of
from rca_agent.ranking.explanation.view import IncidentView
from rca_agent.ranking.parameters import (
    CHART_POINTS,
    CHARTED_SPANS,
    DIGITS,
    FIGURE_DIGITS,
    MIN_BASELINE,
    MIN_CHARTED,
    SAME_MOMENT,
)
from rca_agent.ranking.reporting.quoted_sample import quoted_sample
from rca_agent.report.model import Chart, Evidence, Movement


class EvidenceBuilder:
    """Builds the evidence for rows, and remembers their series so as to chart them all at the end."""

    def __init__(self, incident: IncidentView, context: Context, began: int) -> None:
        """`began` is about when the incident began, which the charts put in their last third."""
        observations = incident.ranking.observations
        self._window, self._incident, self._context = observations.window, incident, context
        self._oversampling, total = observations.deviations.oversampling, len(observations.window.times)
        self._began = min(began, observations.deviations.spans[incident.span].start)
        self._first = max(
            0, total - max(CHARTED_SPANS * (total - self._began), round(MIN_CHARTED * self._oversampling))
        )
        # Past incidents are no baseline, so the charts reach back to enough of one.
        filled = observations.window.values.during(slice(self._began)).has_samples()
        usable = np.flatnonzero(filled & ~observations.history.excluded[: self._began])
        self._first = min([self._first, *usable[-2 * MIN_BASELINE :][:1].tolist()])
        self._cause_onset: int | None = None
        self._columns: dict[str, Column] = {}
        self._evidence: dict[str, Evidence] = {}
        self._baselines: dict[str, Baseline] = {}
        self._quoted: set[int] = set()  # rows that no chart may skip
        self.target = None if observations.window.target is None else self.name(observations.window.target)

    def name(self, row: int) -> str:
        """Return the name of the frame's column that shows this row best."""
        return self._column(row).name

    def entity_of(self, name: str) -> str:
        return self._window.series[self._columns[name].row].entity

    def first_cause(self, row: int) -> Evidence:
        """Return the first cause's evidence. Call this first, since other onsets are aligned with its own."""
        evidence = self.of_suspect(row)
        self._cause_onset = int(np.abs(self._window.times - evidence.onset.timestamp()).argmin())
        return evidence

    def of_suspect(self, row: int) -> Evidence:
        """Return evidence for a suspect's row, however little it moved."""
        column, began = self._column(row), self._incident.span_of(row).start
        if (kind := self._window.series[row].kind) in EVENTS:
            anomaly = self._incident.anomaly(row, self._window.values[row], self._incident.sign(row))
            began = anomaly.span.start if anomaly else began
            return self._of_presence(column, "appeared" if kind == APPEARED else "vanished", began)
        sign = self._incident.sign(row)
        if found := self._of_deviation(row, sign) or self._of_deviation(row, -sign):
            return found
        return self._of_presence(
            column, "vanished" if np.isnan(column.values[began:]).all() else "appeared", began
        )

    def if_moved(self, row: int) -> Evidence | None:
        if self._window.series[row].kind in EVENTS:
            return self.of_suspect(row)
        return self._of_deviation(row, self._incident.sign(row)) if self._incident.has_moved(row) else None

    def if_appeared_or_vanished(self, row: int) -> Evidence | None:
        """Return evidence if this one series began or stopped. The ranker follows only whole entities."""
        column = self._column(row)
        event = presence_event(np.isnan(column.values))
        return self._of_presence(column, *event) if event else None

    def is_flat(self, row: int) -> bool:
        """Return whether no sample of the row's chart is far from its baseline."""
        column = self._column(row)
        baseline, samples = self._baseline(column, self._began), column.values[self._first :]
        strayed = np.fmax.reduce(np.abs(samples - baseline.level))
        return bool(strayed <= 2 * self._incident.p.abnormal_sigmas * baseline.sigma)

    def charts(self) -> tuple[list[float], dict[str, Chart]]:
        """Return the times, and a chart at those times of every series shown so far."""
        window, last = self._window, len(self._window.times) - 1
        stride = int(np.ceil((last + 1 - self._first) / CHART_POINTS))
        rows = sorted({*range(last, self._first - 1, -stride), *self._quoted})
        charts = {}
        for name, column in self._columns.items():
            one, baseline = window.series[column.row], self._baseline(column, self._began)
            low, high = _plain(baseline.low), _plain(baseline.high)
            charts[name] = Chart(
                entity=one.entity,
                unit=one.unit,
                values=[_plain(value) for value in column.values[rows]],
                usual_range=None if low is None or high is None else (low, high),
                origin=self._context.origins.get(name),
                joined=column.joined,
                limit=window.limits.get(column.row),
            )
        return window.times[rows].tolist(), charts

    def _of_deviation(self, row: int, sign: float) -> Evidence | None:
        """Return evidence of a rise or fall. A series has one chart, so it keeps the first evidence made for
        it.
        """
        column, times, p = self._column(row), self._window.times, self._incident.p
        if column.name in self._evidence or not (anomaly := self._incident.anomaly(row, column.values, sign)):
            return self._evidence.get(column.name)
        span, baseline = anomaly.span, anomaly.baseline
        if (aligned := self._aligned(span.start)) < span.end:
            span = span._replace(start=aligned)
        one = self._window.series[column.row]
        climbs = row in self._window.limits and (sign > 0) == bool(self._window.limits[row])
        if not (
            quoted := quoted_sample(
                column.values, anomaly._replace(span=span), self._first, climbs, self._oversampling, p
            )
        ):
            return None
        current = column.values[quoted.row]
        latest, deviation = int(np.flatnonzero(np.isfinite(column.values))[-1]), abs(current - baseline.level)
        self._baselines[column.name] = baseline
        self._quoted |= {quoted.row, latest}
        self._evidence[column.name] = Evidence(
            series=column.name,
            entity=one.entity,
            kind=stated(one),
            movement="rose" if sign > 0 else "fell",
            usual=_plain(baseline.level),
            current=_plain(current),
            unit=one.unit,
            sigmas=_plain(deviation / baseline.sigma if baseline.sigma else p.from_zero, DIGITS) or 0.0,
            onset=moment(times[span.start]),
            instance=column.instance,
            measure=quoted.measure,
            latest=_plain(column.values[latest]),
            ended=moment(times[span.end]) if span.end < len(times) else None,
        )
        return self._evidence[column.name]

    def _of_presence(self, column: Column, movement: Movement, began: int) -> Evidence:
        one = self._window.series[column.row]
        newest = np.flatnonzero(np.isfinite(column.values))[-1:] if movement == "appeared" else ()
        self._quoted.update(map(int, newest))
        latest = next((_plain(column.values[last]) for last in newest), None)
        return Evidence(
            series=column.name,
            entity=one.entity,
            kind=stated(one),
            movement=movement,
            usual=None if movement == "appeared" else _plain(self._baseline(column, began).level),
            current=latest,
            unit=one.unit,
            sigmas=self._incident.p.from_zero,
            onset=moment(self._window.times[self._aligned(began)]),
            instance=column.instance,
            measure=None if latest is None else "latest",
            latest=latest,
        )

    def _baseline(self, column: Column, began: int) -> Baseline:
        """Return the baseline of the column's anomaly, or else of the samples before `began`."""
        if column.name not in self._baselines:
            quiet = np.isfinite(self._incident.ranking.observations.history[column.row][:began])
            first = self._first if np.count_nonzero(quiet[self._first :]) >= MIN_BASELINE else 0
            samples = column.values[first:began][quiet[first:]]
            self._baselines[column.name] = Baseline.of(samples, self._incident.floor(column.row))
        return self._baselines[column.name]

    def _aligned(self, began: int) -> int:
        """Move an onset to the first cause's if it leads by too little to be measured."""
        onset = self._cause_onset
        return onset if onset and 0 < onset - began <= SAME_MOMENT * self._oversampling else began

    def _column(self, row: int) -> Column:
        """Return the row's column. A series has one chart, so it keeps the values that it was first shown
        with.
        """
        column = column_of(row, self._incident)
        return self._columns.setdefault(column.name, column)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(float(seconds), DIGITS), UTC)


def _plain(value: float, digits: int = FIGURE_DIGITS) -> float | None:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None
