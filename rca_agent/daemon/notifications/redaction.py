"""Masking can miss a secret, and a chat has more readers than the logs. So their text stays at home."""

from dataclasses import replace

from connectors.traces.results import OperationComparison
from rca_agent.report.details import Logs
from rca_agent.report.model import Report


def without_log_text(report: Report) -> Report:
    """The counts stay, so that nobody concludes that the logs show nothing."""
    if (details := report.details) is None:
        return report
    logs, traces = list(map(_blank_patterns, details.logs)), list(map(_blank_statements, details.traces))
    return replace(report, details=replace(details, logs=logs, traces=traces))


def _blank_patterns(logs: Logs) -> Logs:
    # A pattern's query and link hold its words.
    blank = (replace(one, template="", example="", query=None, link=None) for one in logs.comparison.patterns)
    return replace(logs, comparison=replace(logs.comparison, patterns=tuple(blank)))


def _blank_statements(traces: OperationComparison) -> OperationComparison:
    return replace(traces, changes=tuple(replace(change, statement="") for change in traces.changes))
