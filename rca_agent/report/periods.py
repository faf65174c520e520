"""The periods that a report's details compare. A detail that could not be refreshed keeps its older ones."""

from dataclasses import replace

from rca_agent.report import detail_words, words
from rca_agent.report.details import Details, Source
from rca_agent.report.model import Period, Report

_SOURCES_WITH_PERIODS: tuple[Source, ...] = ("parts", "logs", "traces")


def kept_periods(earlier: Report, renewed: Details) -> list[Period]:
    """The periods of those details in `renewed` that were carried over from `earlier`."""
    if (old := earlier.details) is None:
        return []
    periods = (
        _own_period(earlier, source, finding.entity)
        or Period(source, finding.entity, old.quiet, old.incident)
        for source in _SOURCES_WITH_PERIODS
        for finding in getattr(renewed, source)
        if finding in getattr(old, source)
    )
    return [one for one in dict.fromkeys(periods) if one.incident != renewed.incident]


def heading(report: Report, source: Source) -> str:
    """The periods that all details of a source compared, or an empty string if they differ."""
    shown = {compared(report, source, one.entity) for one in getattr(report.details, source)}
    return shown.pop() if len(shown) == 1 else ""


def compared(report: Report, source: Source, entity: str) -> str:
    assert report.details
    period = _own_period(report, source, entity) or report.details
    return detail_words.compared(replace(report.details, quiet=period.quiet, incident=period.incident))


def until(report: Report, source: Source, entity: str) -> str:
    """A note to follow a figure that is older than the other details, or an empty string."""
    period = _own_period(report, source, entity)
    return f" (up to {words.clock(period.incident[1])} UTC)" if period else ""


def _own_period(report: Report, source: Source, entity: str) -> Period | None:
    return next((one for one in report.detail_periods if (one.source, one.entity) == (source, entity)), None)
