"""Routes an incident to the channels of its alerts' receivers, and queues their messages."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from connectors.redaction.policy import STRICT, Policy
from rca_agent.config.notifications import NotificationSettings
from rca_agent.config.routing import receivers_of
from rca_agent.daemon.incident import Alert, Incident, NotifiedStatus
from rca_agent.daemon.notifications.channels import channels_by_receiver
from rca_agent.daemon.notifications.channels.base import Channel
from rca_agent.daemon.notifications.events import Event, IncidentState
from rca_agent.daemon.notifications.messages import Notification
from rca_agent.daemon.notifications.outbox import ChannelStatus, Outbox
from rca_agent.daemon.notifications.sender import Sender
from rca_agent.daemon.redaction import redacted
from rca_agent.report.model import Report


class Notifier:
    def __init__(self, settings: NotificationSettings, outbox: Outbox, policy: Policy = STRICT) -> None:
        self._settings, self._outbox, self._policy = settings, outbox, policy
        self._senders = [
            (receiver, Sender(channel, self._outbox, settings))
            for receiver, channels in channels_by_receiver(settings).items()
            for channel in channels
        ]

    def start(self) -> None:
        for _, sender in self._senders:
            sender.start()

    def stop(self) -> None:
        """A request that is under way is completed."""
        for _, sender in self._senders:
            sender.stop()

    def notify(
        self,
        incident: Incident,
        status: NotifiedStatus | None = None,
        id: str | None = None,
        read_alerts: Callable[[], list[Alert]] | None = None,
    ) -> None:
        """Queues whatever the channels have not been sent yet. Calling it again has no effect.

        `status` overrides the incident's own. `id` is that of an incident that was merged into this one.
        `read_alerts` returns the alerts to route by, which are by default `incident.alerts`.
        """
        safe = redacted(incident, self._policy, quotes=self._settings.include_logs)
        if safe.report is None or not self._senders:
            return
        id, state = id or incident.id, IncidentState.of(safe.report, status or incident.status)
        notification = Notification(safe, safe.report, self._link(incident))
        if state.status == "merged":
            notification = replace(notification, event="merged", merged=id)
        routed = self._route(read_alerts() if read_alerts else incident.alerts)
        for receiver, sender in self._senders:
            channel, alerts = sender.channel, routed[receiver]
            if (notification.merged or not alerts) and not self._outbox.has_messages(channel.name, id):
                continue
            if alerts:
                self._queue(channel, id, state, replace(notification, routed_alerts=alerts))
            else:
                self._queue(channel, id, IncidentState(None, False, "moved"), _moved(notification, id))

    def _queue(self, channel: Channel, id: str, state: IncidentState, notification: Notification) -> None:
        compose = partial(_compose, channel, notification)
        self._outbox.add(channel.name, id, state, compose, channel.update(notification))

    def status(self) -> list[ChannelStatus]:
        return [self._outbox.status(sender.channel.name) for _, sender in self._senders]

    def _link(self, incident: Incident) -> str | None:
        base = self._settings.public_url
        return f"{base.rstrip('/')}/incidents/{quote(incident.id, safe='')}" if base else None

    def _route(self, alerts: list[Alert]) -> defaultdict[str, list[Alert]]:
        routed = defaultdict(list)
        for alert in alerts:
            for receiver in receivers_of(alert.labels, self._settings.routes):
                routed[receiver].append(alert)
        return routed


def _moved(notification: Notification, id: str) -> Notification:
    """For a channel whose alerts have all left the incident. It says nothing about the other alerts."""
    blank = Report("cause_unknown", notification.report.at)
    incident = replace(notification.incident, id=id, alerts=[], alert_count=0, report=blank)
    return Notification(replace(incident, confirmed_cause=None, confirmed_kind=None), blank, event="moved")


def _compose(
    channel: Channel, notification: Notification, event: Event, previous_cause: str | None, last_message: int
) -> object:
    id = f"{notification.merged or notification.incident.id}-{notification.incident.revision}"
    # A revision has one answer, but an incident may resolve and reopen any number of times within it.
    if event not in ("answered", "revised"):
        id += f"-{event}-{last_message}"
    return channel.message(replace(notification, event=event, previous_cause=previous_cause, id=id))
