"""A report with its details in one call, for where no daemon adds them later."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from connectors.protocol import Batch
from connectors.redaction.policy import STRICT, Policy
from rca_agent.config import Config
from rca_agent.details.finders import Finders, configured_finders
from rca_agent.details.focus import focus_on
from rca_agent.details.gather import DEADLINE_SECONDS, Gatherer
from rca_agent.details.look_back import ruled_out_series
from rca_agent.details.queries import DetailQueries
from rca_agent.details.second_look.leads import step_of
from rca_agent.details.second_look.result import NOT_SEARCHED, SearchResult
from rca_agent.report.model import Report

_BRIEF_SECONDS = 2.0


def with_details(
    report: Report,
    finders: Finders,
    suspects: int,
    deadline: float = DEADLINE_SECONDS,
    policy: Policy = STRICT,
    look: SearchResult = NOT_SEARCHED,
) -> Report:
    focus = focus_on(report, suspects)
    if not (look.failure or look.left_out or (finders and (focus.suspects or report.details))):
        return report
    *_, details = Gatherer(deadline).gather(focus, finders, time.time(), policy, look)
    return replace(report, details=details)


def analyze_live(
    report: Report,
    again: Callable[[Sequence[str]], Report],
    look_again: Callable[[Report], SearchResult],
    batch: Batch,
    config: Config,
    wait: bool,
) -> Report:
    """Unless told to `wait`, this takes no second look, asks only Prometheus, and gives up after a moment.

    `again` analyses with what `look_again` has found, and without the series that it is given as usual.
    """
    look = look_again(report) if wait else NOT_SEARCHED
    if look.found_new:
        report = again(())
    times = batch.frame.index
    metrics = DetailQueries(config.sources, batch.frame.columns, step_of(times) if len(times) > 1 else 1)
    finders = configured_finders(
        config if wait else config.model_copy(update={"logs": None, "traces": None}), metrics
    )
    limits = config.details.suspects, DEADLINE_SECONDS if wait else _BRIEF_SECONDS, config.details.policy
    report = with_details(report, finders, *limits, look)
    if report.details and (usual := ruled_out_series(report.details.look_back, metrics.replicas)):
        return with_details(replace(again(usual), details=report.details), finders, *limits, look)
    return report
