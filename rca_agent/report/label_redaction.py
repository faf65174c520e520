"""Redacts label values, and rewrites queries so that they still find the hidden values in Prometheus."""

import re
from collections.abc import Mapping
from dataclasses import replace

from connectors.names import quote
from connectors.redaction.names import redact_route
from connectors.redaction.policy import Policy
from connectors.redaction.text import redact
from connectors.redaction.vocabulary import HIDDEN, is_a, parts
from rca_agent.report.details import Part
from rca_agent.report.label_roles import role_of

# Operators set these labels, so they cannot contain text from a user's request.
_MACHINE_LABEL = re.compile(
    r"(exported_|k8s_|kubernetes_)?(namespace|node|container|job|cluster|zone|region|device)(_name)?"
)
_MACHINE = re.compile(r"[a-zA-Z\d][\w.-]{0,252}(:\d{1,5})?|\[[\da-f:]+\]:\d{1,5}", re.ASCII)
_VERSION = re.compile(
    r"v?\d{1,4}(\.\d{1,4}){0,2}([-+.](alpha|beta|rc|dev|canary|SNAPSHOT)[.-]?\d{0,3})?|(?=\d*[a-f])[\da-f]{7,12}"
)
_NUMBERED_LABEL = re.compile(r"(.*_)?(status(_code|_class)?|response_code|grpc_code|partition|shard)|code|db")
_NUMBER = re.compile(r"\d{1,3}|\dxx|db\d{1,2}")
_PERSONAL_LABEL = re.compile(
    r"(.*_)?(user(name)?|login|e?mail|phone|token|secret|password|api_?key|session|query|statement|sql"
    r"|(client|remote|source|src|peer)_(ip|addr(ess)?))(_name|_id)?"
)
_PLAIN_NAME = re.compile(r"[\w./:+ ,()-]*|[\w./-]*@[\w-]*(\.service)?")  # no address, query string or quotes


def redact_alert_label(label: str, value: str, policy: Policy) -> str:
    """An alert's labels are meant to be read, so only text that may come from a request is redacted."""
    if value and _PERSONAL_LABEL.fullmatch(label):
        return value if value.lower() in policy.words else HIDDEN
    if role_of(label) == "route":
        return redact_route(value, replace(policy, any_word=True))
    return value if label == "alertname" or _PLAIN_NAME.fullmatch(value) else redact(value, policy)


def redact_part(part: Part, policy: Policy) -> Part:
    labels = {label: _value(label, value, policy) for label, value in part.labels.items()}
    hidden = {label: (value, labels[label]) for label, value in part.labels.items() if labels[label] != value}
    return replace(part, labels=labels, query=_query(part.query, hidden)) if hidden else part


def _value(label: str, value: str, policy: Policy) -> str:
    role = role_of(label)
    is_of_machine = role in ("pod", "instance") or _MACHINE_LABEL.fullmatch(label)
    if (
        value.lower() in policy.words
        or (is_of_machine and _MACHINE.fullmatch(value))
        or (role == "version" and _VERSION.fullmatch(value))
        or (_NUMBERED_LABEL.fullmatch(label) and _NUMBER.fullmatch(value))
    ):
        return value
    if role == "route":
        return redact_route(value, policy)
    words = parts(label.removesuffix("_name").removesuffix("_code"))
    is_private = role == "other" and any(is_a(kind, one) for kind in ("secret", "private") for one in words)
    return HIDDEN if is_private or label == "name" else redact(value, policy)


def _query(query: str, hidden: Mapping[str, tuple[str, str]]) -> str:
    """Replaces each hidden value by a match on its visible prefix, and groups the result by that label."""
    sides = [_by_label(side, hidden) for side in re.split(r" / (?=sum\()", query, maxsplit=1)]
    (_, above), (_, below) = sides[0], sides[-1]
    # A label that says how a request failed does not divide the traffic.
    divide = " / " if above == below else f" / on ({below}) group_left () "
    query = divide.join(side for side, _ in sides)
    return "" if any(quote(value)[1:] in query for value, _ in hidden.values()) else query


def _by_label(total: str, hidden: Mapping[str, tuple[str, str]]) -> tuple[str, str]:
    """Rewrites one sum. Returns it with the labels that it is now grouped by."""
    labels = []
    for label, (value, shown) in hidden.items():
        if (matcher := f"{label}={quote(value)}") in total:
            start = shown.partition(HIDDEN)[0]
            pattern = re.escape(start) + ".*" if start and value.startswith(start) else ".+"
            total = total.replace(matcher, f"{label}=~{quote(pattern)}")
            labels.append(label)
    by = ", ".join(labels)
    return re.sub(r"\Asum\(", f"sum by ({by}) (", total) if by else total, by
