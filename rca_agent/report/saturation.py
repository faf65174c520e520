"""Series that have a limit, such as a pool's connections in use."""

import math

from connectors.names import parse_series
from rca_agent.report import words
from rca_agent.report.model import Evidence, Report

SUFFIX = "_used_ratio"
_TOLERANCE = 0.01


def limit_of(report: Report, series: str) -> float | None:
    return chart.limit if (chart := report.charts.get(series)) else None


def amount(report: Report, share: Evidence) -> str:
    """`20 of 20`, or `100%` if the report has no evidence on the count."""
    if share.unit not in ("ratio", "percent") and (whole := limit_of(report, share.series)) != 1:
        return " of ".join(words.quantity(value, share.unit) for value in (share.current, whole))
    for count in report.evidence:
        if limit := _limit_in_units(count, share):
            return " of ".join(words.quantity(value, count.unit) for value in (count.current, limit))
    return words.quantity(share.current, share.unit)


def _limit_in_units(count: Evidence, share: Evidence) -> float | None:
    """A share's count has its name or its kind, and was in the same proportion to it before."""
    thing = parse_series(share.series)[0].removesuffix(SUFFIX)
    is_alike = thing in parse_series(count.series)[0] or count.kind == share.kind != "unknown"
    is_its_own = (count.entity, count.instance) == (share.entity, share.instance)
    if not (is_alike and is_its_own) or count.unit in ("ratio", "percent"):
        return None
    if not (count.usual and count.current and share.usual and share.current):
        return None
    limit = count.current / share.current
    return limit if math.isclose(limit, count.usual / share.usual, rel_tol=_TOLERANCE) else None
