"""Messages that an earlier release composed and did not send. Their findings have not passed the guard."""

import re
from typing import Any

import msgspec

from connectors.redaction.policy import STRICT
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.redaction import redacted

# Ends the body of every message that was composed from guarded findings. JSON ignores it.
GUARDED = b"\n"

_FINDING = re.compile(r"^(?:Only |Mostly |In traces, |Log pattern: ).*", re.MULTILINE)


def guarded_body(body: bytes) -> bytes:
    if body.endswith(GUARDED):
        return body
    message = msgspec.json.decode(body)
    if isinstance(message, dict) and (incident := message.get("incident")):  # the webhook's
        return msgspec.json.encode(message | {"incident": _guarded_incident(incident)})
    return msgspec.json.encode(_without_findings(message))


def _guarded_incident(fields: object) -> Incident | None:
    try:
        incident = msgspec.convert(fields, Incident)
    except msgspec.ValidationError:  # JSON has null where a number was not finite
        return None
    return redacted(incident, STRICT, quotes=False)


def _without_findings(value: Any) -> Any:
    """A sentence cannot be taken apart into the labels and the statement that it was made of."""
    if isinstance(value, dict):
        return {key: _without_findings(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_without_findings, value))
    return _FINDING.sub("(A finding is on the incident's page.)", value) if isinstance(value, str) else value
