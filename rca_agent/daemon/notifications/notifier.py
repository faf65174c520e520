"""Queues messages at once for the channels that an incident's alerts are routed to."""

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
        self._settings, self._policy = settings, policy
        receivers = channels_by_receiver(settings)
        self._outbox = outbox
        self._senders = [
            (receiver, Sender(channel, self._outbox, settings))
            for receiver, channels in receivers.items()
            for channel in channels
        ]

    def start(self) -> None:
        for _, sender in self._senders:
            sender.start()

    def stop(self) -> None:
        """A request that is under way goes on, and keeps its claim until it ends."""
        for _, sender in self._senders:
            sender.stop()

    def notify(
        self,
        incident: Incident,
        standing: NotifiedStatus | None = None,
        id: str | None = None,
        read_alerts: Callable[[], list[Alert]] | None = None,
    ) -> None:
        """Queues whatever has not been sent yet. Safe to repeat.

        `id` is one that was merged into the incident. `read_alerts` gives those to route by, if not its own.
        """
        told = redacted(incident, self._policy, quotes=self._settings.include_logs)
        if told.report is None or not self._senders:
            return
        id, stance = id or incident.id, IncidentState.of(told.report, standing or incident.status)
        notification = Notification(told, told.report, self._link(incident))
        if stance.standing == "merged":
            notification = replace(notification, event="merged", merged=id)
        routed = self._route(read_alerts() if read_alerts else incident.alerts)
        for receiver, sender in self._senders:
            channel, own, said = sender.channel, replace(notification, routed_alerts=routed[receiver]), stance
            if (notification.merged or not routed[receiver]) and not self._outbox.knows(channel.name, id):
                continue
            if not routed[receiver]:  # the cause is now of other people's alerts
                blank = Report("cause_unknown", told.report.at)
                bare = replace(told, id=id, alerts=[], alert_count=0, report=blank)
                bare = replace(bare, confirmed_cause=None, confirmed_kind=None)
                own, said = Notification(bare, blank, event="moved"), IncidentState(None, False, "moved")
            self._outbox.add(channel.name, id, said, partial(_compose, channel, own), channel.update(own))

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


def _compose(
    channel: Channel, notification: Notification, event: Event, previous_cause: str | None, last: int
) -> object:
    id = f"{notification.merged or notification.incident.id}-{notification.incident.revision}"
    # An answer is told once in a revision, but an incident may end and open again any number of times.
    if event not in ("answered", "revised"):
        id += f"-{event}-{last}"
    return channel.message(replace(notification, event=event, previous_cause=previous_cause, id=id))
