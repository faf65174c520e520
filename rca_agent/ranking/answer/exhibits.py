"""Turn rows of the window into what a person can check: values, onsets and charts.

Every figure is read off the samples that its chart is drawn from.
"""

from datetime import UTC, datetime

import numpy as np

from connectors.arrays import Floats
from connectors.context import Context
from rca_agent.ranking.answer.columns import Column, column_of
from rca_agent.ranking.answer.course import (
    Baseline,
    Course,
    came_or_went,
    course_of,
    is_flat,
    is_steady,
)
from rca_agent.ranking.answer.incident import Incident
from rca_agent.ranking.evidence.kinds import APPEARED, FEWER, VANISHED
from rca_agent.ranking.evidence.moves import MIN_BASELINE
from rca_agent.ranking.evidence.samples import RECENT_SAMPLES
from rca_agent.report.model import Chart, Evidence, Movement

CHART_POINTS = 180
_LEAST_CHARTED = 40  # samples
_PLAINLY = 1.5  # times the noise in surprise, from which a move within the usual range is told as one
_SAME_MOMENT = 2  # samples: targets are scraped in turn, and a louder series shows its onset sooner


class Exhibits:
    """Remembers each series that it was asked about, and charts them all at the end."""

    def __init__(self, incident: Incident, context: Context, began: int) -> None:
        """`began` is about when the incident began, which the charts put in their last third."""
        window = incident.ranking.observed.window
        self._window, self._incident, self._context = window, incident, context
        self._hold, total = incident.ranking.observed.moves.hold, len(window.times)
        self._began = min(began, incident.split)
        self._first = max(0, total - max(3 * (total - self._began), round(_LEAST_CHARTED * self._hold)))
        # Past incidents are no baseline, so the charts reach back to enough of one.
        usable = np.flatnonzero(~np.isnan(incident.ranking.observed.values[:, : self._began]).all(axis=0))
        self._first = min([self._first, *usable[-2 * MIN_BASELINE :][:1].tolist()])
        self._cause_onset: int | None = None
        self._columns: dict[str, Column] = {}
        self._baselines: dict[str, Baseline] = {}
        self._quoted: set[int] = set()  # rows that no chart may skip
        self.target = None if window.target is None else self.name(window.target)

    def name(self, row: int) -> str:
        """The column of the frame that shows this series best."""
        return self._column(row).name

    def entity_of(self, name: str) -> str:
        return self._window.series[self._columns[name].row].entity

    def first_cause(self, row: int) -> Evidence:
        """Asked for first, since the onsets of the others are set against its own."""
        evidence = self.of_suspect(row)
        self._cause_onset = int(np.searchsorted(self._window.times, evidence.onset.timestamp() - 1e-3))
        return evidence

    def of_suspect(self, row: int) -> Evidence:
        """A suspect has evidence however little it moved."""
        column, began = self._column(row), self._incident.began(row)
        if (kind := self._window.series[row].kind) in (VANISHED, FEWER, APPEARED):
            return self._of_presence(column, "appeared" if kind == APPEARED else "vanished", began)
        sign = self._incident.sign(row)
        found = self._course(column, began, sign) or self._course(column, began, -sign)
        if found is None:
            gone = np.isnan(column.values[began:]).all()
            return self._of_presence(column, "vanished" if gone else "appeared", began)
        return self._of_course(column, *found)

    def if_moved(self, row: int) -> Evidence | None:
        column, one = self._column(row), self._window.series[row]
        if one.kind in (VANISHED, FEWER, APPEARED):
            return self.of_suspect(row)
        sign, scored = self._incident.sign(row), self._incident.is_surprising(row)
        plain = self._incident.is_surprising(row, _PLAINLY)
        # The ranker fits a step that lasts to the end, which misplaces a weak one that is over.
        for began in (self._incident.began(row), self._began):
            if found := self._course(column, began, sign):
                baseline, course = found
                if course.clear or (scored and course.far) or (plain and course.measure != "peak"):
                    return self._of_course(column, baseline, course)
        return None

    def departure(self, row: int, began: int, sign: float) -> Evidence | None:
        """Of a stretch that the ranker made nothing of, unless the series often goes that far."""
        column = self._column(row)
        if (found := self._course(column, began, sign)) is None:
            return None
        usual, course = found
        unusual = course.far and not usual.low <= column.values[course.figure] <= usual.high
        return self._of_course(column, usual, course) if unusual else None

    def if_came_or_went(self, row: int) -> Evidence | None:
        """Of one series, whereas the ranker follows only whole entities."""
        column = self._column(row)
        event = came_or_went(column.values, self._hold)
        return self._of_presence(column, *event) if event else None

    def is_flat(self, row: int) -> bool:
        """Throughout its chart."""
        column = self._column(row)
        return self.is_steady(row) and is_flat(column.values[self._first :], column.floor, self._hold)

    def is_steady(self, row: int) -> bool:
        """Whether the incident has left it as it was."""
        column = self._column(row)
        since = column.values[self._began :]
        return is_steady(self._before(column, self._began), since, column.floor)

    def charts(self) -> tuple[list[float], dict[str, Chart]]:
        """The times, and every series shown so far at those times."""
        window, last = self._window, len(self._window.times) - 1
        stride = int(np.ceil((last + 1 - self._first) / CHART_POINTS))
        rows = sorted({*range(last, self._first - 1, -stride), *self._quoted})
        charts = {}
        for name, column in self._columns.items():
            one, usual = window.series[column.row], self._baseline(column, self._began)
            low, high = _plain(usual.low), _plain(usual.high)
            charts[name] = Chart(
                entity=one.entity,
                unit=one.unit,
                values=[_plain(value) for value in column.values[rows]],
                usual_range=None if low is None or high is None else (low, high),
                origin=self._context.origins.get(name),
                joined=column.joined,
            )
        return window.times[rows].tolist(), charts

    def _of_course(self, column: Column, usual: Baseline, course: Course) -> Evidence:
        times, figure = self._window.times, column.values[course.figure]
        sigma = usual.sigma or abs(figure - usual.level) / self._incident.p.from_zero
        self._baselines.setdefault(column.name, usual)
        self._quoted |= {course.figure, course.latest}
        return Evidence(
            series=column.name,
            entity=self._window.series[column.row].entity,
            kind=self._window.series[column.row].kind,
            movement="rose" if course.sign > 0 else "fell",
            usual=_plain(usual.level),
            current=_plain(figure),
            unit=self._window.series[column.row].unit,
            sigmas=_plain(abs(figure - usual.level) / sigma, digits=3) or 0.0,
            onset=moment(times[course.start]),
            instance=column.instance,
            measure=course.measure,
            latest=_plain(column.values[course.latest]),
            ended=None if course.end is None else moment(times[course.end]),
        )

    def _of_presence(self, column: Column, movement: Movement, began: int) -> Evidence:
        one = self._window.series[column.row]
        newest = np.flatnonzero(np.isfinite(column.values))[-1:] if movement == "appeared" else ()
        self._quoted.update(map(int, newest))
        latest = next((_plain(column.values[last]) for last in newest), None)
        return Evidence(
            series=column.name,
            entity=self._window.series[column.row].entity,
            kind=one.kind,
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

    def _course(self, column: Column, began: int, sign: float) -> tuple[Baseline, Course] | None:
        """Against the charted past; or against the latest level, where an earlier fault fills that."""
        before = self._before(column, began)
        stretches = before, before[np.isfinite(before)][-round(RECENT_SAMPLES * self._hold) :]
        known = self._baselines.get(column.name)
        baselines = [known] if known else [Baseline.of(stretch, column.floor) for stretch in stretches]
        found = []
        for baseline in baselines:
            course = course_of(column.values, baseline, began, sign, self._hold, self._first)
            if course and (later := self._aligned(course.start)) > course.start:
                course = course_of(column.values, baseline, later, sign, self._hold, self._first) or course
            found += [(baseline, course)] if course else []
        return max(found, key=lambda one: one[1].clear or one[1].measure != "peak", default=None)

    def _baseline(self, column: Column, began: int) -> Baseline:
        fresh = Baseline.of(self._before(column, began), column.floor)
        return self._baselines.setdefault(column.name, fresh)

    def _before(self, column: Column, began: int) -> Floats:
        """The charted samples up to `began`, without past incidents; if those are few, the earlier too."""
        history = np.where(
            np.isnan(self._incident.ranking.observed.values[column.row]), np.nan, column.values
        )[:began]
        charted = history[self._first :]
        return charted if np.count_nonzero(np.isfinite(charted)) >= MIN_BASELINE else history

    def _aligned(self, began: int) -> int:
        """A lead over the first cause that is too short to be measured is not shown as one."""
        onset = self._cause_onset
        return onset if onset and 0 < onset - began <= _SAME_MOMENT * self._hold else began

    def _column(self, row: int) -> Column:
        """A name has one chart, so the values that it was first shown with stay."""
        column = column_of(row, self._incident)
        return self._columns.setdefault(column.name, column)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(float(seconds), 3), UTC)


def _plain(value: float, digits: int = 6) -> float | None:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None
