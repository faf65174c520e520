"""Identifies the alerts that a PagerDuty event was about, by the labels in the event's details.

The dedup key cannot serve: it is a hash of the paging route and its group's labels. Our webhook has another
route, and two Alertmanagers with the same configuration share their keys.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec

from rca_agent.daemon.notifications.outbox import digest

_TEXT_LABELS = re.compile(r"^Labels:\n((?: - .*\n)+)Annotations:$", re.MULTILINE)


@dataclass(frozen=True)
class Trigger:
    incident: str  # PagerDuty's id
    time: float
    alerts: frozenset[str]  # the key of each that was firing


class _Alert(msgspec.Struct):
    labels: dict[str, object]  # see `retyped`


def alert_key(labels: Mapping[str, object]) -> str:
    return _key(
        f" - {name} = {value}" if isinstance(value, str) else f" - {name}: {_canonical(value)}"
        for name, value in labels.items()
    )


def firing_alerts(details: object) -> frozenset[str]:
    """Older Alertmanagers and Grafana write the list as text, newer ones as JSON."""
    firing = details.get("firing") if isinstance(details, dict) else None
    try:
        listed = msgspec.json.decode(firing) if isinstance(firing, str) else firing
        return frozenset(alert_key(alert.labels) for alert in msgspec.convert(listed, list[_Alert]))
    except (msgspec.DecodeError, RecursionError):
        blocks = _TEXT_LABELS.findall(firing) if isinstance(firing, str) else []
        return frozenset(_key(block.split("\n")[:-1]) for block in blocks)


def _canonical(value: object) -> str:
    """Gives the same text for 1 and 1.0, and for any order of keys."""
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)


def _key(lines: Iterable[str]) -> str:
    return digest(msgspec.json.encode(sorted(lines)))
