"""Python functions that the migration to format 5 calls from SQL, for records that SQL cannot read.

A damaged record gives NULL or stays as it is, so that it does not keep the daemon from starting.
"""

import re
from contextlib import suppress
from typing import Any

import msgspec

from connectors.redaction.policy import STRICT
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.redaction import redacted
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.integrity import Damaged
from rca_agent.daemon.store.search import words_of, words_of_details
from rca_agent.report.details import Details
from rca_agent.report.model import Report
from rca_agent.report.redaction import redact_details

_FINDING = re.compile(r"^(?:Only |Mostly |In traces, |Log pattern: ).*", re.MULTILINE)


def report_words(report: bytes) -> str | None:
    with suppress(Damaged):
        return words_of(unpack(report, Report))
    return None


def detail_words(findings: bytes | None) -> str | None:
    with suppress(Damaged):
        return words_of_details(redact_details(unpack(findings, Details))) if findings else None
    return None


def upgraded_inputs(inputs: bytes) -> bytes:
    """Format 2 stored all samples only for the target. Format 5 stores them for any series, by name."""
    with suppress(Damaged):
        fields = unpack(inputs, dict[str, Any])
        samples = fields.pop("target_values")
        return pack(fields | {"whole_series": {fields["target"]: samples} if samples else {}})
    return inputs


def upgraded_state(text: bytes) -> bytes:
    """Renames `IncidentState.standing` wherever it occurs in a JSON text."""
    return text.replace(b'"standing":', b'"status":')


def upgraded_message(body: bytes) -> bytes:
    """Redacts an unsent message, since earlier releases composed them from raw labels and log lines."""
    try:
        message = msgspec.json.decode(body)
    except msgspec.DecodeError:
        return body
    if "incident" in message:  # the webhook's
        return msgspec.json.encode(message | {"incident": _redacted_incident(message["incident"])})
    if "firings" in message:  # PagerDuty's
        message["state"] = message.pop("stance")
        message["firings"] = [one | {"retyped_key": one["key"]} for one in message["firings"]]
    return upgraded_state(msgspec.json.encode(_without_findings(message)))


def _redacted_incident(fields: object) -> Incident | None:
    try:
        incident = msgspec.convert(fields, Incident)
    except msgspec.ValidationError:  # JSON has null where a number was not finite
        return None
    return redacted(incident, STRICT, quotes=False)


def _without_findings(value: Any) -> Any:
    """Replaces whole sentences, since the labels and log lines in them can no longer be picked out."""
    if isinstance(value, dict):
        return {key: _without_findings(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_without_findings, value))
    return _FINDING.sub("(A finding is on the incident's page.)", value) if isinstance(value, str) else value


SQL_FUNCTIONS = (report_words, detail_words, upgraded_inputs, upgraded_state, upgraded_message)
