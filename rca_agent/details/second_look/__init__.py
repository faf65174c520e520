"""The second look: searches all series of the suspects and their neighbours for further anomalies."""

from collections.abc import Sequence

from connectors.errors import RcaError
from connectors.leads import SearchRequest
from connectors.prometheus.api.matrix import Grid
from connectors.protocol import Batch
from rca_agent.config.details import DetailSettings
from rca_agent.details.focus import focus_on
from rca_agent.details.second_look.leads import Leads, step_of
from rca_agent.details.second_look.result import NOT_SEARCHED, SearchResult
from rca_agent.details.second_look.screening import ROWS_AFTER, ROWS_BEFORE, moved
from rca_agent.details.second_look.selection import select_leads
from rca_agent.details.second_look.subjects import subjects
from rca_agent.report.model import Report

_NEWEST_ROWS = 3  # if nothing was seen to move, the onset is assumed to be this many rows ago


def second_look(
    report: Report, batch: Batch, leads: Leads, settings: DetailSettings, alerting: Sequence[str] = ()
) -> SearchResult:
    """Adds to `leads` the series that moved near the onset and are not in `batch`.

    `alerting` names the entities that the alerts are about.
    """
    times, focus = batch.frame.index, focus_on(report, settings.suspects)
    if not (settings.second_look and leads.sources.can_search and len(times) > 1):
        return NOT_SEARCHED
    step, last = step_of(times), min(report.at.timestamp(), float(times[-1]))
    has_onset = report.onset or any(one.evidence for one in focus.suspects[:1])
    onset = min(focus.onset, last) if has_onset else last - _NEWEST_ROWS * step
    end = min(last, max(focus.end, onset), onset + ROWS_AFTER * step)
    search = SearchRequest(
        subjects(focus, batch, alerting), onset - ROWS_BEFORE * step, end, step, settings.policy
    )
    for earlier, left_out in tuple(leads.searches):  # a copy, as another thread may add one
        if earlier == search:
            return SearchResult(failure=leads.failure, left_out=left_out)
    try:
        found = leads.sources.search(search)
    except RcaError as error:
        return SearchResult(failure=str(error))
    if not found.failure:
        leads.searches.append((search, found.left_out))
    rows = Grid.within(search.start, search.end, step).times()
    kept = select_leads(moved(found.candidates, rows, onset, batch.context.past_incidents), rows, batch)
    return SearchResult(
        leads.add(kept, onset, float(times[-1])), found.failure or leads.failure, found.left_out
    )
