"""Finds the delivered alerts that belong to a case."""

from collections.abc import Iterable
from dataclasses import dataclass

from lab.rig.monitoring import Webhook
from rca_agent.daemon.alerts.webhook import parse_webhook
from rca_agent.daemon.incident import Alert

# A rule's window and `for` delay its alert, which starts from 4 s after the onset to 10 s after the end.
_MIN_DELAY, _MAX_DELAY = 4, 10


@dataclass(frozen=True)
class Firing:
    alert: Alert
    delivered: float


def firings(webhooks: Iterable[Webhook], onset: float, end: float, stretch: float = 1) -> list[Firing]:
    """List the alerts that a fault from `onset` to `end` caused, in the order of their first delivery."""
    found: dict[object, Firing] = {}
    earliest, latest = onset + _MIN_DELAY * stretch, end + _MAX_DELAY * stretch
    for webhook in webhooks:
        for alert in parse_webhook(webhook.body.encode(), webhook.time).alerts:
            if alert.status == "firing" and earliest <= alert.starts_at.timestamp() <= latest:
                found.setdefault((alert.fingerprint, alert.starts_at), Firing(alert, webhook.time))
    return list(found.values())
