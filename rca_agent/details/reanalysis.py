"""Repeats an analysis when the second look or the look-back changes its evidence."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from rca_agent.details.second_look.result import SearchResult
from rca_agent.report.details import Details
from rca_agent.report.model import Report


def gather_and_reanalyze(
    report: Report,
    search: SearchResult,
    gather: Callable[[Report], Iterable[Details]],
    reanalyze: Callable[[list[str]], Report],
    replicas: Callable[[str], Sequence[str]],
    ruled_out: Sequence[str] = (),
) -> tuple[Report, list[str]]:
    """Returns the latest report with the details, and the series that the look-back now rules out.

    `search` is the result of the second look, and `gather` yields a report's details as they arrive.
    `reanalyze` repeats the analysis with the series that the second look found, and without those that it is
    given. `replicas` names a series' counterparts on other replicas. `report` was made without `ruled_out`.
    """
    ruled_out = list(ruled_out)
    if search.found_new:
        report = reanalyze(ruled_out)
    for details in gather(report):
        # A move that also happened on earlier days, while the target was well, is a coincidence.
        coincidences = (one.move.series for one in details.look_back if one.target == "well")
        names = sorted({name for series in coincidences for name in (series, *replicas(series))})
        if names != ruled_out:
            report, ruled_out = reanalyze(names), names
        report = replace(report, details=details)
    return report, ruled_out
