"""Redacts details. All text from logs, traces and labels passes through here before it is stored or shown.

Details are redacted when they are found and again when they are read, since they may have been stored by an
earlier release or with other settings.
"""

import re
from dataclasses import replace

from connectors.logs.model import LogComparison, LogPattern
from connectors.redaction.names import redact_operation, redact_service, sql_verb
from connectors.redaction.policy import STRICT, Policy
from connectors.redaction.text import redact
from connectors.traces.results import OperationChange, OperationComparison
from rca_agent.report.details import Details, Logs
from rca_agent.report.label_redaction import redact_part

# The places where our own messages quote a store's error, which may contain a log line or a header.
_QUOTATION = re.compile(r"(\(\d{3} )(.*)(\)\.)|(may be incomplete: )(.*)(\.)", re.DOTALL)
_QUERY_SYNTAX = re.compile(r"\(\?[is]\)|\\+w|[\w@.]+:(?=[\"(])")  # flags, classes and names of fields
_WORD = re.compile(r"[^\W\d]\w*")


def redact_details(details: Details, policy: Policy = STRICT, quotes: bool = True) -> Details:
    """Keeps only what is known to be safe. With `quotes` false, log patterns and statements go entirely."""
    return replace(
        details,
        parts=[redact_part(part, policy) for part in details.parts],
        logs=[Logs(one.entity, _logs(one.comparison, policy, quotes)) for one in details.logs],
        traces=[_traces(one, policy, quotes) for one in details.traces],
        missing=[replace(one, reason=_remark(one.reason)) for one in details.missing],
    )


def _logs(logs: LogComparison, policy: Policy, quotes: bool) -> LogComparison:
    """The counts always stay, so that nobody concludes that the logs show nothing."""
    patterns = (
        _pattern(one, logs, policy)
        if quotes
        else replace(one, template="", example="", query=None, link=None)
        for one in logs.patterns
    )
    return replace(logs, patterns=tuple(patterns), notes=tuple(map(_remark, logs.notes)))


def _pattern(pattern: LogPattern, logs: LogComparison, policy: Policy) -> LogPattern:
    """A pattern's query and link hold its words. If any is unsafe, those for all lines replace them."""
    template = redact(pattern.template, policy)
    searched = (pattern.query or "").removeprefix(logs.query or "")
    words = _WORD.findall(_QUERY_SYNTAX.sub(" ", searched))
    is_safe = pattern.query and template == pattern.template and all(map(policy.knows, words))
    found_by = pattern if is_safe else logs
    example = pattern.example if policy.raw_examples else ""
    return replace(pattern, template=template, example=example, query=found_by.query, link=found_by.link)


def _traces(traces: OperationComparison, policy: Policy, quotes: bool) -> OperationComparison:
    return replace(
        traces,
        service=traces.service and redact_service(traces.service),
        changes=tuple(_change(change, policy, quotes) for change in traces.changes),
        note=_remark(traces.note),
    )


def _change(change: OperationChange, policy: Policy, quotes: bool) -> OperationChange:
    name = change.operation if quotes else sql_verb(change.operation) or change.operation
    return replace(
        change,
        service=redact_service(change.service),
        operation=redact_operation(name, policy),
        statement=redact_operation(change.statement, policy) if quotes else "",
    )


def _remark(text: str) -> str:
    def redacted_quotation(quotation: re.Match[str]) -> str:
        before, said, after = (part for part in quotation.groups() if part is not None)
        return before + redact(said) + after

    return _QUOTATION.sub(redacted_quotation, text)
