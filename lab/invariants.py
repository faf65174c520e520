"""Invariants of every report, whichever cause it names: its sentences and figures agree with its charts.

The checks read the report as a person would, and share no logic with the code that wrote it.
"""

import math
from collections.abc import Iterator
from datetime import datetime
from statistics import median

import pandas as pd

from rca_agent.report import sentences, series_rows
from rca_agent.report.model import Chart, Evidence, Report

_TIME_TOLERANCE = 1e-3  # seconds, between an onset and the time of its sample
_VALUE_TOLERANCE = 1e-5  # relative; a report's figures have six digits
_OUTLIER_MADS = 20  # median absolute deviations
_MIN_SAMPLES = 10  # fewer charted samples than this may miss what lies between them


def violations(report: Report, frame: pd.DataFrame | None = None) -> list[str]:
    """List the invariants that the report breaks. Given the analysed `frame`, check its charts too."""
    found = [*_check_lists(report), *_check_target(report)]
    for evidence in report.evidence:
        found += [f"{evidence.series}: {fault}" for fault in _check_evidence(evidence, report)]
    if frame is not None:
        found += _check_charts(report, frame)
    return list(dict.fromkeys(found))


def _check_lists(report: Report) -> Iterator[str]:
    suspected = {one.series for cause in report.causes for one in cause.evidence}
    for other in report.unrelated:
        if other.evidence.series in suspected or any(
            c.entity == other.evidence.entity for c in report.causes
        ):
            yield f"{other.evidence.series} is both a suspect's and set aside"
        if other.evidence.series in (one.series for one in report.affected):
            yield f"{other.evidence.series} is both affected and set aside"
    for series in (one.diagnosis.series for one in report.causes if one.diagnosis):
        if series and not series_rows.evidence_on(report, series):
            yield f"{series} is said to show a diagnosis, but is not among the evidence"
    if not (cause := report.top_cause) or not report.onset:
        return
    yield from (
        f"{one.series} is affected before its cause" for one in report.affected if one.onset < report.onset
    )
    for entity in sentences.victims(report):
        if not any(one.entity == entity and one.onset >= report.onset for one in report.evidence):
            yield f"{entity} is affected without having moved since the cause"
    if report.onset != cause.evidence[0].onset:
        yield "the onset is not that of the first cause"
    if report.ended and not cause.evidence[0].ended:
        yield "the fault is over, but its cause is not"
    if cause.evidence[0].ended and "ended at" not in sentences.headline(report):
        yield "the headline does not say that the fault is over"


def _check_target(report: Report) -> Iterator[str]:
    if report.target not in report.charts:
        return
    values = [value for value in report.charts[report.target].values if value is not None]
    if report.top_cause and len(set(values)) == 1 and len(values) == len(report.times):
        yield "a cause is named for a constant series"
    if report.target_change == "none" and series_rows.evidence_on(report, report.target):
        yield "the target did not change, and yet it moved"
    if report.target_change == "none":
        middle = median(values)
        distances = [abs(value - middle) for value in values]
        if max(distances) > _OUTLIER_MADS * median(distances) + abs(middle) / 4:
            yield "the target did not change, and yet its chart does"


def _check_evidence(evidence: Evidence, report: Report) -> Iterator[str]:
    if (chart := report.charts.get(evidence.series)) is None:
        yield "has no chart"
        return
    if not evidence.onset <= (evidence.ended or evidence.onset) <= report.at:
        yield "its onset, its end and the question are out of order"
    whole = _between(report, chart, None, None)
    if evidence.movement == "vanished":
        if chart.values[-1] is not None:
            yield "stopped reporting, but has a newest sample"
    elif not whole or evidence.latest != whole[-1]:
        yield f"its latest value is not {evidence.latest}"
    elif evidence.movement != "appeared":
        yield from _check_deviation(evidence, report, chart)


def _check_deviation(evidence: Evidence, report: Report, chart: Chart) -> Iterator[str]:
    usual, figure = evidence.usual, evidence.current
    if usual is None or figure is None or chart.usual_range is None:
        yield f"{evidence.movement}, but from or to no value"
        return
    sign = 1 if evidence.movement == "rose" else -1

    def moves(start: datetime | None, end: datetime | None) -> list[float]:
        return [sign * (value - usual) for value in _between(report, chart, start, end)]

    move, before, during = (
        sign * (figure - usual),
        moves(None, evidence.onset),
        moves(evidence.onset, evidence.ended),
    )
    if move <= 0:
        yield f"never {evidence.movement} from {usual} to {figure}"
    if not chart.usual_range[0] <= usual <= chart.usual_range[1]:
        yield f"{usual} is outside its usual range"
    if len(before) >= 2 * _MIN_SAMPLES and not min(before) <= 0 <= max(before):
        yield f"was never at {usual} before its onset"
    if move not in during:
        yield f"was never at {figure} while abnormal"
    elif evidence.measure == "peak" and move != max(during):
        yield f"{figure} is not its peak"
    elif evidence.measure == "latest" and (figure != evidence.latest or evidence.ended):
        yield f"{figure} is not its latest value"
    elif (
        evidence.measure == "typical" and len(during) >= _MIN_SAMPLES and not _is_in_middle_half(move, during)
    ):
        yield f"{figure} is not typical"
    elif evidence.measure is None:
        yield f"does not say which value {figure} is"
    if evidence.ended and median(moves(evidence.ended, None)) > move / 2:
        yield "has ended, but is not back to usual"
    calm = during[len(during) // 2 :]
    if (
        not evidence.ended
        and len(calm) >= _MIN_SAMPLES
        and max(map(abs, calm)) < move / 20
        and max(calm) <= max(before, default=0)
    ):
        yield "has long been back to usual, but has no end"


def _is_in_middle_half(value: float, values: list[float]) -> bool:
    return min(sum(one <= value for one in values), sum(one >= value for one in values)) >= len(values) / 4


def _between(report: Report, chart: Chart, start: datetime | None, end: datetime | None) -> list[float]:
    """Return the chart's samples from `start` to before `end`."""
    first = start.timestamp() - _TIME_TOLERANCE if start else -math.inf
    last = end.timestamp() - _TIME_TOLERANCE if end else math.inf
    samples = zip(report.times, chart.values, strict=True)
    return [value for time, value in samples if first <= time < last and value is not None]


def _check_charts(report: Report, frame: pd.DataFrame) -> Iterator[str]:
    """Check that each chart shows the frame's sample wherever the frame has one at a charted time."""
    for name, chart in report.charts.items():
        if chart.joined or name not in frame.columns:
            continue
        samples = frame[name].reindex(report.times).tolist()
        for drawn, sample in zip(chart.values, samples, strict=True):
            if (
                drawn is not None
                and math.isfinite(sample)
                and not math.isclose(drawn, sample, rel_tol=_VALUE_TOLERANCE)
            ):
                yield f"{name}: its chart shows {drawn} for {sample}"
                break
