"""Formats the daemon's JSON replies for a terminal."""

from collections.abc import Iterable, Iterator

import msgspec

from rca_agent.daemon.follow_up.cases.entry import Entry
from rca_agent.daemon.follow_up.cases.saved import record_of, saved_text
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.interfaces.client import Confirmation, IncidentPage
from rca_agent.report import sentences
from rca_agent.report.record import alert_lines, status_words
from rca_agent.report.words import printable, quantity, sureness


def list_text(answer: str) -> str:
    incidents = msgspec.json.decode(answer, type=IncidentPage).incidents
    rows = [(i.id, f"{i.opened_at:%F %T}", i.status, _alerts(i), _cause(i)) for i in incidents]
    return _table(("ID", "OPENED (UTC)", "STATUS", "ALERT", "CAUSE"), rows) if rows else "No incidents.\n"


def incident_text(answer: str, format: str, color: bool) -> str:
    incident = msgspec.json.decode(answer, type=Incident)
    if format != "text":
        return saved_text(incident, format)
    record, lines = record_of(incident), []
    if incident.confirmed_cause or incident.report is None:
        lines.append(f"Cause: {_cause(incident)}")
    if incident.report is None:
        lines += [status_words(record), *alert_lines(record)]
    elif incident.error:
        lines.append(f"The last analysis failed: {incident.error}")
    head = "".join(f"{printable(line)}\n" for line in lines)
    return head + saved_text(incident, format, color) if incident.report else head


def confirmation_notes(reply: Confirmation) -> Iterator[str]:
    if reply.replaced:
        yield f"This replaces {reply.replaced}, which someone had confirmed before."
    if reply.close_matches is not None:
        advice = (
            f"Did you mean {' or '.join(reply.close_matches)}? Then confirm again with that name."
            if reply.close_matches
            else "That is fine for something outside, such as a vendor's API."
        )
        yield f"Recorded, but no service or machine with metrics is called {reply.confirmed_cause}. {advice}"


class _Cases(msgspec.Struct):
    cases: list[Entry]


def cases_text(answer: str) -> str:
    rows = [
        (case.id, f"{case.at:%F %T}", quantity(case.bytes, "bytes"), _label(case), case.target or "-")
        for case in msgspec.json.decode(answer, type=_Cases).cases
    ]
    return _table(("ID", "ASKED (UTC)", "SIZE", "CAUSE", "TARGET"), rows) if rows else "No cases.\n"


def _label(case: Entry) -> str:
    return f"{case.cause} ({case.kind})" if case.kind else case.cause or "-"


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, *(tuple(map(printable, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def _alerts(incident: Incident) -> str:
    name = incident.alerts[0].labels.get("alertname", "unnamed")[:60]
    return f"{name} (+{incident.alert_count - 1})" if incident.alert_count > 1 else name


def _cause(incident: Incident) -> str:
    report = incident.report
    if incident.confirmed_cause:
        return f"{incident.confirmed_cause} (confirmed)"
    if report is None:
        return f"not known yet: {incident.error}" if incident.error else "being analysed"
    if cause := report.top_cause:
        return f"{cause.entity} ({sureness(cause.confidence)}) {sentences.fault_phrase(cause)}"
    return sentences.title(report).lower()
