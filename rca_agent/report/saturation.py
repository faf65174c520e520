"""Series that have a limit, such as a pool's connections in use."""

import math
from statistics import fmean

from rca_agent.report import words
from rca_agent.report.model import Evidence, Report

_RATIOS = ("ratio", "percent")
_TOLERANCE = 0.01
_MIN_FITTING = 0.9  # the share of samples; around a jump, the two may have been scraped at different times


def limit_of(report: Report, series: str) -> float | None:
    return chart.limit if (chart := report.charts.get(series)) else None


def amount(report: Report, used: Evidence) -> str:
    """How much is in use: `20 of 20`, or `100%` if the report has only the ratio."""
    if used.unit not in _RATIOS and (limit := limit_of(report, used.series)) != 1:
        return " of ".join(words.quantity(value, used.unit) for value in (used.current, limit))
    for count in report.evidence:
        if limit := _implied_limit(report, count, used):
            return " of ".join(words.quantity(value, count.unit) for value in (count.current, limit))
    return words.quantity(used.current, used.unit)


def _implied_limit(report: Report, count: Evidence, ratio: Evidence) -> float | None:
    """The limit in the unit of `count`, if `ratio` is `count` divided by one number throughout the charts."""
    if (count.entity, count.instance) != (ratio.entity, ratio.instance) or count.unit in _RATIOS:
        return None
    if count.kind not in (ratio.kind, "unknown") or not (count.current and ratio.current):
        return None
    if not (count.series in report.charts and ratio.series in report.charts):
        return None
    limit = count.current / ratio.current
    samples = zip(report.charts[count.series].values, report.charts[ratio.series].values, strict=True)
    fits = [
        math.isclose(amount, share * limit, rel_tol=_TOLERANCE)
        for amount, share in samples
        if amount and share
    ]
    return limit if fits and fmean(fits) >= _MIN_FITTING else None
