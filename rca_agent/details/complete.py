"""Adds details to a report in one call, for commands that run without the daemon."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from connectors.protocol import Batch
from rca_agent.config import Config
from rca_agent.details.finders import Finders, configured_finders
from rca_agent.details.focus import focus_on
from rca_agent.details.gather import DEADLINE_SECONDS, Gatherer
from rca_agent.details.queries import DetailQueries
from rca_agent.details.reanalysis import gather_and_reanalyze
from rca_agent.details.second_look.leads import step_of
from rca_agent.details.second_look.result import NOT_SEARCHED, SearchResult
from rca_agent.report.details import Details
from rca_agent.report.model import Report

_BRIEF_SECONDS = 2.0


def with_details(report: Report, finders: Finders, suspects: int) -> Report:
    *_, details = Gatherer().gather(focus_on(report, suspects), finders, time.time())
    return replace(report, details=details)


def analyze_live(
    report: Report,
    reanalyze: Callable[[Sequence[str]], Report],
    look_again: Callable[[Report], SearchResult],
    batch: Batch,
    config: Config,
    wait: bool,
) -> Report:
    """Returns the report with its details, analysed again if they change its evidence.

    Without `wait`, it skips the second look, logs and traces, and gives Prometheus only a moment. `reanalyze`
    uses the series that `look_again` has found, and leaves out those that it is given.
    """
    search = look_again(report) if wait else NOT_SEARCHED
    if not wait:
        config = config.model_copy(update={"logs": None, "traces": None})
    times = batch.frame.index
    queries = DetailQueries(config.sources, batch.frame.columns, step_of(times) if len(times) > 1 else 1)
    finders = configured_finders(config, queries)

    def gather(report: Report) -> Iterator[Details]:
        focus = focus_on(report, config.details.suspects)
        if search.failure or search.left_out or (finders and (focus.suspects or report.details)):
            gatherer = Gatherer(DEADLINE_SECONDS if wait else _BRIEF_SECONDS)
            yield from gatherer.gather(focus, finders, time.time(), config.details.policy, search)

    report, ruled_out = gather_and_reanalyze(report, search, gather, reanalyze, queries.replicas)
    if ruled_out:  # the new report may have other suspects
        for details in gather(report):
            report = replace(report, details=details)
    return report
