"""The geometry of small charts that share one time axis. Positions are percentages, from the top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, pairwise
from urllib.parse import quote, urlencode

from rca_agent.report import sentences, words
from rca_agent.report.model import Chart, Report

_POINTS = 300  # about one for every two pixels
_MARGIN = 8.0  # above the highest value and below the lowest
_TICKS = 6
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_DAY = 86400
_CHANGES = 6


@dataclass(frozen=True)
class Mark:
    kind: str  # onset, end, alert or change
    label: str
    x: float | None  # None if it lies off the axis


@dataclass(frozen=True)
class Axis:
    start: float
    end: float
    bins: list[slice]  # ranges of the report's samples; each is drawn as one point
    xs: list[float]
    clocks: list[str]
    ticks: list[tuple[float, str]]
    marks: list[Mark]
    gaps: list[tuple[float, float]]  # left edge and width


@dataclass(frozen=True)
class Plot:
    line: str  # an SVG path
    abnormal: str  # the same from the series' onset to its end
    band: tuple[float, float] | None  # top and height of the baseline range
    readings: list[str]
    limit: float | None  # the height of its line


def axis(report: Report, alerted_at: datetime | None = None) -> Axis | None:
    times = report.times
    if len(times) < 2:
        return None
    events = _events(report, alerted_at)
    reach = (times[-1] - times[0]) / 2  # an event further out would squeeze the data
    near = [time for _, _, time in events if times[0] - reach <= time <= times[-1] + reach]
    start, end = min([times[0], *near]), max([times[-1], *near])

    def x(time: float) -> float:
        return round(100 * (min(max(time, start), end) - start) / (end - start), 2)

    points = min(_POINTS, len(times))
    bins = [slice(*ends) for ends in pairwise(len(times) * i // points for i in range(points + 1))]
    moments = [times[rows.stop - 1] for rows in bins]
    return Axis(
        start,
        end,
        bins,
        xs=[x(moment) for moment in moments],
        clocks=[words.clock(moment) for moment in moments],
        ticks=[(x(time), label) for time, label in _ticks(start, end) if 4 < x(time) < 96],
        marks=[Mark(kind, label, x(time) if start <= time <= end else None) for kind, label, time in events],
        gaps=[(x(gap.start), x(gap.end) - x(gap.start)) for gap in report.gaps if x(gap.end) > x(gap.start)],
    )


def plot(
    chart: Chart,
    axis: Axis,
    onset: datetime | None,
    ended: datetime | None = None,
    limit: float | None = None,
) -> Plot:
    baseline = sum(chart.usual_range) / 2 if chart.usual_range else 0.0
    values = [_furthest(chart.values[rows], baseline) for rows in axis.bins]
    scale = [value for value in values if value is not None] + list(chart.usual_range or ())
    scale += [limit] if limit else []
    low, high = min(scale, default=0.0), max(scale, default=0.0)

    def y(value: float) -> float:
        height = (value - low) / (high - low) if high > low else 0.5
        return round(100 - _MARGIN - height * (100 - 2 * _MARGIN), 1)

    points = [None if value is None else (x, y(value)) for x, value in zip(axis.xs, values, strict=True)]
    abnormal = ""
    if onset:
        abnormal = _path(
            points[
                max(0, _points_before(onset, axis) - 1) : _points_before(ended, axis) + 1 if ended else None
            ]
        )
    band = None
    if chart.usual_range:
        bottom, top = map(y, chart.usual_range)
        band = (round(top - 2, 1), round(bottom - top + 4, 1))  # visible even when the range is a hairline
    readings = [words.quantity(value, chart.unit) for value in values]
    return Plot(_path(points), abnormal, band, readings, y(limit) if limit else None)


def _points_before(moment: datetime, axis: Axis) -> int:
    place = round(100 * (moment.timestamp() - axis.start) / (axis.end - axis.start), 2)
    return sum(x < place for x in axis.xs)


def prometheus_link(chart: Chart | None, axis: Axis | None) -> str | None:
    """Prometheus's own graph of the series, over the same period."""
    if (
        chart is None
        or (origin := chart.origin) is None
        or not origin.url.startswith(("http://", "https://"))
    ):
        return None
    query = {"g0.expr": chart.query, "g0.tab": "0"}
    if axis:
        query["g0.range_input"] = f"{math.ceil((axis.end - axis.start) / 60)}m"
        query["g0.end_input"] = f"{words.utc(axis.end):%Y-%m-%d %H:%M:%S}"
    return f"{origin.url.rstrip('/')}/graph?{urlencode(query, quote_via=quote, errors='replace')}"


def _events(report: Report, alerted_at: datetime | None) -> list[tuple[str, str, float]]:
    moments = (("onset", report.onset), ("alert", alerted_at), ("end", report.ended))
    events = [(kind, f"{kind} {words.clock(at)}", at.timestamp()) for kind, at in moments if at]
    blamed = [cause for rank, cause in enumerate(report.causes) if rank == 0 or cause.independent]
    changes = [change for cause in blamed for change in cause.changes][:_CHANGES]
    return events + [("change", sentences.change_words(change), change.time) for change in changes]


def _ticks(start: float, end: float) -> list[tuple[float, str]]:
    least = (end - start) / _TICKS
    step = next((step for step in _TICK_SECONDS if step >= least), math.ceil(least / _DAY) * _DAY)
    times = range(math.ceil(start / step) * step, math.floor(end) + 1, step)
    layout = "%H:%M:%S" if step < 60 else "%H:%M"
    return [(time, words.utc(time).strftime(layout if time % _DAY else "%b %d")) for time in times]


def _furthest(values: Sequence[float | None], baseline: float) -> float | None:
    """The value furthest from the baseline. A mean would hide the spike that the reader is looking for."""
    present = [value for value in values if value is not None and math.isfinite(value)]
    return max(present, key=lambda value: abs(value - baseline), default=None)


def _path(points: Sequence[tuple[float, float] | None]) -> str:
    """The line breaks where samples are missing; `h0` makes a lone sample a dot."""
    runs = (filter(None, run) for present, run in groupby(points, key=bool) if present)
    return "".join("M" + " ".join(f"{x:g},{y:g}" for x, y in run) + "h0" for run in runs)
