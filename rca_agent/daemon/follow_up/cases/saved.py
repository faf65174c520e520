"""Renders an incident as a file, with the same content as its page."""

import msgspec

from connectors.errors import SourceError
from rca_agent.daemon.incident import Incident
from rca_agent.report.record import Record
from rca_agent.report.render import render
from rca_agent.report.words import printable


def record_of(incident: Incident) -> Record:
    return msgspec.convert(incident, Record, from_attributes=True)


def saved_text(incident: Incident, format: str, color: bool = False) -> str:
    if incident.report is None:
        reason = incident.error or "it is being analysed."
        raise SourceError(printable(f"incident {incident.id} has no report yet: {reason}"))
    return render(incident.report, format, color, record_of(incident))
