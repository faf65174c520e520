"""Redacts an incident for display. Alerts are stored unredacted, since analyses and routing need that."""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar
from urllib import parse

from connectors.names import quote
from connectors.redaction.policy import Policy
from connectors.redaction.vocabulary import HIDDEN
from rca_agent.daemon.incident import Alert, Incident
from rca_agent.report.label_redaction import redact_alert_label
from rca_agent.report.redaction import redact_details

T = TypeVar("T")

_MATCHER = re.compile(r'\b(\w+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*")')
_URL_ESCAPES = (parse.quote, parse.quote_plus)


def redacted(incident: Incident, policy: Policy, quotes: bool = True) -> Incident:
    """Hides sensitive label values, also in annotations and in the names and queries of series.

    Without `quotes`, log patterns and SQL statements are left out as well.
    """
    if (report := incident.report) and report.details:
        incident = replace(
            incident, report=replace(report, details=redact_details(report.details, policy, quotes))
        )
    alerts = [_redact_alert(alert, policy) for alert in incident.alerts]
    matchers: dict[str, dict[str, str]] = {}
    for before, after in zip(incident.alerts, alerts, strict=True):
        for label, value in before.labels.items():
            if after.labels[label] != value:
                matchers.setdefault(label, {})[quote(value)] = quote(after.labels[label])
    return _redact_matchers(replace(incident, alerts=alerts), matchers) if matchers else incident


def _redact_alert(alert: Alert, policy: Policy) -> Alert:
    labels = {label: redact_alert_label(label, value, policy) for label, value in alert.labels.items()}
    hidden = {value: labels[label] for label, value in alert.labels.items() if labels[label] != value}
    if not hidden:
        return alert
    # Links to dashboards contain the values URL-encoded, possibly right after another encoded character.
    hidden |= {escape(value, safe=""): after for value, after in hidden.items() for escape in _URL_ESCAPES}
    whole = "|".join(map(re.escape, sorted(hidden, key=len, reverse=True)))
    quoted = re.compile(rf"(?:(?<![^\W_])|(?<=%[\dA-F]{{2}}))(?:{whole})(?![^\W_])")
    annotations = {
        name: quoted.sub(lambda value: hidden[value[0]], text) for name, text in alert.annotations.items()
    }
    return replace(alert, labels=labels, annotations=annotations)


def _redact_matcher(found: re.Match[str], hidden: Mapping[str, Mapping[str, str]]) -> str:
    """A regular expression could spell a hidden value in any way, so it is hidden as a whole."""
    label, operator, value = found.groups()
    if label not in hidden or (operator == "=" and value not in hidden[label]):
        return found[0]
    return label + operator + (hidden[label][value] if operator == "=" else quote(HIDDEN))


def _redact_matchers(value: T, matchers: Mapping[str, Mapping[str, str]]) -> T:
    """Redacts the label matchers in every string of a nested structure."""
    changed: Any = value
    if isinstance(value, str):
        changed = _MATCHER.sub(lambda found: _redact_matcher(found, matchers), value)
    elif isinstance(value, dict):
        changed = dict(_redact_matchers(item, matchers) for item in value.items())
    elif isinstance(value, list | tuple):
        changed = type(value)(_redact_matchers(one, matchers) for one in value)
    elif is_dataclass(value) and not isinstance(value, type):
        members = {
            field.name: _redact_matchers(getattr(value, field.name), matchers) for field in fields(value)
        }
        changed = replace(value, **members)
    return changed  # type: ignore[no-any-return]
