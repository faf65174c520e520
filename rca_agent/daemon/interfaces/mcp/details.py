"""Turns a report's details into results for an LLM agent: affected parts, log patterns and operations."""

from itertools import zip_longest

from connectors.logs.model import LogPattern
from connectors.traces.results import OperationChange
from rca_agent.daemon.interfaces.mcp.results import Fields, Verbatim, ranked
from rca_agent.report import detail_words, words
from rca_agent.report.details import Details, Part
from rca_agent.report.model import Report


def of_details(report: Report) -> Fields:
    if (details := report.details) is None:
        return {}
    patterns = [(one.entity, pattern) for one in details.logs for pattern in one.comparison.patterns]
    operations = [change for one in details.traces for change in one.changes]
    return {
        "same_hour_on_earlier_days": ranked(detail_words.recurrences(report), str, most=3),
        "affected_parts": ranked(details.parts, _part, most=2),
        "log_patterns": ranked(patterns, lambda found: _pattern(*found), most=4),
        "trace_operations": ranked(operations, _operation, most=3),
        "detail_notes": ranked([*detail_words.missing(report), *_remarks(details)], str, most=6, least=2),
    }


def _remarks(details: Details) -> list[str]:
    """Notes that distinguish "nothing was found" from "nothing was read"."""
    logs = [f"Logs of {one.entity}: {text}" for one in details.logs for text in detail_words.log_remarks(one)]
    traces = [
        f"Traces of {one.entity}: {text}"
        for one in details.traces
        for text in detail_words.trace_remarks(one)
    ]
    return [text for pair in zip_longest(logs, traces) for text in pair if text]


def _part(part: Part) -> Fields:
    return {"summary": detail_words.part_sentence(part), "promql": Verbatim(part.query)}


def _pattern(entity: str, pattern: LogPattern) -> Fields:
    return {
        "entity": entity,
        "level": pattern.level,
        "change": detail_words.pattern_title(pattern),
        "count": pattern.count,
        "count_before": pattern.quiet_count,
        "counts_are_estimates": None if pattern.exact else True,
        "first_seen": words.utc(pattern.first_time),
        "pattern": pattern.template,
        "example": pattern.example or None,
        "query": Verbatim(pattern.query) if pattern.query else None,
    }


def _operation(change: OperationChange) -> Fields:
    return {
        "summary": change.summary,
        "statement": change.statement,
        "trace_ids": ranked(change.examples[:2], lambda trace: trace.id, most=2),
    }
